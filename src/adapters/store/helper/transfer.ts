import { createWriteStream } from "node:fs";
import { type FileHandle, mkdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import pLimit from "p-limit";
import { isPlainPath } from "../keys.js";
import { type Bucket, PART_BYTES } from "../s3/bucket.js";
import { forEachConcurrently, isExecutable } from "../tree.js";

const CHUNK_BYTES = 1024 * 1024;

/** A large upload holds several parts in memory, and fills the link by itself. */
const oneLargeUpload = pLimit(1);

export async function uploadFile(bucket: Bucket, key: string, file: FileHandle): Promise<void> {
  const stats = await file.stat();
  const details = { size: stats.size, executable: isExecutable(stats) };
  if (stats.size <= PART_BYTES / 2) return bucket.put(key, await file.readFile(), details);
  await oneLargeUpload(() =>
    bucket.put(key, file.createReadStream({ autoClose: false, highWaterMark: CHUNK_BYTES }), details),
  );
}

/** False where there is no such object. */
export async function downloadFile(bucket: Bucket, key: string, path: string): Promise<boolean> {
  await mkdir(dirname(path), { recursive: true });
  const object = await bucket.get(key);
  if (!object) return false;
  const mode = object.executable ? 0o777 : 0o666;
  await pipeline(object.body, createWriteStream(path, { mode, highWaterMark: CHUNK_BYTES }));
  return true;
}

/** A directory is the keys under its own. One that ends in a slash stands for a directory, which may be empty. */
export async function download(bucket: Bucket, key: string, path: string): Promise<void> {
  if (await downloadFile(bucket, key, path)) return;
  let found = false;
  await forEachConcurrently(bucket.list(`${key}/`), async (name) => {
    found = true;
    const target = name === "" ? path : below(path, name.replace(/\/$/, ""));
    if (name === "" || name.endsWith("/")) await mkdir(target, { recursive: true });
    else if (!(await downloadFile(bucket, `${key}/${name}`, target))) throw gone(`${key}/${name}`);
  });
  if (!found) throw gone(key);
}

export function below(directory: string, name: string): string {
  if (!isPlainPath(name)) throw new Error(`${JSON.stringify(name)} in the store cannot be a file's name`);
  return join(directory, name);
}

export function gone(key: string): Error {
  return new Error(`${JSON.stringify(key)} has gone from the store`);
}
