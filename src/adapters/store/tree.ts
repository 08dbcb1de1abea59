import { constants, type Stats } from "node:fs";
import { type FileHandle, lstat, open, readdir, realpath } from "node:fs/promises";
import { join } from "node:path";
import { PermanentError } from "../../spec/failure.js";
import type { Collected } from "../../spec/files.js";
import { LIMITS } from "../../spec/limits.js";
import { writtenPath } from "./layout.js";

// Reading what a task has written. No link is followed and no pipe is waited for.

export interface Entry {
  /** Relative to the base of the walk. */
  path: string;
  stats: Stats;
}

export type Document = Collected["documents"][string];

const CONCURRENT_FILES = 8;

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof Error && "code" in error && codes.includes(String(error.code));
}

export function ignoring(...codes: string[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasCode(error, ...codes)) throw error;
  };
}

export function isExecutable(stats: Stats): boolean {
  return (stats.mode & constants.S_IXUSR) !== 0;
}

export function openUnfollowed(path: string): Promise<FileHandle> {
  return open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
}

/** Stops at the first failure, but rejects only once no action is running, so that the caller can clean up. */
export async function forEachConcurrently<Item>(
  items: Iterable<Item> | AsyncIterable<Item>,
  action: (item: Item) => Promise<unknown>,
): Promise<void> {
  const shared = (async function* (): AsyncGenerator<Item> {
    yield* items;
  })();
  const workers = Array.from({ length: CONCURRENT_FILES }, async () => {
    for await (const item of shared) await action(item);
  });
  await Promise.allSettled(workers);
  await Promise.all(workers);
}

/** Whether a path exists and can be reached without a link. It must be absolute, and start from a real path. */
export async function probe(path: string): Promise<"absent" | "linked" | "direct"> {
  try {
    return (await realpath(path)) === path ? "direct" : "linked";
  } catch (error) {
    if (hasCode(error, "ELOOP")) return "linked";
    if (hasCode(error, "ENOENT", "ENOTDIR", "ENAMETOOLONG")) return "absent";
    throw error;
  }
}

/** The path itself, then everything below it, parents first. */
export async function* walk(base: string, path: string): AsyncGenerator<Entry> {
  const stats = await lstat(join(base, path));
  yield { path, stats };
  if (!stats.isDirectory()) return;
  for (const name of (await readdir(join(base, path))).sort()) yield* walk(base, join(path, name));
}

/** Calls `keep` for each file and directory of an output. False where the task did not write it. */
export async function keepOutput(work: string, path: string, keep: (entry: Entry) => Promise<void>): Promise<boolean> {
  try {
    const found = await probe(join(work, path));
    if (found === "absent") return false;
    if (found === "linked") throw notPlain(path);
    await forEachConcurrently(walk(work, path), (entry) => {
      if (!entry.stats.isFile() && !entry.stats.isDirectory()) throw notPlain(entry.path);
      return keep(entry);
    });
    return true;
  } catch (error) {
    throw explained(error, path);
  }
}

export async function readDocument(work: string, name: string): Promise<Document | undefined> {
  let file: FileHandle;
  try {
    // Opening refuses a link only as the last name of a path.
    if (name.includes("/") && (await probe(join(work, name))) === "linked") throw notPlain(name);
    file = await openUnfollowed(join(work, name));
  } catch (error) {
    if (hasCode(error, "ENOENT")) return undefined;
    throw explained(error, name);
  }
  try {
    const stats = await file.stat();
    if (!stats.isFile()) throw notPlain(name);
    return stats.size > LIMITS.outputBytes ? { tooLarge: stats.size } : { content: await file.readFile() };
  } finally {
    await file.close();
  }
}

export function invalidOutput(path: string, problem: string): PermanentError {
  return new PermanentError("OutputInvalid", `The output ${JSON.stringify(writtenPath(path))} ${problem}.`);
}

function notPlain(path: string): PermanentError {
  return invalidOutput(path, "is a link, is behind one, or is a special file. Write a real copy, as `cp -L` does");
}

function explained(error: unknown, path: string): unknown {
  if (hasCode(error, "ELOOP", "ENXIO")) return notPlain(path);
  if (hasCode(error, "EACCES")) return invalidOutput(path, "is not readable by other users. Run `chmod -R a+rX` on it");
  if (hasCode(error, "ENOENT", "ENAMETOOLONG")) {
    return invalidOutput(
      path,
      "holds a name that is too long or not UTF-8, or is still changing. Put it in an archive",
    );
  }
  return error;
}
