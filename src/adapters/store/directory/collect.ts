import { readdir, rename, rm, rmdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Place } from "../../../actors/ports/store.js";
import { PermanentError } from "../../../spec/failure.js";
import type { Collected, CollectPlan } from "../../../spec/files.js";
import { checkedKey, KEPT, referenceTo, WORK } from "../keys.js";
import { ancestorsOf, documentPath, FILES, MOUNTED, workPath } from "../layout.js";
import { type Document, ignoring, keepOutput, probe, readDocument } from "../tree.js";
import { sync, syncUpwards } from "./files.js";

export async function collect(root: string, place: Place, plan: CollectPlan): Promise<Collected> {
  const work = workDirectory(root, place, plan);
  if (hasOutputs(plan)) {
    // An earlier call may have done it.
    await rename(join(root, place.attempt, WORK), work).catch(ignoring("ENOENT", "ENOTEMPTY"));
  }

  const documents: [string, Document][] = [];
  for (const name of plan.documents) {
    const document = await readDocument(work, documentPath(name));
    if (document) documents.push([name, document]);
  }

  const references: [string, string][] = [];
  for (const [name, written] of Object.entries(plan.out)) {
    const path = workPath(written);
    // A file that only its owner may read is still of use to a later task of that user.
    if (!(await keepOutput(work, path, (entry) => sync(join(work, entry.path)).catch(ignoring("EACCES"))))) continue;
    await syncUpwards(dirname(join(work, path)), root);
    references.push([name, referenceTo(`${place.attempt}/${KEPT}/${path}`)]);
  }
  return { documents: Object.fromEntries(documents), references: Object.fromEntries(references) };
}

/** In another volume, a task finds its inputs empty and writes where nobody reads, and may well succeed. */
export async function checkMounted(root: string, place: Place, plan: CollectPlan): Promise<void> {
  if ((await probe(join(workDirectory(root, place, plan), MOUNTED))) !== "absent") return;
  const cause = "The pod's volume is not the engine's store directory, so its inputs and outputs did not pass.";
  const cure = "Make store.directory.volume hold store.directory.path, on its node and in its namespace.";
  throw new PermanentError("StoreNotMounted", `${cause} ${cure}`, "system");
}

/** Removes all files but the outputs, so that an array does not keep a copy of its input for each shard. */
export async function discardScratch(root: string, place: Place, plan: CollectPlan): Promise<void> {
  const work = workDirectory(root, place, plan);
  const outputs = new Set(Object.values(plan.out).map(workPath));
  const parents = new Set([...outputs].flatMap(ancestorsOf));

  async function prune(path: string): Promise<void> {
    if (outputs.has(path)) return;
    // Most are empty directories, and `rm` looks twice before it removes one.
    if (!parents.has(path))
      return rmdir(join(work, path)).catch(() => rm(join(work, path), { recursive: true, force: true }));
    if ((await probe(join(work, path))) !== "direct") return;
    for (const name of await readdir(join(work, path))) await prune(`${path}/${name}`);
  }
  // What the task has made read-only, or put in a directory's place, can stay.
  await prune(FILES).catch(ignoring("EACCES", "EPERM", "ENOTDIR"));
}

/** An attempt may fail before it is collected, or after. */
export async function discard(root: string, place: Place): Promise<void> {
  for (const work of [WORK, KEPT]) {
    const files = `${checkedKey(place.attempt)}/${work}/${FILES}`;
    if ((await probe(join(root, files))) === "direct") await rm(join(root, files), { recursive: true });
  }
}

function workDirectory(root: string, place: Place, plan: CollectPlan): string {
  return join(root, checkedKey(place.attempt), hasOutputs(plan) ? KEPT : WORK);
}

function hasOutputs(plan: CollectPlan): boolean {
  return Object.keys(plan.out).length > 0;
}
