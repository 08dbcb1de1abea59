import { Optional } from "@marcbachmann/cel-js";
import { Duration, UnsignedInt } from "@marcbachmann/cel-js/evaluator";
import { fromFloat, fromInteger, setKey, WholeFloat, type Json, type JsonObject } from "../json.js";
import { LIMITS } from "../limits.js";
import { spend } from "./budget.js";

/** Smaller values cost less to convert again than to remember. */
const REMEMBERED_BYTES = 256;

/** Values never change once they are in a scope, so every shard can share the conversions of a large one. */
const converted = new WeakMap<object, unknown>();
const originals = new WeakMap<object, Json>();
const sizes = new WeakMap<object, number>();

/** Ints become bigints and floats numbers. Objects become Maps, since a key named `constructor` breaks the library. */
export function toCel(value: Json): unknown {
  if (typeof value === "number") return Number.isSafeInteger(value) ? BigInt(value) : value;
  if (typeof value !== "object" || value === null) return value;
  if (value instanceof WholeFloat) return value.value;
  const known = converted.get(value);
  if (known) return known;
  const result = Array.isArray(value) ? value.map(toCel) : toMap(value);
  if (sizeOf(result) >= REMEMBERED_BYTES) {
    converted.set(value, result);
    originals.set(result, value);
  }
  return result;
}

function toMap(object: JsonObject): Map<string, unknown> {
  const map = new Map<string, unknown>();
  for (const key in object) if (object[key] !== undefined) map.set(key, toCel(object[key]));
  return map;
}

/** About the least that a CEL value takes as JSON. A part that occurs many times counts each time, but is measured once. */
export function sizeOf(value: unknown): number {
  if (typeof value === "string" || value instanceof Uint8Array) return value.length + 2;
  if (typeof value !== "object" || value === null) return 2;
  if (value instanceof Optional) return sizeOf(value.orValue(null));
  let size = sizes.get(value);
  if (size !== undefined) return size;
  size = 2;
  if (Array.isArray(value)) for (const each of value) size += sizeOf(each);
  else if (value instanceof Map) for (const [key, each] of value) size += sizeOf(key) + sizeOf(each);
  if (size >= REMEMBERED_BYTES) sizes.set(value, size);
  return size;
}

export function fromCel(value: unknown, depth = 0): Json {
  spend(1);
  if (typeof value === "string" || typeof value === "boolean" || value === null) return value;
  if (typeof value === "bigint") {
    if (value < -(2n ** 63n) || value >= 2n ** 64n) throw new Error("the result does not fit in 64 bits");
    return fromInteger(value);
  }
  if (typeof value === "number") {
    if (!Number.isFinite(value)) throw new Error(`the result is ${value}, which JSON cannot hold`);
    return fromFloat(value);
  }
  if (Array.isArray(value) || value instanceof Map) return originals.get(value) ?? fromCollection(value, depth + 1);
  if (value instanceof Optional) return fromCel(value.orValue(null), depth);
  if (value instanceof UnsignedInt) return fromInteger(value.value);
  if (value instanceof Date || value instanceof Duration) return timeAsText(value);
  if (value instanceof Uint8Array) throw new Error("JSON cannot hold bytes; use string() or .base64()");
  throw new Error("the result is not a JSON value");
}

function fromCollection(value: unknown[] | Map<unknown, unknown>, depth: number): Json {
  if (depth > LIMITS.documentDepth)
    throw new Error(`the result is nested more than ${LIMITS.documentDepth} levels deep`);
  if (Array.isArray(value)) return value.map((each) => fromCel(each, depth));
  const object: JsonObject = {};
  for (const [key, each] of value) setKey(object, String(key), fromCel(each, depth));
  return object;
}

/** RFC 3339 in UTC, or seconds such as `90s`, which our own duration fields take. */
export function timeAsText(value: Date | Duration): string {
  return value instanceof Date ? value.toISOString().replace(".000Z", "Z") : `${Number(value) / 1000}s`;
}
