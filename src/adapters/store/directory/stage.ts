import { randomUUID } from "node:crypto";
import { constants } from "node:fs";
import { chmod, copyFile, mkdir, readdir, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Place } from "../../../actors/ports/store.js";
import {
  CHECKPOINT,
  checkedKey,
  inputMissing,
  invalidReference,
  isTaskWritable,
  KEPT,
  referenceTo,
  WORK,
} from "../keys.js";
import { ancestorsOf, FILES, type Input, type Layout, outputUnderFile } from "../layout.js";
import { forEachConcurrently, hasCode, ignoring, isExecutable, probe, walk } from "../tree.js";
import { sync } from "./files.js";

export interface Staging {
  root: string;
  place: Place;
  layout: Layout;
  /** The inputs to copy. The pod mounts the others. */
  copies: Input[];
  checkpoint: boolean;
  /** Whether the container may run as another user than the engine. */
  shared: boolean;
}

/**
 * The work directory is filled under another name and then renamed. So one that exists is complete, and a repeat
 * never has to touch what a task has had in its hands.
 */
export async function prepare(staging: Staging): Promise<void> {
  const attempt = join(staging.root, checkedKey(staging.place.attempt));
  if (isBare(staging)) {
    await mkdir(join(attempt, WORK, FILES), { recursive: true }).catch(ignoring("EEXIST"));
    return;
  }
  const isNew = (await mkdir(attempt, { recursive: true })) !== undefined;
  if (!isNew && (await readdir(attempt)).some((name) => name === WORK || name === KEPT)) return;

  const draft = join(attempt, `${WORK}-${randomUUID()}`);
  try {
    await fill(draft, staging);
    if (staging.checkpoint) await makeCheckpoint(staging);
    await rename(draft, join(attempt, WORK));
  } catch (error) {
    await rm(draft, { recursive: true, force: true });
    // Another call got there first.
    if (!hasCode(error, "ENOTEMPTY")) throw error;
  }
}

/** Most tasks need only an empty directory, which is made in one call, however often. */
function isBare({ layout: { inputs, given, outputs }, checkpoint, shared }: Staging): boolean {
  return inputs.length + given.length + outputs.length === 0 && !checkpoint && !shared;
}

async function fill(draft: string, staging: Staging): Promise<void> {
  const { root, layout, copies, shared } = staging;
  if (layout.inputs.length > 0) await forEachConcurrently(layout.inputs, ({ key }) => checkInput(root, key));
  for (const directory of new Set(["", ...[...copies, ...layout.given].flatMap(({ path }) => ancestorsOf(path))])) {
    await makeDirectory(join(draft, directory), shared);
  }
  for (const input of copies) await copyInput(input, draft, staging);
  for (const directory of layout.directories) {
    await makeDirectory(join(draft, directory), shared).catch((error: unknown) => {
      throw hasCode(error, "EEXIST") ? outputUnderFile(directory) : error;
    });
  }
  for (const { path, content } of layout.given) {
    await writeFile(join(draft, path), content, { flush: true });
    if (shared) await chmod(join(draft, path), 0o644);
  }
}

async function checkInput(root: string, key: string): Promise<void> {
  const found = await probe(join(root, key));
  if (found === "absent") throw inputMissing(key);
  if (found === "linked") throw invalidReference(referenceTo(key), "leads through a link. Name the file itself");
}

async function copyInput({ key, path }: Input, draft: string, { root, shared }: Staging): Promise<void> {
  await forEachConcurrently(walk(root, key), async (entry) => {
    const { stats } = entry;
    if (isTaskWritable(entry.path) || !(stats.isFile() || stats.isDirectory())) {
      throw invalidReference(referenceTo(key), `holds ${JSON.stringify(entry.path)}, which is not a stored file`);
    }
    const target = join(draft, path, entry.path.slice(key.length));
    if (stats.isDirectory()) return makeDirectory(target, shared);
    await mkdir(dirname(target), { recursive: true });
    await copyFile(join(root, entry.path), target, constants.COPYFILE_FICLONE);
    await chmod(target, (isExecutable(stats) ? 0o777 : 0o666) & (shared ? 0o777 : 0o755));
    await sync(target);
  });
}

function makeCheckpoint({ root, place, shared }: Staging): Promise<void> {
  return makeDirectory(join(root, checkedKey(place.execution), CHECKPOINT), shared);
}

async function makeDirectory(path: string, shared: boolean): Promise<void> {
  await mkdir(path, { recursive: true });
  if (shared) await chmod(path, 0o777);
}
