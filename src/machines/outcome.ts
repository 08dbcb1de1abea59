import type { Counts, ExecutionSummary, Phase } from "../spec/summary.js";
import { isoTime, type Outcome, type Status } from "./execution.js";

/** What the summaries of all kinds of execution begin with. */
export function summaryHead(
  state: string,
  { phase, outcome }: Status,
  times: { createdAt: number; startedAt?: number; finishedAt?: number },
): ExecutionSummary {
  return {
    phase,
    state,
    ...outcomeSummary(outcome),
    createdAt: isoTime(times.createdAt),
    startedAt: isoTime(times.startedAt),
    finishedAt: isoTime(times.finishedAt),
    counts: countOf(phase),
  };
}

export function outcomeSummary(
  outcome: Outcome | undefined,
): Pick<ExecutionSummary, "outputs" | "storedOutputs" | "failure" | "abortReason"> {
  switch (outcome?.phase) {
    case "Succeeded":
      return "value" in outcome.outputs
        ? { outputs: outcome.outputs.value }
        : { outputs: {}, storedOutputs: outcome.outputs };
    case "Failed":
      return { outputs: {}, failure: outcome.failure };
    case "Aborted":
      return { outputs: {}, abortReason: outcome.reason };
    case undefined:
      return { outputs: {} };
  }
}

export function countOf(phase: Phase): Counts {
  return { total: 1, pending: 0, running: 0, succeeded: 0, failed: 0, aborted: 0, [phase.toLowerCase()]: 1 };
}
