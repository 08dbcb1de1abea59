import { admittedShards } from "../../machines/array/intent.js";
import { policyOf, type Defaults, type Policy } from "../../machines/task/policy.js";
import { hasExpression } from "../../spec/render.js";
import { policySchema, type PolicyFields, type TaskTemplate } from "../../spec/task.js";
import { Execution } from "./execution.js";
import type { ExecutionEvent } from "./records.js";

const POLICY_FIELDS = policySchema.keyof().options;

/** The deadline of an array is the array's own, not each shard's. */
export function taskPolicy(template: TaskTemplate, fields: PolicyFields, limits: Defaults): Policy {
  return policyOf(template.array ? { ...fields, deadline: undefined } : fields, limits);
}

function literalPolicy(template: TaskTemplate, limits: Defaults): Policy | undefined {
  if (POLICY_FIELDS.some((field) => hasExpression(template[field]))) return undefined;
  return taskPolicy(template, template as PolicyFields, limits);
}

export function rootExecution(template: TaskTemplate, at: number, limits: Defaults): Execution {
  if (template.array) return new Execution({ kind: "array", template, input: { at } });
  return new Execution({ kind: "task", template, input: { at, policy: literalPolicy(template, limits) } });
}

const shardPolicies = new WeakMap<Execution, { policy: Policy | undefined }>();

/** The children that an event admits. They are born of their parent's record, and have none of their own for it. */
export function childrenOf(parent: Execution, event: ExecutionEvent, at: number, limits: Defaults): Execution[] {
  if (event.type !== "shardsAdmitted" || !parent.is("array")) return [];
  const { template } = parent;
  if (!shardPolicies.has(parent)) shardPolicies.set(parent, { policy: literalPolicy(template, limits) });
  const input = { at, ...shardPolicies.get(parent) };
  return admittedShards(parent.context, event).map(
    (index) => new Execution({ kind: "task", template, input, parent, key: String(index) }),
  );
}
