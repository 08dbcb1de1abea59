import { existsSync } from "node:fs";
import { open, type FileHandle } from "node:fs/promises";
import { setTimeout as delay } from "node:timers/promises";
import type { LogOptions } from "../../actors/ports/cluster.js";

const CHUNK_BYTES = 64 * 1024;
const POLL_MS = 50;
const NEWLINE = 0x0a;

/** The stream holds the file open, so it outlives the pod. Following ends with the container. */
export async function openLog(
  path: string,
  { follow, tailLines, signal }: LogOptions,
  isRunning: () => boolean,
): Promise<AsyncIterable<Uint8Array> | undefined> {
  const following = follow === true && isRunning();
  // A container has a file only once it has written something.
  if (!following && !existsSync(path)) return (async function* () {})();
  const first = await open(path, following ? "a+" : "r", 0o600).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "ENOENT") throw error;
  });
  if (!first) return undefined;
  let file = first;
  const { size } = await file.stat();
  const close = (): void => void file.close();
  signal?.addEventListener("abort", close);

  return (async function* () {
    try {
      let position = tailLines === undefined ? 0 : await startOfTail(file, size, tailLines);
      while (!signal?.aborted) {
        // Asked before the read, or the last words could come between the two.
        const more = following && isRunning();
        const isRotated = following && (await file.stat()).nlink === 0 && existsSync(path);
        const chunk = await readAt(file, position, following ? CHUNK_BYTES : Math.min(CHUNK_BYTES, size - position));
        position += chunk.length;
        if (chunk.length > 0) yield chunk;
        else if (isRotated) {
          await file.close();
          [file, position] = [await open(path), 0];
        } else if (more) await delay(POLL_MS);
        else return;
      }
    } catch (error) {
      if (!signal?.aborted) throw error;
    } finally {
      signal?.removeEventListener("abort", close);
      await file.close();
    }
  })();
}

async function startOfTail(file: FileHandle, size: number, lines: number): Promise<number> {
  if (lines === 0) return size;
  // A newline in the last byte ends the last line and starts no other.
  for (let end = size - 1; end > 0; end -= CHUNK_BYTES) {
    const start = Math.max(0, end - CHUNK_BYTES);
    const chunk = await readAt(file, start, end - start);
    for (let index = chunk.length - 1; index >= 0; index--) {
      if (chunk[index] === NEWLINE && --lines === 0) return start + index + 1;
    }
  }
  return 0;
}

async function readAt(file: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, position);
  return buffer.subarray(0, bytesRead);
}
