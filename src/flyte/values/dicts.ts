import { canonicalJson, isJsonObject, setKey, stringifyJson, type Json, type JsonObject } from "../../spec/json.js";
import { Extension, pack, unpack, type Packable } from "./msgpack.js";

/**
 * A map that JSON cannot hold exactly has its MessagePack under this key, in base64, beside its plain entries. That is
 * one with keys that are not text or that JavaScript would reorder, or with bytes, a NaN or an infinity in it.
 */
export const EXACT = "$flyte";

/** Gives the place where whoever reads a value finds one of its files. */
export type Relocate = (uri: string) => string;

/** Where flytekit's files, datasets and pickles have their place, once they are fields of a dataclass. */
const PLACE_KEYS = new Set<Packable>(["path", "uri", "remote_path", "pickle_file"]);

export function relocated(value: Packable, relocate: Relocate): Packable {
  if (Array.isArray(value)) return value.map((each) => relocated(each, relocate));
  if (!(value instanceof Map)) return value;
  return new Map(
    [...value].map(([key, each]) => [
      key,
      typeof each === "string" && PLACE_KEYS.has(key) ? relocate(each) : relocated(each, relocate),
    ]),
  );
}

export function plainOf(value: Packable): Json {
  if (Array.isArray(value)) return value.map(plainOf);
  if (value instanceof Uint8Array) return Buffer.from(value).toString("base64");
  if (value instanceof Extension) return plainOf(value.bytes);
  if (typeof value === "number" && !Number.isFinite(value)) return String(value);
  if (!(value instanceof Map)) return value;
  const object: JsonObject = {};
  for (const [key, each] of value)
    setKey(object, typeof key === "string" ? key : stringifyJson(plainOf(key)), plainOf(each));
  const written = Object.keys(object);
  const isExact = [...value].every(([key, each], at) => key === written[at] && key !== EXACT && fitsJson(each));
  if (!isExact) object[EXACT] = pack(value).toString("base64");
  return object;
}

/** A map answers for itself. */
function fitsJson(value: Packable): boolean {
  if (Array.isArray(value)) return value.every(fitsJson);
  if (typeof value === "number") return Number.isFinite(value);
  return !(value instanceof Uint8Array || value instanceof Extension);
}

export function packableOf(value: Json): Packable {
  if (Array.isArray(value)) return value.map(packableOf);
  if (!isJsonObject(value)) return value;
  const { [EXACT]: exact, ...entries } = value;
  const original = typeof exact === "string" ? unpack(Buffer.from(exact, "base64")) : undefined;
  // Where someone has edited the entries, they are what counts.
  if (original !== undefined && canonicalJson(plainOf(original)) === canonicalJson(value)) return original;
  return new Map(Object.entries(entries).map(([key, each]) => [key, packableOf(each)]));
}
