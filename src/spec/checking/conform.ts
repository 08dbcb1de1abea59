import type { z } from "zod";
import { escapeVariables } from "../expansion.js";
import { OPENING, splitTemplate, wholeExpression } from "../expressions/template.js";
import { setKey, stringifyJson, WholeFloat, type Json, type JsonObject } from "../json.js";
import { LIMITS } from "../limits.js";
import { describeValue, listed, Problem } from "../problem.js";
import { isNull, readAsData, readAsKubectl, Unquoted } from "../reading/scalars.js";
import { TOO_DEEP } from "../reading/yaml.js";
import { DATA, takesText, type Fields, type Shape } from "./shape.js";

/** `template` is where expressions are allowed, and `result` is what one gave. */
type Mode = "literal" | "template" | "result";

/** Checks a value as written, and gives a copy in which each scalar is what its field takes it for. */
export function conform(value: unknown, shape: Shape): Json {
  return walk(value, shape, "literal");
}

/** Checks what an expression gave. Where text is wanted it becomes text, which Kubernetes will not expand. */
export function conformResult(value: Json, shape: Shape): Json {
  return walk(value, shape, "result");
}

export function asText(value: Json): string {
  return typeof value === "string" ? value : stringifyJson(value);
}

function walk(value: unknown, shape: Shape, mode: Mode): Json {
  const path: (string | number)[] = [];
  try {
    return visit(value, shape, mode, path);
  } catch (error) {
    throw error instanceof Problem ? new Problem(error.message, path) : error;
  }
}

/** A throw leaves `path` at the culprit. */
function visit(value: unknown, shape: Shape, outer: Mode, path: (string | number)[]): Json {
  if (shape.variant) return visit(value, shape.variant(value), outer, path);
  if (outer === "result" && shape === DATA) return value as Json;
  const mode =
    outer === "result" || shape.expressions === undefined ? outer : shape.expressions ? "template" : "literal";
  const isList = Array.isArray(value);
  if (isList || isPlainObject(value)) {
    if (path.length >= LIMITS.documentDepth) throw new Problem(TOO_DEEP);
    if (isList && shape.items) return visitList(value, shape.items, mode, path);
    if (!isList && shape.fields) return visitMap(value, shape.fields, mode, path);
    if (mode !== "result" || shape.reading !== "text") throw mismatch(value, shape);
    return visitScalar(stringifyJson(value), shape, mode);
  }
  if (!shape.reading && shape.fields && isNull(value)) return visitMap({}, shape.fields, mode, path);
  const scalar = readScalar(value, shape, mode);
  if (typeof scalar === "string" && scalar.includes(OPENING)) {
    if (mode === "template") return excuseExpression(scalar, shape);
    if (outer === "template") throw new Problem("cannot be an expression");
  }
  return visitScalar(scalar, shape, mode);
}

function visitList(list: unknown[], items: Shape, mode: Mode, path: (string | number)[]): Json[] {
  const result: Json[] = [];
  for (let index = 0; index < list.length; index++) {
    path.push(index);
    result.push(visit(list[index], items, mode, path));
    path.pop();
  }
  return result;
}

function visitMap(map: Record<string, unknown>, fields: Fields, mode: Mode, path: (string | number)[]): JsonObject {
  const result: JsonObject = {};
  for (const key of Object.keys(map)) {
    const value = map[key];
    if (value === undefined) continue;
    path.push(key);
    const shape = fields.shapeOf(key);
    if (mode === "template" && shape !== DATA && key.includes(OPENING)) {
      throw new Problem("a key cannot hold an expression; make the whole map one, as in ${{ {item: 'value'} }}");
    }
    const isLeftOut =
      fields.required && isNull(value) && !shape.keepsNull && !(mode === "result" && shape.reading === "text");
    if (!isLeftOut) setKey(result, key, visit(value, shape, mode, path));
    path.pop();
  }
  const missing = fields.required?.find((key) => result[key] === undefined);
  if (missing === undefined) return result;
  path.push(missing);
  throw new Problem("is required");
}

function readScalar(value: unknown, { reading }: Shape, mode: Mode): Json {
  if (value instanceof Unquoted) {
    if (reading === "text") return value.written;
    return reading === "data" ? readAsData(value.written) : plainNumber(readAsKubectl(value.written));
  }
  if (!isJsonScalar(value)) {
    const what =
      typeof value === "number" || value === undefined ? String(value) : Object.prototype.toString.call(value);
    throw new Problem(`must be JSON data, not ${what}`);
  }
  if (reading === "text") return value === null && mode !== "result" ? "" : asText(value);
  return reading === "data" ? value : plainNumber(value);
}

/** To Kubernetes and to our own fields, `2.0` is 2. */
function plainNumber(value: Json): Json {
  return value instanceof WholeFloat ? value.value : value;
}

function visitScalar(value: Json, shape: Shape, mode: Mode): Json {
  if (!shape.reading) throw mismatch(value, shape);
  if (shape.scalars) {
    if (typeof value === "bigint") value = Number(value);
    const schema = shape.scalars[typeof value];
    if (!schema) throw mismatch(value, shape);
    checkScalar(value, schema);
  }
  return mode === "result" && shape.expanded ? escapeVariables(value as string) : value;
}

/** The result is checked when there is one. */
function excuseExpression(text: string, shape: Shape): string {
  const parts = splitTemplate(text);
  if (takesText(shape) || wholeExpression(parts, true) !== undefined) return text;
  throw new Problem(`must be ${shape.expected}, but an expression with anything around it gives text`);
}

export function checkScalar(value: Json, schema: z.ZodType, subject = ""): void {
  if (schema.safeParse(value).success) return;
  const { message } = schema.safeParse(value, { error: explain }).error!.issues[0]!;
  throw new Problem(subject || value === "" ? subject + message : `${message}, not ${describeValue(value)}`);
}

function explain(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case "invalid_type":
      return issue.expected === "int" ? "must be a whole number" : undefined;
    case "invalid_value":
      return `must be ${listed(issue.values.map(describeValue), "or")}`;
    case "too_small":
      if (issue.origin === "string") return "must not be empty";
      return `must be ${issue.inclusive ? "at least" : "more than"} ${issue.minimum}`;
    case "too_big":
      return `must be at most ${issue.maximum}${issue.origin === "string" ? " characters" : ""}`;
    default:
      return undefined;
  }
}

function mismatch(value: unknown, shape: Shape): Problem {
  const found = typeof value === "string" ? `the text ${describeValue(value)}` : describeValue(value);
  const advice = shape.reading === "text" ? "; if it is meant as text, quote it" : "";
  const example = shape.example ? `; write it as ${shape.example}` : "";
  return new Problem(`must be ${shape.expected}, not ${found}${advice}${example}`);
}

function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null;
}

function isJsonScalar(value: unknown): value is Json {
  if (typeof value === "number") return Number.isFinite(value);
  const type = typeof value;
  return type === "string" || type === "boolean" || type === "bigint" || value === null || value instanceof WholeFloat;
}
