import { WORKING_DIRECTORY_ANNOTATION, type Document } from "../spec/document.js";
import { stringifyJson, type Json, type JsonObject } from "../spec/json.js";
import { LIMITS } from "../spec/limits.js";
import { quote, suggest } from "../spec/problem.js";
import type { Queries } from "../spec/queries.js";
import { checkDocument, checkRunnable, DocumentError, readDocuments } from "../spec/read.js";
import { asLiteral, hasExpression } from "../spec/render.js";
import type { ArrayFields, TaskTemplate } from "../spec/task.js";
import { declarationsOf, type InputDeclaration } from "../spec/workflow/inputs.js";
import { isReference } from "../spec/workflow/schema.js";
import { SortieError } from "./errors.js";
import { inputsOf } from "./inputs.js";
import { checkName } from "./names.js";
import type { SubmitOptions } from "./types.js";
import { count } from "./wording.js";

interface Draft {
  namespace: string;
  document: Document;
  /** They are yet to be put in the document, or stored. */
  items?: Json[];
}

/** Kept free for the working directory, so that where the items go never depends on it. */
const ANNOTATION_ROOM = 8192;

/** Every check that needs no engine. */
export function draft(source: Document | string, options: SubmitOptions): Draft {
  return reading(() => {
    const written = typeof source === "string" ? readOne(source, options.items !== undefined) : source;
    const items = options.items ?? bulkyItems(written);
    let document = checkDocument(items ? withItems(written, { items: [] }) : written);
    if (options.inputs) document = checkDocument(withInputs(document, options.inputs));
    if (items) checkShards(items, document);
    return { namespace: namespaceOf(document, options.namespace), document, items };
  });
}

export async function prepare(
  source: Document | string,
  options: SubmitOptions & { workingDirectory?: string; storeItems: Queries["storeItems"] },
): Promise<Draft> {
  let { namespace, document, items } = draft(source, options);
  reading(() => checkRunnable(document));
  if (items) {
    const room = LIMITS.documentBytes - ANNOTATION_ROOM - bytesOf(document);
    const literal = bytesOf(items) <= room ? (asLiteral(items) as Json[]) : undefined;
    if (literal && bytesOf(literal) <= room) document = withItems(document, { items: literal });
    else {
      const storedItems: string[] = [];
      for (const part of partsOf(items)) storedItems.push((await options.storeItems({ namespace, items: part })).part);
      document = withItems(document, { storedItems });
    }
  }
  if (options.workingDirectory) {
    const annotations = { [WORKING_DIRECTORY_ANNOTATION]: options.workingDirectory, ...document.metadata.annotations };
    document = { ...document, metadata: { ...document.metadata, annotations } };
  }
  return { namespace, document };
}

export function reading<Result>(read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    return refuse(error);
  }
}

/** Throws what reading a document threw, as the SDK's own error. */
export function refuse(error: unknown): never {
  throw error instanceof DocumentError ? new SortieError("InvalidDocument", error.message) : error;
}

export function unknownInput(name: string, known: string[]): SortieError {
  const cure = known.length > 0 ? suggest(name, known) : "declare it, with a default, under spec.inputs";
  return new SortieError("Invalid", `There is no input ${quote(name)}; ${cure}`);
}

/** A value is given as the input's default, and a null there would make any input optional. */
export function withValue(name: string, declaration: InputDeclaration, value: Json): InputDeclaration {
  if (value === null && declaration.type !== undefined && declaration.default !== null)
    throw new SortieError("Invalid", `The input ${quote(name)} needs a value of type ${declaration.type}.`);
  return { ...declaration, default: value };
}

function readOne(text: string, itemsFollow: boolean): Document {
  const [document, ...others] = readDocuments(text, undefined, itemsFollow);
  if (others.length > 0) throw new DocumentError("the text has several documents; submit one at a time");
  return document!;
}

function namespaceOf({ metadata }: Document, chosen: string | undefined): string {
  if (chosen !== undefined && (metadata.namespace ?? chosen) !== chosen) {
    throw new SortieError(
      "Invalid",
      `The document is for namespace ${metadata.namespace}, not ${chosen}. Leave out one of the two.`,
    );
  }
  return checkName("namespace", chosen ?? metadata.namespace ?? "default");
}

function withInputs(document: Document, inputs: JsonObject): Document {
  const written = inputsOf(document);
  const given = Object.entries(asLiteral(inputs) as JsonObject);
  // Only the engine knows the inputs of a definition that is referred to.
  const unknown = isReference(document.spec) ? undefined : given.find(([name]) => !Object.hasOwn(written, name));
  if (unknown) throw unknownInput(unknown[0], Object.keys(written));
  const declared = document.kind === "Task" || isReference(document.spec) ? undefined : declarationsOf(written);
  const values = given.map(([name, value]) => [name, declared ? withValue(name, declared[name]!, value) : value]);
  return { ...document, spec: { ...document.spec, inputs: { ...written, ...Object.fromEntries(values) } } } as Document;
}

/** A typed document's own items, where they do not fit in it. Stored items are never evaluated. */
function bulkyItems(written: Document): Json[] | undefined {
  const items = ((written?.spec as TaskTemplate | undefined)?.array as ArrayFields | undefined)?.items;
  const isBulky =
    Array.isArray(items) && !hasExpression(items) && bytesOf(written) > LIMITS.documentBytes - ANNOTATION_ROOM;
  return isBulky ? items : undefined;
}

function withItems(document: Document, source: Pick<ArrayFields, "items" | "storedItems">): Document {
  const {
    size: _size,
    items: _items,
    storedItems: _stored,
    ...array
  } = ((document.spec as TaskTemplate).array ?? {}) as ArrayFields;
  return { ...document, spec: { ...document.spec, array: { ...array, ...source } } } as Document;
}

function checkShards(items: Json[], { spec }: Document): void {
  const { batchSize = 1 } = (spec as TaskTemplate).array as JsonObject;
  if (typeof batchSize !== "number" || items.length / batchSize <= LIMITS.shards) return;
  const cause = `${count(items.length)} items make more than the limit of ${count(LIMITS.shards)} shards`;
  throw new SortieError("Invalid", `${cause}. Group them with array.batchSize.`);
}

function partsOf(items: Json[]): Json[][] {
  const parts: Json[][] = [];
  let room = 0;
  for (const [index, item] of items.entries()) {
    // With its comma, or for the last one the closing bracket.
    const bytes = bytesOf(item) + 1;
    if (bytes >= LIMITS.itemPartBytes) {
      throw new SortieError(
        "Invalid",
        `Item ${index} passes the limit of ${LIMITS.itemPartBytes / 1024} KiB. Pass large data as files.`,
      );
    }
    if (bytes > room) {
      parts.push([]);
      room = LIMITS.itemPartBytes - 1;
    }
    parts.at(-1)!.push(item);
    room -= bytes;
  }
  return parts;
}

function bytesOf(value: unknown): number {
  return Buffer.byteLength(stringifyJson(value));
}
