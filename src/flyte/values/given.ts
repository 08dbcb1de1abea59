import { isJsonObject, parseJson, type Json, type JsonObject } from "../../spec/json.js";
import { LIMITS } from "../../spec/limits.js";
import { Problem, quote, suggest, within } from "../../spec/problem.js";
import type { Relocate } from "./dicts.js";
import { asVariant, fromLiteral } from "./from-literal.js";
import { durationOf } from "./times.js";
import { chooseVariant, inPlace, placeOf, toLiteral } from "./to-literal.js";
import { is, kindOf, withoutNone, type FlyteType } from "./types.js";

/** Checks that a file or a directory of the user's is there, and gives what a task is to find it by. */
export type Locate = (place: string, kind: "file" | "directory" | "any") => string;

const TEXT_KINDS = ["str", "enum", "datetime", "duration", "binary", "file", "directory"];

/** The value of an `--input`: JSON, but that text needs no quotes. Throws a `Problem`. */
export function readGiven(text: string, type: FlyteType, locate: Locate): Json {
  const only = withoutNone(type);
  if (only !== type && text === "null") return null;
  if (TEXT_KINDS.includes(kindOf(only))) return conformed(text, only, locate, false);
  let value: Json = only === "bool" && /^(True|False)$/.test(text) ? text === "True" : text;
  try {
    value = parseJson(text, LIMITS.documentDepth);
  } catch (error) {
    if (/^\s*[[{]/.test(text)) throw new Problem(`is not JSON: ${(error as Error).message}`);
  }
  return conformed(value, type, locate, false);
}

/** The value as a task would have given it. */
function conformed(value: Json, type: FlyteType, locate: Locate, isField: boolean): Json {
  const part = (step: string | number, each: Json, its: FlyteType, inField = isField): Json =>
    within([step], () => conformed(each, its, locate, inField));

  if (is(type, "union")) {
    if (value !== null && withoutNone(type) !== type) return conformed(value, withoutNone(type), locate, isField);
    const chosen = chooseVariant(value, type.union, (each, its) => conformed(each, its, locate, isField));
    if (chosen) return isField ? chosen.result : asVariant(chosen.result, chosen.variant, type);
  } else if (is(type, "list") && Array.isArray(value)) {
    return value.map((each, index) => part(index, each, type.list));
  } else if (is(type, "map") && isJsonObject(value)) {
    return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, part(key, each, type.map)]));
  } else if (is(type, "dataclass") && isJsonObject(value)) {
    checkFields(value, Object.keys(type.dataclass), type.required);
    // flytekit calls a field that it has no type for a pickle, though it travels as it is.
    const isUntyped = (its: FlyteType): boolean => is(its, "file") && its.file === "PythonPickle";
    const fields = Object.entries({ ...type.defaults, ...value }).map(([name, each]) => {
      const its = type.dataclass[name]!;
      return [
        name,
        isUntyped(its) || (each === null && type.defaults[name] === null) ? each : part(name, each, its, true),
      ];
    });
    return Object.fromEntries(fields) as JsonObject;
  }
  return leafOf(value, type, locate, isField);
}

function checkFields(value: JsonObject, fields: string[], required: string[]): void {
  const unknown = Object.keys(value).find((name) => !fields.includes(name));
  if (unknown !== undefined) throw new Problem(`unknown field; ${suggest(unknown, fields)}`, [unknown]);
  const missing = required.find((name) => !Object.hasOwn(value, name));
  if (missing !== undefined) throw new Problem(`needs the field ${quote(missing)}`);
}

function leafOf(value: Json, type: FlyteType, locate: Locate, isField: boolean): Json {
  const kind = kindOf(type);
  const isStored = ["file", "directory", "dataset", "schema"].includes(kind);
  const relocate: Relocate = (place) => locate(place, kind === "file" || kind === "directory" ? kind : "any");
  const plain = fromLiteral(toLiteral(value, type, isStored ? relocate : inPlace), type, inPlace);
  if (!isField || kind === "dataset") return plain;
  // In a dataclass, these have the forms that its own encoder gives them.
  if (isStored) return { [kind === "schema" ? "remote_path" : "path"]: placeOf(plain)! };
  if (kind === "datetime") return value;
  if (kind !== "duration") return plain;
  const { seconds, nanos } = durationOf(value)!;
  return Number(seconds) + nanos / 1e9;
}
