import { isJsonObject, WholeFloat, type Json, type JsonObject } from "../json.js";
import { REFERENCE_PREFIX } from "../files.js";
import { describeValue, listed, Problem, quote, suggest } from "../problem.js";

export const VALUE_TYPES = ["string", "int", "float", "bool", "list", "map", "file"] as const;
export type ValueType = (typeof VALUE_TYPES)[number];

export interface InputDeclaration {
  type?: ValueType;
  /** Without one, the input is required. */
  default?: Json;
  description?: string;
}

/** As a document has them: each is a declaration, or just its default. */
export type DeclaredInputs = Record<string, InputDeclaration | Json>;

const DECLARATION_KEYS = ["type", "default", "description"];

/** One such key is enough, so that a slip in another key is an error and not a silent default. */
export function isDeclaration(written: unknown): boolean {
  return isJsonObject(written) && DECLARATION_KEYS.some((key) => Object.hasOwn(written, key));
}

export function declarationsOf(inputs: DeclaredInputs = {}): Record<string, InputDeclaration> {
  return Object.fromEntries(
    Object.entries(inputs).map(([name, input]) => [
      name,
      isDeclaration(input) ? (input as InputDeclaration) : { default: input as Json },
    ]),
  );
}

export function defaultsOf(inputs: Record<string, InputDeclaration>): JsonObject {
  const declared = Object.entries(inputs);
  return Object.fromEntries(
    declared.flatMap(([name, input]) => (input.default === undefined ? [] : [[name, input.default]])),
  );
}

const isInt = (value: Json): boolean => typeof value === "bigint" || Number.isSafeInteger(value);

const TYPES: Record<ValueType, { expected: string; holds(value: Json): boolean }> = {
  string: { expected: "text", holds: (value) => typeof value === "string" },
  int: { expected: "a whole number", holds: isInt },
  float: {
    expected: "a number",
    holds: (value) => typeof value === "number" || isInt(value) || value instanceof WholeFloat,
  },
  bool: { expected: "true or false", holds: (value) => typeof value === "boolean" },
  list: { expected: "a list", holds: Array.isArray },
  map: { expected: "a map", holds: isJsonObject },
  file: {
    expected: "a file reference",
    holds: (value) => typeof value === "string" && value.startsWith(REFERENCE_PREFIX),
  },
};

/** The value as that type has it: to a float, 3 is 3.0. Throws a `Problem` where it is of another type. */
export function asType(value: Json, type: ValueType | undefined): Json {
  if (type === undefined) return value;
  if (!TYPES[type].holds(value)) {
    const found = typeof value === "string" ? `the text ${describeValue(value)}` : describeValue(value);
    throw new Problem(`must be ${TYPES[type].expected}, not ${found}`);
  }
  return type === "float" && isInt(value) ? new WholeFloat(Number(value)) : value;
}

/** A null default makes an input optional, whatever its type. */
export function asDeclared(value: Json, declaration: InputDeclaration): Json {
  return value === null && declaration.default === null ? null : asType(value, declaration.type);
}

/** Checks the names that a caller gives against those declared. Problems have paths from the caller's `inputs`. */
export function checkGivenNames(
  given: string[],
  declared: Record<string, InputDeclaration>,
  fixed: JsonObject = {},
): void {
  const open = Object.keys(declared).filter((name) => !Object.hasOwn(fixed, name));
  for (const name of given) {
    if (Object.hasOwn(fixed, name)) throw new Problem("is fixed by the definition", [name]);
    if (!open.includes(name))
      throw new Problem(`unknown input; ${open.length > 0 ? suggest(name, open) : "it takes none"}`, [name]);
  }
  const missing = open.filter((name) => declared[name]!.default === undefined && !given.includes(name));
  if (missing.length === 0) return;
  throw new Problem(
    `the required input${missing.length > 1 ? "s" : ""} ${listed(missing.map(quote), "and")} must be given a value`,
  );
}
