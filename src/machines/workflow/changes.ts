import type { Failure } from "../../spec/failure.js";
import type { LocatedFailure } from "../../spec/summary.js";
import { graphOf, type Graph } from "../../spec/workflow/graph.js";
import type { ChildEnded } from "../execution.js";
import { Advance } from "./progress.js";
import { GENERATOR, type NodeEnd, type WorkflowContext } from "./types.js";

type Change = Partial<WorkflowContext>;

const NO_GRAPH: Graph = new Map();

export function graphIn({ workflow }: WorkflowContext): Graph {
  return workflow ? graphOf(workflow) : NO_GRAPH;
}

export function advance(context: WorkflowContext): Advance {
  return new Advance(graphIn(context), context.progress);
}

export function beginNodes(context: WorkflowContext, at: number): Change {
  const { succeeded = [], skipped = [] } = context.plan!.kept ?? {};
  const kept = [
    ...succeeded.map((name): [string, NodeEnd] => [name, "Succeeded"]),
    ...skipped.map((name): [string, NodeEnd] => [name, "Skipped"]),
  ];
  return { startedAt: at, progress: advance(context).begin(false, kept).result() };
}

/** What never started is skipped. From here on, `firstFailure` is that of `finally`, and hides nothing. */
export function beginFinally(context: WorkflowContext): Change {
  const progress = advance(context).abandon(false).begin(true).result();
  return { progress, firstFailure: undefined, paused: false, round: context.round + 1 };
}

export function noteChildEnd(context: WorkflowContext, { child, phase, failure }: ChildEnded): Change {
  const progress = advance(context).finish(child, phase).result();
  return { progress, ...(failure && noteFailure(context, child, failure)) };
}

export function noteDecisions(context: WorkflowContext, results: (boolean | Failure)[]): WorkflowContext {
  const deciding = advance(context);
  let next = { ...context, round: context.round + 1 };
  for (const result of results) {
    if (typeof result === "boolean") {
      deciding.decide(result ? "run" : "Skipped");
    } else {
      const name = deciding.decide("Failed");
      next = { ...next, ...noteFailure(next, name, result), faults: next.faults.set(name, result) };
    }
  }
  return { ...next, progress: deciding.result() };
}

/** A node that runs `always` would never run if the failure that it waits for stopped everything. */
function noteFailure(context: WorkflowContext, name: string, failure: LocatedFailure): Change {
  const graph = graphIn(context);
  const isAwaited = graph.get(name)?.dependents.some((each) => graph.get(each)!.runIf === "always");
  const node = failure.node === undefined ? name : `${name}/${failure.node}`;
  return {
    firstFailure: context.firstFailure ?? { ...failure, node },
    halted: context.halted || name === GENERATOR || (context.plan!.failFast && !isAwaited),
  };
}

/** A failure in `finally` fails a workflow that had succeeded, and never replaces an earlier outcome. */
export function conclude(context: WorkflowContext): Change {
  const { outcome, firstFailure, forced } = context;
  const isHit = context.cache?.lookup?.status === "hit";
  const progress = isHit ? context.progress : advance(context).abandon(false).abandon(true).result();
  if (outcome?.phase !== "Succeeded") return { progress };
  if (firstFailure) return { progress, outcome: { phase: "Failed", failure: firstFailure } };
  return { progress, outcome: forced ? { phase: "Aborted" } : outcome };
}
