import pLimit from "p-limit";
import { isStanding, type RunId, type Summary } from "../../spec/summary.js";
import type { Lease } from "../lease.js";
import type { SettledRun } from "../ports/bulletin.js";
import type { Entry } from "../ports/journal.js";
import { logOf } from "../run/records.js";
import type { Services } from "../services.js";
import { unitOfRun } from "./units.js";
import type { InUse } from "./uses.js";

const RUNS_AT_ONCE = 8;

export interface Terms {
  /** Data that was used since then stays. */
  cutoff: number;
  /** They go for their age, and not because somebody asked. */
  isExpiry: boolean;
  /** Units that stay in any case. */
  alsoInUse?: string[];
}

interface Target extends SettledRun {
  last: Entry | undefined;
}

/**
 * Removes settled runs, and gives the reason for each one that it spares, by uid. Any step may be repeated, and those
 * that free space come before any that needs some. Every purge has a bound that was read while the name was still that
 * run's, so a leader that wakes in the middle cannot reach a later run of the name.
 */
export async function removeRuns(
  services: Services,
  lease: Pick<Lease, "confirm">,
  runs: RunId[],
  { cutoff, isExpiry, alsoInUse = [] }: Terms,
): Promise<Map<string, string>> {
  const { bulletin, journal, supervisor, retention, metrics } = services;
  const limit = pLimit(RUNS_AT_ONCE);
  const eventsEnd = await bulletin.eventsEnd();
  const inUse = await retention.uses.now(new Set(runs.map(({ namespace }) => namespace)));
  const spared = new Map<string, string>();
  const targets: Target[] = [];
  await limit.map(runs, async (run) => {
    const last = await journal.last(logOf(run));
    const isLive = supervisor.hasOnRoster(run);
    const settled = await bulletin.find(run.namespace, run.name);
    if (settled?.summary.uid !== run.uid) return;
    const reason = isLive ? "it is live" : await reasonToSpare(services, settled.summary, inUse, isExpiry);
    if (reason) spared.set(run.uid, reason);
    else targets.push({ ...settled, last });
  });
  if (targets.length === 0) return spared;

  await lease.confirm();
  const unitsInUse = new Set([...inUse.units, ...alsoInUse]);
  const staying = await retention.data.remove(
    targets.map(({ summary }) => unitOfRun(summary)),
    unitsInUse,
    cutoff,
    isExpiry ? cutoff : undefined,
  );
  const removeRest = async ({ summary, last, lastMessage }: Target): Promise<void> => {
    const { namespace, name, uid } = summary;
    await bulletin.dropEvents(namespace, name, eventsEnd);
    if (last) await journal.trim(logOf(summary), last.revision);
    const unit = unitOfRun(summary);
    if (staying.has(unit)) await retention.data.letLoose(unit, unitsInUse.has(unit));
    await retention.tombstones.raise({ namespace, name, uid, lastMessage }, last);
    metrics.count("runsRemoved");
  };
  const results = await Promise.allSettled(targets.map((target) => limit(removeRest, target)));
  for (const result of results) if (result.status === "rejected") throw result.reason;
  return spared;
}

/** A recovery reads the logs of the earlier run and of the runs within it, and a workflow reads its children's. */
async function reasonToSpare(
  { bulletin, supervisor }: Services,
  run: Summary,
  inUse: InUse,
  isExpiry: boolean,
): Promise<string | undefined> {
  if (inUse.recovered.has(unitOfRun(run))) return "a live run is recovering it";
  for (let { parent } = run; parent;) {
    const id = { ...parent, namespace: run.namespace };
    const live = supervisor.entryOf(id);
    if (live?.uid === id.uid) return isStanding(live) ? undefined : `it is a part of ${id.name}, which is live`;
    const retained = (await bulletin.find(id.namespace, id.name))?.summary;
    if (retained?.uid !== id.uid || isStanding(retained)) return undefined;
    if (isExpiry || inUse.recovered.has(unitOfRun(id))) return `it is a part of ${id.name}, which is still needed`;
    parent = retained.parent;
  }
  return undefined;
}
