import type { ChildEnded, Outcome } from "../../machines/execution.js";
import type { Signal } from "../../spec/command.js";
import type { Execution } from "./execution.js";
import type { ExecutionEvent } from "./records.js";

export interface Step {
  to: Execution;
  event: ExecutionEvent;
}

/** What is due within a run on account of this execution: a word to or from its parent, or its machine's own step. */
export function stepOf(execution: Execution, signals: ReadonlyMap<string, Signal>): Step | undefined {
  const { parent, status } = execution;
  if (parent && status.outcome) {
    return execution.reported ? undefined : { to: parent, event: childEnded(execution.key, status.outcome) };
  }
  const event = (parent && directive(parent, execution)) ?? signalFor(execution, signals) ?? execution.step();
  return event && { to: execution, event };
}

function directive({ status: parent }: Execution, { status: child }: Execution): ExecutionEvent | undefined {
  if (parent.halt === "force" && child.forced === false) return { type: "abortRequested", force: true };
  if (child.ending) return undefined;
  if (parent.halt) return { type: "abortRequested" };
  if (child.paused === undefined || child.paused === parent.paused) return undefined;
  return { type: parent.paused ? "paused" : "resumed" };
}

/** A signal waits in the run until its gate is open, however early it came. */
function signalFor({ state, path }: Execution, signals: ReadonlyMap<string, Signal>): ExecutionEvent | undefined {
  const signal = state === "Started.WaitingForSignal" ? signals.get(path) : undefined;
  return signal && { type: "signalled", signal };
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
