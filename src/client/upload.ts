import { createHash, randomUUID } from "node:crypto";
import { constants, createReadStream } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import type { Queries, UploadQuery } from "../spec/queries.js";
import { describeSystemError, SortieError } from "./errors.js";

/** The path of a file or a directory, or a file that is in memory. */
export type Uploadable = string | { name: string; content: Uint8Array };

/** An empty directory is one too, with a slash at the end of its path. */
interface File {
  path: string;
  executable: boolean;
  sha256: string;
  pieces(): AsyncIterable<Buffer> | Iterable<Buffer>;
}

/** As base64, it fits in one NATS message. */
const PIECE_BYTES = 512 * 1024;

/** The same names, modes and bytes give the same reference, so a cached task that reads them is still a hit. */
export async function upload(
  source: Uploadable,
  send: (query: Omit<UploadQuery, "namespace">) => ReturnType<Queries["upload"]>,
): Promise<string> {
  const name = typeof source === "string" ? basename(resolve(source)) : source.name;
  const files =
    typeof source === "string" ? await filesAt(source, name) : [await fileOf(name, () => cut(source.content))];
  const listing = JSON.stringify(files.map(({ path, executable, sha256 }) => [path, executable, sha256]));
  const digest = createHash("sha256").update(listing).digest("hex").slice(0, 32);

  async function sendFile(file: File): Promise<string> {
    const { path, executable, sha256 } = file;
    const common = { id: randomUUID(), path: `${digest}/${path}`, executable, sha256 };
    let offset = 0;
    for await (const piece of file.pieces()) {
      const { reference } = await send({ ...common, offset, base64: piece.toString("base64"), last: false });
      if (reference) return reference;
      offset += piece.length;
    }
    return (await send({ ...common, offset, base64: "", last: true })).reference!;
  }

  let reference = "";
  for (const file of files) reference = await sendFile(file);
  return `${reference.slice(0, reference.indexOf(digest))}${digest}/${name}`;
}

/** Links are followed, since a stored file cannot be one. */
async function filesAt(location: string, path: string): Promise<File[]> {
  try {
    const stats = await stat(location);
    const executable = (stats.mode & constants.S_IXUSR) !== 0;
    if (stats.isFile())
      return [await fileOf(path, () => createReadStream(location, { highWaterMark: PIECE_BYTES }), executable)];
    if (!stats.isDirectory()) throw new Error("it is neither a file nor a directory");
    const files: File[][] = [];
    for (const name of (await readdir(location)).sort())
      files.push(await filesAt(join(location, name), `${path}/${name}`));
    return files.length > 0 ? files.flat() : [await fileOf(`${path}/`, () => [])];
  } catch (error) {
    if (error instanceof SortieError) throw error;
    throw new SortieError("Invalid", `Cannot upload ${location}: ${describeSystemError(error)}.`);
  }
}

async function fileOf(path: string, pieces: File["pieces"], executable = false): Promise<File> {
  const hash = createHash("sha256");
  for await (const piece of pieces()) hash.update(piece);
  return { path, executable, sha256: hash.digest("hex"), pieces };
}

function* cut(content: Uint8Array): Generator<Buffer> {
  for (let at = 0; at < content.length; at += PIECE_BYTES) yield Buffer.from(content.subarray(at, at + PIECE_BYTES));
}
