import { arrayCounts } from "../../machines/array/summary.js";
import { isoTime } from "../../machines/execution.js";
import { graphIn } from "../../machines/workflow/changes.js";
import { phaseOfEnd } from "../../machines/workflow/summary.js";
import { GENERATOR } from "../../machines/workflow/types.js";
import type { Failure } from "../../spec/failure.js";
import type { ExecutionSummary, NodeSummary } from "../../spec/summary.js";
import { clip } from "../../spec/text.js";
import { nodeUnit } from "./births.js";
import type { Execution } from "./execution.js";
import type { Run } from "./run.js";
import { runningChildren, waiterOf } from "./waiting.js";

const MESSAGE_CHARACTERS = 300;
const MOST_DEPENDENCIES = 1000;

type Tree = Pick<ExecutionSummary, "nodes" | "omittedNodes">;

/** The nodes of a workflow and of those within it, up to `most`. Where some must go, the failed and the live stay. */
export function nodeTree(run: Run, workflow: Execution<"workflow">, most: number): Tree {
  const budget = { nodes: most, dependencies: most * 5 + MOST_DEPENDENCIES };

  function treeOf(parent: Execution<"workflow">): Tree {
    const { context, unit } = parent;
    const graph = graphIn(context);
    const all = [...(unit.node.dynamic ? [GENERATOR] : []), ...graph.keys()];
    const matters = (name: string): boolean => {
      const end = context.progress.ended.get(name);
      return end === "Failed" || (end === undefined && run.childOf(parent, name) !== undefined);
    };
    const ranked = all.length <= budget.nodes ? all : [...all.filter(matters), ...all.filter((name) => !matters(name))];
    const shown = new Set(ranked.slice(0, budget.nodes));
    budget.nodes -= shown.size;
    const nodes = all
      .filter((name) => shown.has(name))
      .map((name) => {
        const child = run.childOf(parent, name);
        const after =
          graph
            .get(name)
            ?.dependencies.filter((each) => shown.has(each))
            .slice(0, budget.dependencies) ?? [];
        budget.dependencies -= after.length;
        const summary = { ...nodeSummary(run, parent, name), after, finally: graph.get(name)?.isFinal || undefined };
        return child?.is("workflow") ? { ...summary, ...treeOf(child) } : summary;
      });
    return { nodes, omittedNodes: all.length - shown.size || undefined };
  }

  return treeOf(workflow);
}

export function nodeSummary(run: Run, parent: Execution<"workflow">, name: string): Omit<NodeSummary, "after"> {
  const child = run.childOf(parent, name);
  const { progress, faults } = parent.context;
  if (!child) {
    const end = progress.ended.get(name);
    const phase = end ? phaseOfEnd(end) : parent.status.outcome ? "Skipped" : "Pending";
    return {
      name,
      kind: nodeUnit(parent, name).kind as NodeSummary["kind"],
      phase,
      kept: end === "Succeeded" || undefined,
      failure: shortened(faults.get(name)),
    };
  }
  const { kind, state, status, context } = child;
  const waiting = child.is("workflow") ? undefined : waiterOf(child)?.waiting;
  return {
    name,
    kind: kind as NodeSummary["kind"],
    phase: status.phase,
    state,
    createdAt: isoTime(context.createdAt),
    finishedAt: isoTime(context.finishedAt),
    attempts: child.is("task") ? child.context.attempts.length : undefined,
    counts: child.is("array") ? arrayCounts(child.context, runningChildren(child)) : undefined,
    cache: "cache" in context ? context.cache?.lookup?.status : undefined,
    childRun: child.is("childRun") ? child.context.child?.name : undefined,
    waiting: waiting && { ...waiting, message: clip(waiting.message, MESSAGE_CHARACTERS) },
    failure: shortened(status.outcome?.phase === "Failed" ? status.outcome.failure : undefined),
  };
}

function shortened(failure: Failure | undefined): Failure | undefined {
  return failure && { code: failure.code, blame: failure.blame, message: clip(failure.message, MESSAGE_CHARACTERS) };
}
