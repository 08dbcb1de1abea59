import type { Document } from "../spec/document.js";
import { stringifyJson, type Json, type JsonObject } from "../spec/json.js";
import { LIMITS } from "../spec/limits.js";
import { asLiteral, hasExpression } from "../spec/render.js";
import type { ArrayFields, TaskTemplate } from "../spec/task.js";
import { SortieError } from "./errors.js";
import { count } from "./wording.js";

/** Kept free for the working directory, so that where the items go never depends on it. */
const ANNOTATION_ROOM = 8192;

/** In the document where they fit, and otherwise in the store. */
export async function placeItems(
  document: Document,
  items: Json[],
  store: (part: Json[]) => Promise<{ part: string }>,
): Promise<Document> {
  const room = LIMITS.documentBytes - ANNOTATION_ROOM - bytesOf(document);
  const literal = bytesOf(items) <= room ? (asLiteral(items) as Json[]) : undefined;
  if (literal && bytesOf(literal) <= room) return withItems(document, { items: literal });
  const storedItems: string[] = [];
  for (const part of partsOf(items)) storedItems.push((await store(part)).part);
  return withItems(document, { storedItems });
}

/** A typed document's own items, where they do not fit in it. Stored items are never evaluated. */
export function bulkyItems(written: Document): Json[] | undefined {
  const items = ((written?.spec as TaskTemplate | undefined)?.array as ArrayFields | undefined)?.items;
  const isBulky =
    Array.isArray(items) && !hasExpression(items) && bytesOf(written) > LIMITS.documentBytes - ANNOTATION_ROOM;
  return isBulky ? items : undefined;
}

export function withItems(document: Document, source: Pick<ArrayFields, "items" | "storedItems">): Document {
  const {
    size: _size,
    items: _items,
    storedItems: _stored,
    ...array
  } = ((document.spec as TaskTemplate).array ?? {}) as ArrayFields;
  return { ...document, spec: { ...document.spec, array: { ...array, ...source } } } as Document;
}

export function checkShards(items: Json[], { spec }: Document): void {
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
