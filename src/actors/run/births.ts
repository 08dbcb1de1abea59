import { admittedShards } from "../../machines/array/intent.js";
import { policyOf, type Defaults, type Policy } from "../../machines/task/policy.js";
import { graphIn } from "../../machines/workflow/changes.js";
import { GENERATOR } from "../../machines/workflow/types.js";
import { hasExpression } from "../../spec/render.js";
import { policySchema, type PolicyFields, type TaskTemplate } from "../../spec/task.js";
import { Execution, type ExecutionInput } from "./execution.js";
import { ReplayError, type ExecutionEvent } from "./records.js";
import { shardUnit, unitOf, type Unit } from "./unit.js";

const POLICY_FIELDS = policySchema.keyof().options;

/** The deadline of an array is the array's own, not each shard's. */
export function taskPolicy(template: TaskTemplate, fields: PolicyFields, limits: Defaults): Policy {
  return policyOf(template.array ? { ...fields, deadline: undefined } : fields, limits);
}

/** A policy with no expression is known from the start, which spares each task a commit. */
export function inputOf({ kind, task, workflow }: Unit, limits: Defaults): Omit<ExecutionInput, "at"> {
  if (kind === "workflow") return { workflow };
  if (kind !== "task" || POLICY_FIELDS.some((field) => hasExpression(task![field]))) return {};
  return { policy: taskPolicy(task!, task as PolicyFields, limits) };
}

/** All the shards of an array share them. */
const shardBirths = new WeakMap<Unit, { unit: Unit; input: Omit<ExecutionInput, "at"> }>();

/** The children that an event admits. They are born of their parent's record, and have none of their own for it. */
export function childrenOf(parent: Execution, event: ExecutionEvent, at: number, limits: Defaults): Execution[] {
  if (event.type === "shardsAdmitted" && parent.is("array")) {
    const { unit, input } = shardBirths.getOrInsertComputed(parent.unit, (array) => {
      const shard = shardUnit(array);
      return { unit: shard, input: inputOf(shard, limits) };
    });
    const shared = { at, ...input };
    return admittedShards(parent.context, event).map((index) => new Execution(unit, shared, parent, String(index)));
  }
  if (event.type !== "nodesAdmitted" || !parent.is("workflow")) return [];
  return event.nodes.map((name) => {
    const unit = nodeUnit(parent, name);
    return new Execution(unit, { at, ...inputOf(unit, limits) }, parent, name);
  });
}

export function nodeUnit(workflow: Execution<"workflow">, name: string): Unit {
  const { unit, context } = workflow;
  const node = name === GENERATOR ? { task: unit.node.dynamic } : graphIn(context).get(name)?.template;
  if (!node) throw new ReplayError(`the workflow has no node "${name}"`);
  return unitOf(node, context.definitions ?? unit.definitions);
}
