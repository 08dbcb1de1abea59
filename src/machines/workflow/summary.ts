import type { Counts, ExecutionSummary, NodePhase } from "../../spec/summary.js";
import { summaryHead } from "../outcome.js";
import { graphIn } from "./changes.js";
import { workflowStatus } from "./intent.js";
import type { NodeEnd, WorkflowContext } from "./types.js";

export function phaseOfEnd(end: NodeEnd): NodePhase {
  return end === "Abandoned" ? "Skipped" : end;
}

export function workflowSummary(state: string, context: WorkflowContext, running: number): ExecutionSummary {
  const status = workflowStatus(state, context);
  return {
    ...summaryHead(state, status, context),
    counts: countsOf(context, context.workflow ? running : 0),
    paused: status.paused || undefined,
    parallelism: context.parallelism ?? context.plan?.parallelism,
    kept: context.plan?.kept?.succeeded.length,
    cache: context.cache?.lookup,
  };
}

function countsOf(context: WorkflowContext, running: number): Counts {
  const ends = context.progress.ended.countBy(phaseOfEnd);
  const [succeeded, failed, aborted] = [ends.get("Succeeded", 0), ends.get("Failed", 0), ends.get("Aborted", 0)];
  const total = graphIn(context).size;
  const rest = total - running - succeeded - failed - aborted;
  // A cache hit runs none of them.
  const skipped = context.finishedAt === undefined ? ends.get("Skipped", 0) : rest;
  return { total, pending: rest - skipped, running, succeeded, failed, aborted, skipped };
}
