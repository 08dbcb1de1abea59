import type { SubmitOptions } from "../client/client.js";
import { SortieError } from "../client/errors.js";
import { draft, inputsOf, reading, unknownInput } from "../client/prepare.js";
import type { Document } from "../spec/document.js";
import { parseJson, type Json, type JsonObject } from "../spec/json.js";
import { LIMITS } from "../spec/limits.js";
import { readDocuments, readValue } from "../spec/read.js";
import { Unquoted } from "../spec/reading/scalars.js";
import { parseSource } from "../spec/reading/source.js";
import { shellSplices } from "../spec/render.js";
import { readSource, sourceName } from "./source.js";
import { stderr } from "./terminal/output.js";
import type { Assignment } from "./values.js";

export interface DocumentFlags {
  namespace?: string;
  input?: Assignment[];
  items?: string;
}

export interface Submission extends SubmitOptions {
  document: Document;
  warnings: string[];
}

/** Checks all of a file's documents, and prints their warnings, before an engine is looked for. */
export async function readSubmissions(file: string, flags: DocumentFlags): Promise<Submission[]> {
  const { namespace, input = [] } = flags;
  if (file === "-" && flags.items === "-")
    throw new SortieError("Invalid", "The document and --items cannot both be stdin.");
  const text = await readSource(file, LIMITS.fileBytes);
  const documents = reading(() => readDocuments(text, sourceName(file), flags.items !== undefined));
  const items =
    flags.items === undefined ? undefined : parseItems(await readSource(flags.items), sourceName(flags.items));

  const known = documents.flatMap((document) => Object.keys(inputsOf(document)));
  for (const [name] of input) if (!known.includes(name)) throw unknownInput(name, known);

  return documents.map((document) => {
    const options = { namespace, inputs: inputsFor(document, input), items };
    draft(document, options);
    const warnings = shellSplices(document);
    for (const warning of warnings) stderr.print([["yellow", "warning: "], `${sourceName(file)}: ${warning}`]);
    return { ...options, document, warnings };
  });
}

export function parseItems(text: string, file: string): Json[] {
  if (!file.endsWith(".json") && (file.endsWith(".txt") || !/^\s*\[/.test(text))) {
    const lines = text.split(/\r?\n/);
    return lines.slice(0, lines.findLastIndex((line) => line.trim() !== "") + 1);
  }
  try {
    const items = parseJson(text, LIMITS.documentDepth);
    if (Array.isArray(items)) return items;
    throw new Error("it does not start with [");
  } catch (error) {
    throw new SortieError(
      "Invalid",
      `${file} is not a JSON list: ${(error as Error).message}. For lines of text, name it *.txt.`,
    );
  }
}

/** A bare word takes its meaning from its field, as in a document: `1.10` is text in `env`, and `2` a number in `retries`. */
export function settingsOf(assignments: Assignment[]): JsonObject {
  return Object.fromEntries(assignments.map(([path, text]) => [path, asWritten(path, text) as Json]));
}

function asWritten(path: string, text: string): unknown {
  if (text === "null") return null;
  if (!/^[[{"']/.test(text)) return new Unquoted(text);
  // The first reading gives the errors, and the second leaves the scalars undecided.
  reading(() => readValue(text, `--set ${path}`));
  return [...parseSource(text)][0]!.value;
}

function inputsFor(document: Document, assignments: Assignment[]): JsonObject | undefined {
  const defaults = inputsOf(document);
  const entries = assignments
    .filter(([name]) => Object.hasOwn(defaults, name))
    .map(([name, text]) => [
      name,
      typeof defaults[name] === "string" ? text : reading(() => readValue(text, `--input ${name}`)),
    ]);
  return entries.length > 0 ? (Object.fromEntries(entries) as JsonObject) : undefined;
}
