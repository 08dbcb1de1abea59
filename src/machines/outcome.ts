import type { Counts, ExecutionSummary, Phase } from "../spec/summary.js";
import type { Outcome } from "./execution.js";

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
