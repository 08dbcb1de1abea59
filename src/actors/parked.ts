import type { Summary } from "../spec/summary.js";
import type { Run } from "./run/run.js";
import { runSummary } from "./run/summary.js";
import type { RosterEntry } from "./supervisor.js";

/** A live run that this engine cannot host. Nothing is done for it, or to its pods, until an engine starts that can. */
export interface ParkedRun {
  summary: Summary;
  /** Where its log could be read. */
  run?: Run;
}

export function parkedRun({ createdAt, ...identity }: RosterEntry, message: string, run: Run | undefined): ParkedRun {
  const known: Omit<Summary, "state"> = run
    ? runSummary(run)
    : {
        ...identity,
        labels: {},
        phase: "Pending",
        outputs: {},
        createdAt: new Date(createdAt).toISOString(),
        counts: { total: 0, pending: 0, running: 0, succeeded: 0, failed: 0, aborted: 0 },
        settled: false,
      };
  return { summary: { ...known, state: "Parked", waiting: { reason: "Parked", message } }, run };
}
