import { checkExpressions, namesOf, referencesOf, type Variables } from "../expressions/check.js";
import { containsExpression } from "../expressions/template.js";
import { isJsonObject, type JsonObject } from "../json.js";
import { within } from "../problem.js";
import { policySchema } from "../task.js";
import { checkArrayRules, checkOomRetries, checkTaskRules } from "./rules.js";

export const RUN_VARIABLES: Variables = { run: namesOf(["name", "namespace", "uid", "scheduledTime"]) };

export const SHARD_VARIABLES = namesOf(["item", "index"]);

/** Whether an input has another value in each shard, and so none for the array as a whole. */
export function variesByShard(input: unknown): boolean {
  return containsExpression(input) && referencesOf(input).some(([name]) => Object.hasOwn(SHARD_VARIABLES, name!));
}

/**
 * Checks the rules and expressions of a task that already fits `taskSchema`. `enclosing` has the variables of what it
 * is part of. Its own `inputs` are seen beside the enclosing ones, and hide those of the same name.
 */
export function checkTask(task: JsonObject, enclosing: Variables): void {
  checkTaskRules(task, containsExpression);
  checkOomRetries(task);
  if (isJsonObject(task.array)) checkArrayRules(task.array);

  const shard = task.array === undefined ? {} : SHARD_VARIABLES;
  for (const [field, value] of Object.entries(task)) {
    if (containsExpression(value)) within([field], () => checkExpressions(value, variablesOf(field)));
  }

  function variablesOf(field: string): Variables {
    if (field === "inputs") return { ...enclosing, ...shard };
    if (field === "array") return { ...enclosing, ...ownInputs(task, enclosing, (input) => !variesByShard(input)) };
    // An array's deadline is for the whole of it.
    if (field === "deadline") return variablesOf("array");
    const variables = { ...enclosing, ...shard, ...ownInputs(task, enclosing, () => true) };
    return field in policySchema.shape ? variables : { ...variables, attempt: true };
  }
}

function ownInputs(
  { inputs = {} }: JsonObject,
  enclosing: Variables,
  isVisible: (input: unknown) => boolean,
): Variables {
  const outer = (enclosing.inputs ?? {}) as Variables;
  if (!isJsonObject(inputs)) return { inputs: isVisible(inputs) ? true : outer };
  return { inputs: { ...outer, ...namesOf(Object.keys(inputs).filter((name) => isVisible(inputs[name]))) } };
}
