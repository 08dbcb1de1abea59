import { checkExpressions, namesOf, variablesUsed, type Variables } from "../expressions/check.js";
import { containsExpression } from "../expressions/template.js";
import { isJsonObject, type JsonObject } from "../json.js";
import { within } from "../problem.js";
import { policySchema } from "../task.js";
import { checkArrayRules, checkOomRetries, checkTaskRules } from "./rules.js";

export const RUN_VARIABLES: Variables = { run: namesOf(["name", "namespace", "uid"]) };

const SHARD_VARIABLES = namesOf(["item", "index"]);

/** Whether an input has another value in each shard, and so none for the array as a whole. */
export function variesByShard(input: unknown): boolean {
  return containsExpression(input) && variablesUsed(input).some((name) => Object.hasOwn(SHARD_VARIABLES, name));
}

/**
 * Checks the rules and expressions of a task that already fits `taskSchema`. `enclosing` has the variables of what it
 * is part of. Its own `inputs` hide the enclosing ones from everything but their own values.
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
    if (field === "array") return { ...enclosing, ...ownInputs(task, (input) => !variesByShard(input)) };
    const variables = { ...enclosing, ...shard, ...ownInputs(task, () => true) };
    return field in policySchema.shape ? variables : { ...variables, attempt: true };
  }
}

function ownInputs({ inputs = {} }: JsonObject, isVisible: (input: unknown) => boolean): Variables {
  if (!isJsonObject(inputs)) return { inputs: isVisible(inputs) ? true : {} };
  return { inputs: namesOf(Object.keys(inputs).filter((name) => isVisible(inputs[name]))) };
}
