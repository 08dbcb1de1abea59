// What the values of `--input`, `--value` and `--set` mean.
import { isText, type Declarations } from "../client/inputs.js";
import { reading } from "../client/refusal.js";
import { isJsonObject, type Json, type JsonObject } from "../spec/json.js";
import { readValue } from "../spec/read.js";
import { readAsData, Unquoted } from "../spec/reading/scalars.js";
import { parseSource } from "../spec/reading/source.js";
import type { InputDeclaration } from "../spec/workflow/inputs.js";
import type { Assignment } from "./values.js";

/** Anything else is one bare word, of which YAML would drop a `# 12` or make a map of a `Re: this`. */
const WRITTEN_AS_YAML = /^[[{"']/;

export function typedValue(text: string, declaration: InputDeclaration | undefined, flag: string): Json {
  if (isText(declaration)) return text;
  const { type, default: preset } = declaration ?? {};
  const isCollection = type ? type === "list" || type === "map" : Array.isArray(preset) || isJsonObject(preset);
  return isCollection || WRITTEN_AS_YAML.test(text) ? reading(() => readValue(text, flag)) : readAsData(text);
}

/** A bare word takes its meaning from its field, as in a document: `1.10` is text in `env`, and `2` a number in `retries`. */
export function settingsOf(assignments: Assignment[]): JsonObject {
  return Object.fromEntries(assignments.map(([path, text]) => [path, asWritten(path, text) as Json]));
}

function asWritten(path: string, text: string): unknown {
  if (text === "null") return null;
  if (!WRITTEN_AS_YAML.test(text)) return new Unquoted(text);
  // The first reading gives the errors, and the second leaves the scalars undecided.
  reading(() => readValue(text, `--set ${path}`));
  return [...parseSource(text)][0]!.value;
}

export function inputsFor(declared: Declarations | undefined, assignments: Assignment[]): JsonObject | undefined {
  const entries = assignments
    .filter(([name]) => !declared || Object.hasOwn(declared, name))
    .map(([name, text]) => [name, typedValue(text, declared?.[name], `--input ${name}`)]);
  return entries.length > 0 ? (Object.fromEntries(entries) as JsonObject) : undefined;
}
