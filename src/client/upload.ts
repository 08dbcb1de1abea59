import { createHash, randomUUID } from "node:crypto";
import { createReadStream } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import type { Queries, UploadQuery } from "../spec/queries.js";
import { describeSystemError, SortieError } from "./errors.js";

/** The path of a file or a directory, or a file that is in memory. */
export type Uploadable = string | { name: string; content: Uint8Array };

interface File {
  path: string;
  sha256: string;
  pieces(): AsyncIterable<Buffer> | Iterable<Buffer>;
}

/** As base64, it fits in one NATS message. */
const PIECE_BYTES = 512 * 1024;

/** The same names and bytes give the same reference, so a cached task that reads them is still a hit. */
export async function upload(
  source: Uploadable,
  send: (query: Omit<UploadQuery, "namespace">) => ReturnType<Queries["upload"]>,
): Promise<string> {
  const name = typeof source === "string" ? basename(resolve(source)) : source.name;
  const files =
    typeof source === "string" ? await filesAt(source, name) : [await fileOf(name, () => cut(source.content))];
  if (files.length === 0) throw new SortieError("Invalid", `Cannot upload ${name}: the directory holds no file.`);
  const listing = JSON.stringify(files.map(({ path, sha256 }) => [path, sha256]));
  const digest = createHash("sha256").update(listing).digest("hex").slice(0, 32);

  async function sendFile(file: File): Promise<string> {
    const common = { id: randomUUID(), path: `${digest}/${file.path}`, sha256: file.sha256 };
    let offset = 0;
    for await (const piece of file.pieces()) {
      const { reference } = await send({ ...common, offset, base64: piece.toString("base64"), last: false });
      if (reference) return reference;
      offset += piece.length;
    }
    return (await send({ ...common, offset, base64: "", last: true })).reference!;
  }

  let root = "";
  for (const file of files) root = (await sendFile(file)).slice(0, -file.path.length);
  return root + name;
}

/** Links are followed, since a stored file cannot be one. */
async function filesAt(location: string, path: string): Promise<File[]> {
  try {
    const stats = await stat(location);
    if (stats.isFile()) return [await fileOf(path, () => createReadStream(location, { highWaterMark: PIECE_BYTES }))];
    if (!stats.isDirectory()) throw new Error("it is neither a file nor a directory");
    const files: File[][] = [];
    for (const name of (await readdir(location)).sort())
      files.push(await filesAt(join(location, name), `${path}/${name}`));
    return files.flat();
  } catch (error) {
    if (error instanceof SortieError) throw error;
    throw new SortieError("Invalid", `Cannot upload ${location}: ${describeSystemError(error)}.`);
  }
}

async function fileOf(path: string, pieces: File["pieces"]): Promise<File> {
  const hash = createHash("sha256");
  for await (const piece of pieces()) hash.update(piece);
  return { path, sha256: hash.digest("hex"), pieces };
}

function* cut(content: Uint8Array): Generator<Buffer> {
  for (let at = 0; at < content.length; at += PIECE_BYTES) yield Buffer.from(content.subarray(at, at + PIECE_BYTES));
}
