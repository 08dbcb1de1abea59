import type { Client } from "../client/client.js";
import { SortieError } from "../client/errors.js";
import { inputsOf, ownDeclarations, type Declarations } from "../client/inputs.js";
import { prefixOf } from "../client/names.js";
import { draft, unknownInput } from "../client/prepare.js";
import { reading } from "../client/refusal.js";
import type { SubmitOptions } from "../client/types.js";
import { API_VERSION, type DefinitionDocument, type Document } from "../spec/document.js";
import { parseJson, type Json } from "../spec/json.js";
import { LIMITS } from "../spec/limits.js";
import { quote } from "../spec/problem.js";
import { readDocuments } from "../spec/read.js";
import { warningsOf } from "../spec/render.js";
import { callableOf, parseRef } from "../spec/workflow/definition.js";
import { definitionRef, isReference, type Reference } from "../spec/workflow/schema.js";
import { inputsFor } from "./assignments.js";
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
  /** Required inputs that have no value. The document is valid, but cannot run. */
  missing: string[];
}

/** What is to be submitted, before `--input` is applied. */
export interface Batch {
  /** For warnings. */
  origin: string;
  documents: Document[];
  items?: Json[];
}

export async function readBatch(file: string, flags: DocumentFlags): Promise<Batch> {
  if (file === "-" && flags.items === "-")
    throw new SortieError("Invalid", "The document and --items cannot both be stdin.");
  const text = await readSource(file, LIMITS.fileBytes);
  const documents = reading(() => readDocuments(text, sourceName(file), flags.items !== undefined));
  const items =
    flags.items === undefined ? undefined : parseItems(await readSource(flags.items), sourceName(flags.items));
  return { origin: sourceName(file), documents, items };
}

/** A document of either kind runs a definition of either kind. */
export function batchOfRef(ref: string): Batch {
  if (!definitionRef.safeParse(ref).success)
    throw new SortieError("Invalid", "--ref takes a definition's NAME, or NAME@VERSION.");
  const metadata = { generateName: prefixOf(parseRef(ref).name) };
  return { origin: "--ref", documents: [{ apiVersion: API_VERSION, kind: "Workflow", metadata, spec: { ref } }] };
}

/** Whether a document of it runs a definition whose inputs only the engine knows. */
export function needsEngine({ documents }: Batch): boolean {
  return documents.some((document) => !declarationsIn(documents, document));
}

/** Applies `--input` by each input's type, checks every document, and prints their warnings. */
export async function submissionsOf(
  { origin, documents, items }: Batch,
  { namespace, input = [] }: DocumentFlags,
  client?: Client,
): Promise<Submission[]> {
  const declarations: (Declarations | undefined)[] = [];
  const fixed: string[] = [];
  for (const document of documents) {
    const own = declarationsIn(documents, document);
    const stored = own ? undefined : await client?.definition((document.spec as Reference).ref, document.metadata);
    declarations.push(own ?? stored?.inputs);
    fixed.push(...Object.keys((stored ?? definitionBeside(documents, document))?.spec.fixedInputs ?? {}));
  }
  const known = declarations.flatMap((declared) => Object.keys(declared ?? Object.fromEntries(input)));
  for (const [name] of input) {
    if (known.includes(name)) continue;
    if (fixed.includes(name))
      throw new SortieError("Invalid", `The definition fixes the input ${quote(name)}, so --input cannot set it.`);
    if (documents.every(({ kind }) => kind === "Definition"))
      throw new SortieError(
        "Invalid",
        "A definition is stored as it is written. Give --input to `sortie run --ref NAME`.",
      );
    if (known.length > 0 || !documents.some(({ spec }) => isReference(spec))) throw unknownInput(name, known);
    throw new SortieError("Invalid", `There is no input ${quote(name)}; the definition takes none`);
  }

  return documents.map((document, at) => {
    const declared = declarations[at];
    const options = { namespace, inputs: inputsFor(declared, input), items };
    const given = inputsOf(draft(document, options).document);
    const missing = Object.keys(declared ?? {}).filter(
      (name) =>
        declared![name]!.default === undefined &&
        !Object.hasOwn(isReference(document.spec) ? given : (options.inputs ?? {}), name),
    );
    const warnings = warningsOf(document);
    for (const warning of warnings) stderr.print([["yellow", "warning: "], `${origin}: ${warning}`]);
    return { ...options, document, warnings, missing };
  });
}

/** The inputs that `--input` can set. Nothing where the document runs a definition that is not beside it. */
function declarationsIn(documents: Document[], document: Document): Declarations | undefined {
  if (document.kind === "Definition") return {};
  if (!isReference(document.spec)) return ownDeclarations(document);
  const beside = definitionBeside(documents, document);
  if (!beside) return undefined;
  const { declared, fixed } = callableOf(beside.spec);
  return Object.fromEntries(Object.entries(declared).filter(([name]) => !Object.hasOwn(fixed, name)));
}

function definitionBeside(documents: Document[], { metadata, spec }: Document): DefinitionDocument | undefined {
  if (!isReference(spec)) return undefined;
  return documents.findLast(
    (each): each is DefinitionDocument =>
      each.kind === "Definition" && each.metadata.name === spec.ref && each.metadata.namespace === metadata.namespace,
  );
}

export function parseItems(text: string, file: string): Json[] {
  if (!file.endsWith(".json") && (file.endsWith(".txt") || !/^\s*\[/.test(text))) {
    const lines = text.split(/\r\n?|\n/);
    return lines.slice(0, lines.findLastIndex((line) => line.trim() !== "") + 1);
  }
  try {
    const items = parseJson(text, LIMITS.documentDepth);
    if (Array.isArray(items)) return items;
    throw new Error("it does not start with [");
  } catch (error) {
    throw new SortieError(
      "Invalid",
      `${file} is not a JSON list: ${(error as Error).message.replace(/\s+/g, " ")}. For lines of text, name it *.txt.`,
    );
  }
}
