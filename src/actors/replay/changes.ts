import { isCollection } from "immutable";
import { isJsonObject, stringifyJson, type Json } from "../../spec/json.js";
import type { Moment } from "../../spec/scene.js";
import { clip } from "../../spec/text.js";

const MOST_CHANGES = 40;
const VALUE_CHARACTERS = 400;

/** The fields in which two contexts differ. They share what did not change, so only what did is walked. */
export function changesBetween(before: unknown, after: unknown): Moment["changes"] {
  const changes: Moment["changes"] = [];
  const compare = (field: string, old: unknown, now: unknown): void => {
    if (old === now || changes.length === MOST_CHANGES) return;
    const [a, b] = [plain(old), plain(now)];
    const fields = a ?? (isJsonObject(b) && Object.keys(b).length > 0 ? {} : a);
    if (isJsonObject(fields) && isJsonObject(b)) {
      for (const key of new Set([...Object.keys(fields), ...Object.keys(b)]))
        compare(field ? `${field}.${key}` : key, fields[key], b[key]);
    } else if (Array.isArray(a) && Array.isArray(b) && b.every(isJsonObject) && b.length >= a.length) {
      for (const [index, each] of b.entries()) compare(`${field}[${index}]`, a[index], each);
    } else if (a === undefined || b === undefined || stringifyJson(a) !== stringifyJson(b)) {
      changes.push({ field, before: brief(a), after: brief(b) });
    }
  };
  compare("", before, after);
  return changes;
}

function plain(value: unknown): unknown {
  return isCollection(value) ? value.toJSON() : value;
}

function brief(value: unknown): Json | undefined {
  if (typeof value === "string") return clip(value, VALUE_CHARACTERS);
  const text = stringifyJson(value);
  return text.length <= VALUE_CHARACTERS ? (value as Json | undefined) : clip(text, VALUE_CHARACTERS);
}
