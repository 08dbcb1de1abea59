import type { ChildEnded, Outcome } from "../../machines/execution.js";
import type { Execution } from "./execution.js";
import type { ExecutionEvent } from "./records.js";

export interface Step {
  to: Execution;
  event: ExecutionEvent;
}

/** What is due within a run on account of this execution: a word to or from its parent, or its machine's own step. */
export function stepOf(execution: Execution): Step | undefined {
  const { parent, status } = execution;
  if (parent && status.outcome) {
    return execution.reported ? undefined : { to: parent, event: childEnded(execution.key, status.outcome) };
  }
  if (parent && !status.ending) {
    if (parent.status.ending) return { to: execution, event: { type: "abortRequested" } };
    if (parent.status.paused !== status.paused) {
      return { to: execution, event: { type: parent.status.paused ? "paused" : "resumed" } };
    }
  }
  const event = execution.step();
  return event && { to: execution, event };
}

function childEnded(child: string, outcome: Outcome): ChildEnded {
  return {
    type: "childEnded",
    child,
    phase: outcome.phase,
    failure: outcome.phase === "Failed" ? outcome.failure : undefined,
    outputBytes: outcome.phase === "Succeeded" ? outcome.outputs.bytes : undefined,
  };
}
