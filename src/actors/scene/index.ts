import { hasIndex } from "../../machines/array/index-set.js";
import { graphIn } from "../../machines/workflow/changes.js";
import { GENERATOR } from "../../machines/workflow/types.js";
import type { Scene } from "../../spec/scene.js";
import type { NodePhase, NodeSummary } from "../../spec/summary.js";
import { graphOf } from "../../spec/workflow/graph.js";
import { nodeUnit } from "../run/births.js";
import { BEHAVIOURS, type Execution } from "../run/execution.js";
import { nodeSummary } from "../run/node-tree.js";
import type { Run } from "../run/run.js";
import { briefOf, executionSummary, runSummary } from "../run/summary.js";
import { shardUnit, unitOf, type Unit } from "../run/unit.js";
import { cellOf, gridOf, type Peek } from "./grid.js";
import { timelineOf } from "./timeline.js";

/** More than this cannot be read as a graph, and take long to lay out. */
const NODES_IN_A_GRAPH = 150;
const NODES_IN_A_SCENE = 500;

/** One execution of a run as the inspector draws it. Its size is bounded but for a character for each child. */
export function sceneOf(run: Run, path: string, now: number, peek: Peek = peekInto(run, now)): Scene {
  const whole = runSummary(run);
  const base = { run: briefOf(whole), records: run.length, path, timeline: [] };
  const execution = run.find(path);
  if (!execution) return { ...base, ...absent(run, path) };

  const hasGrid =
    execution.is("array") || (execution.is("workflow") && graphIn(execution.context).size > NODES_IN_A_GRAPH);
  const grid = hasGrid ? gridOf(execution, run.length - 1, peek) : undefined;
  const summary = path === "" && !execution.is("workflow") ? whole : executionSummary(run, execution, NODES_IN_A_SCENE);
  const nodes = execution.is("workflow") && !grid ? foreseen(run, execution, summary.nodes!) : undefined;
  const task = execution.is("task") ? execution.context : undefined;
  return {
    ...base,
    machine: BEHAVIOURS[execution.kind].machine.id,
    isShard: execution.index !== undefined,
    execution: { ...summary, nodes, failedIndexes: undefined },
    phase: summary.phase,
    plugin: task?.plugin,
    containers: task?.attempts.findLast((attempt) => attempt.resource)?.resource!.containers,
    grid,
    ...timelineOf(run, execution, grid),
  };
}

function peekInto(run: Run, now: number): Peek {
  return (parent, key) => {
    const child = run.childOf(parent, key);
    return child && cellOf(child, run.length - 1, now);
  };
}

/** What is known of a node or a shard that has no execution. Nothing, where its parent has no such child. */
function absent(run: Run, path: string): { machine?: string; phase?: NodePhase } {
  const cut = path.lastIndexOf("/");
  const [parent, key] = [run.find(path.slice(0, Math.max(cut, 0))), path.slice(cut + 1)];
  if (parent?.is("workflow") && graphIn(parent.context).has(key)) {
    const { kind, phase } = nodeSummary(run, parent, key);
    return { machine: BEHAVIOURS[kind].machine.id, phase };
  }
  if (!parent?.is("array") || !/^(0|[1-9]\d*)$/.test(key) || Number(key) >= parent.context.plan.size) return {};
  const isKept = hasIndex(parent.context.plan.kept?.indexes, Number(key));
  const phase = isKept ? "Succeeded" : parent.status.outcome ? "Aborted" : "Pending";
  return { machine: BEHAVIOURS[shardUnit(parent.unit).kind].machine.id, phase };
}

/** Adds the nodes of sub-workflows that have not been reached, so that a graph keeps its shape as the run goes on. */
function foreseen(run: Run, root: Execution<"workflow">, tree: NodeSummary[]): NodeSummary[] {
  let room = NODES_IN_A_SCENE;
  const planned = ({ kind, workflow, definitions }: Unit, phase: NodePhase): NodeSummary[] | undefined => {
    const graph = kind === "workflow" && workflow ? graphOf(workflow) : undefined;
    if (!graph || (room -= graph.size) < 0) return undefined;
    return [...graph.values()].map(({ name, template, dependencies, isFinal }) => {
      const unit = unitOf(template, definitions);
      const node = { name, kind: unit.kind, phase, after: dependencies, finally: isFinal || undefined };
      return { ...node, nodes: planned(unit, phase) } as NodeSummary;
    });
  };
  const fill = (parent: Execution<"workflow">, nodes: NodeSummary[]): NodeSummary[] =>
    nodes.map(({ after, ...rest }) => {
      // A dynamic step's first nodes follow the task that made them.
      const isGenerated =
        nodes[0]!.name === GENERATOR && rest.name !== GENERATOR && !rest.finally && after.length === 0;
      const node = { ...rest, after: isGenerated ? [GENERATOR] : after };
      const child = run.childOf(parent, node.name);
      if (child?.is("workflow")) return { ...node, nodes: fill(child, node.nodes!) };
      return child || node.kept ? node : { ...node, nodes: planned(nodeUnit(parent, node.name), node.phase) };
    });
  return fill(root, tree);
}
