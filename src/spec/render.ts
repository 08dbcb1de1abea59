import type { z } from "zod";
import { checkArrayRules, checkTaskRules, type RestartPolicy } from "./checking/rules.js";
import { shapeOf } from "./checking/schema-shapes.js";
import { TEXT } from "./checking/shape.js";
import { variesByShard } from "./checking/task.js";
import { renewBudget } from "./expressions/budget.js";
import { compile, type Scope } from "./expressions/program.js";
import { rendererOf, type Renderer } from "./expressions/renderer.js";
import { containsExpression } from "./expressions/template.js";
import { PermanentError } from "./failure.js";
import { isJsonObject, type Json, type JsonObject } from "./json.js";
import { Problem, type Path } from "./problem.js";
import { policySchema, taskSchema, type ArrayFields, type PolicyFields, type Task, type TaskTemplate } from "./task.js";

export type { Scope };
export { warningsOf } from "./expressions/warnings.js";
export { asLiteral } from "./expressions/template.js";

/*
 * Templates come from `read.ts`, and are compiled once for each object. Results share what has no expression with the
 * template, so neither may be changed. Everything here throws a `PermanentError` with the code `ExpressionError`.
 */

const withExpression = new WeakMap<object, boolean>();

export function hasExpression(template: unknown): boolean {
  if (typeof template !== "object" || template === null) return containsExpression(template);
  let found = withExpression.get(template);
  if (found === undefined) withExpression.set(template, (found = containsExpression(template)));
  return found;
}

/** The task's own `inputs`. `shared` is for an array as a whole, and leaves out those that read `item` or `index`. */
export function renderInputs(template: TaskTemplate, scope: Scope, { shared = false } = {}): JsonObject {
  const part = shared ? "sharedInputs" : "inputs";
  return evaluating(["spec"], () => (renderPart(template, part, scope).inputs ?? NO_INPUTS) as JsonObject);
}

/** Everything but `inputs`, `array` and the policy fields. */
export function renderTask(template: TaskTemplate, scope: Scope, restart?: RestartPolicy): Task {
  return evaluating(["spec"], () => {
    const task = renderPart(template, "task", scope);
    if (hasExpression(template)) checkTaskRules(task, () => false, restart);
    return task as Task;
  });
}

export function renderPolicy(template: TaskTemplate, scope: Scope): PolicyFields {
  return evaluating(["spec"], () => renderPart(template, "policy", scope) as PolicyFields);
}

export function renderArray(template: TaskTemplate, scope: Scope): ArrayFields {
  return evaluating(["spec"], () => {
    const array = (renderPart(template, "array", scope).array ?? {}) as JsonObject;
    checkArrayRules(array);
    return array as ArrayFields;
  });
}

const fieldRenderers = new WeakMap<object, Map<string, Renderer>>();

/** One field of any template that fits `schema`. Unless it is `required`, a null result counts as no value. */
export function renderField(
  template: object,
  schema: z.ZodObject,
  field: string,
  scope: Scope,
  required = false,
): Json | undefined {
  const value = (template as JsonObject)[field];
  if (!hasExpression(value)) return value;
  return evaluating([], () => {
    const known = fieldRenderers.get(template) ?? fieldRenderers.set(template, new Map()).get(template)!;
    if (!known.has(field))
      known.set(field, rendererOf(value!, shapeOf(schema).fields!.shapeOf(field), [field], !required));
    return known.get(field)!.render(scope);
  });
}

export function renderText(template: string, scope: Scope): string {
  return evaluating([], () => rendererOf(template, TEXT, []).render(scope) as string);
}

/** Evaluates CEL that has no `${{ }}` around it. */
export function evaluateCel(source: string, scope: Scope): Json {
  return evaluating([], () => compile(source).evaluate(scope));
}

function evaluating<Result>(path: Path, evaluate: () => Result): Result {
  renewBudget();
  try {
    return evaluate();
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    throw new PermanentError("ExpressionError", new Problem(error.message, [...path, ...error.path]).describe());
  }
}

type Part = "task" | "policy" | "array" | "inputs" | "sharedInputs";

const NO_INPUTS: JsonObject = {};
const renderers = new WeakMap<TaskTemplate, Partial<Record<Part, Renderer>>>();

function renderPart(template: TaskTemplate, part: Part, scope: Scope): JsonObject {
  let parts = renderers.get(template);
  if (!parts) renderers.set(template, (parts = {}));
  const renderer = (parts[part] ??= rendererOf(fieldsOf(template as JsonObject, part), shapeOf(taskSchema), []));
  return renderer.render(scope) as JsonObject;
}

function fieldsOf(template: JsonObject, part: Part): JsonObject {
  if (part === "sharedInputs") {
    const { inputs = NO_INPUTS } = template;
    if (!isJsonObject(inputs)) return variesByShard(inputs) ? {} : { inputs };
    return { inputs: Object.fromEntries(Object.entries(inputs).filter(([, input]) => !variesByShard(input))) };
  }
  const fields: JsonObject = {};
  for (const field in template) if (partOf(field) === part) fields[field] = template[field]!;
  return fields;
}

function partOf(field: string): Part {
  if (field === "inputs" || field === "array") return field;
  return field in policySchema.shape ? "policy" : "task";
}
