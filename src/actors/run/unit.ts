import type { RunDocument } from "../../spec/document.js";
import { isStanding } from "../../spec/summary.js";
import type { TaskTemplate } from "../../spec/task.js";
import { callableOf, type Definition, type Pinned } from "../../spec/workflow/definition.js";
import { isReference, type NodeTemplate, type WorkflowTemplate } from "../../spec/workflow/schema.js";
import type { ExecutionKind } from "./execution.js";

/** What an execution runs. A node may be two arrays deep: its own `array`, and then its task's. */
export interface Unit {
  kind: ExecutionKind;
  /** As the document has it. A run's own execution is a node with no workflow around it. */
  node: NodeTemplate;
  definitions: Pinned;
  definition?: Definition;
  /** From the node or from its definition. */
  task?: TaskTemplate;
  workflow?: WorkflowTemplate;
  /** It is a shard of the node's array. */
  mapped: boolean;
  /** It is a shard of the task's array. */
  sharded: boolean;
}

export function unitOf(node: NodeTemplate, definitions: Pinned): Unit {
  const definition = node.ref === undefined ? undefined : definitions[node.ref];
  const task = definition ? callableOf(definition.spec).task : node.task;
  const workflow = definition ? definition.spec.workflow : node.workflow;
  return withKind({ node, definitions, definition, task, workflow, mapped: false, sharded: false });
}

export function rootUnit(document: RunDocument, definitions: Pinned): Unit {
  if (!isStanding(document)) return unitOf(rootNode(document), definitions);
  return { ...unitOf({}, {}), kind: document.kind === "Pipeline" ? "pipeline" : "schedule" };
}

/** For a schedule, that is the root of each of its runs. */
export function rootNode({ kind, spec }: RunDocument): NodeTemplate {
  if (kind === "Pipeline") return {};
  if (kind === "Schedule") return { task: spec.task, workflow: spec.workflow, ref: spec.ref, inputs: spec.inputs };
  if (isReference(spec)) return spec;
  return kind === "Workflow" ? { workflow: spec as WorkflowTemplate } : { task: spec as TaskTemplate };
}

/** Whether this array is the node's own, rather than its task's. */
export function mapsNode(unit: Omit<Unit, "kind">): boolean {
  return unit.node.array !== undefined && !unit.mapped;
}

export function shardUnit(array: Unit): Unit {
  return withKind(mapsNode(array) ? { ...array, mapped: true } : { ...array, sharded: true });
}

function withKind(unit: Omit<Unit, "kind">): Unit {
  return { ...unit, kind: kindOf(unit) };
}

function kindOf(unit: Omit<Unit, "kind">): ExecutionKind {
  const { node, task, sharded } = unit;
  if (mapsNode(unit)) return "array";
  if (node.gate) return "gate";
  if (node.childRun) return "childRun";
  if (!task) return "workflow";
  return task.array !== undefined && !sharded ? "array" : "task";
}
