import type { Place } from "../../actors/ports/store.js";
import { PermanentError } from "../../spec/failure.js";
import { REFERENCE_PREFIX } from "../../spec/files.js";

/** Under an attempt: what its container may write to. */
export const WORK = "@work";
/** Under an attempt: its outputs, once they can no longer change. */
export const KEPT = "kept";
/** Under an execution. */
export const CHECKPOINT = "@checkpoint";

const NAME_BYTES = 255;

/** Whether a path stays below the directory that it is joined to, and a file system can hold it. */
export function isPlainPath(path: string): boolean {
  return path.split("/").every(isPlainName);
}

function isPlainName(name: string): boolean {
  return name !== "" && name !== "." && name !== ".." && !name.includes("\0") && Buffer.byteLength(name) <= NAME_BYTES;
}

/** A running task could swap anything there for a link between our check and our use, so nothing there is handed on. */
export function isTaskWritable(key: string): boolean {
  return key.split("/").some((name) => name === WORK || name === CHECKPOINT);
}

export function checkedKey(key: string): string {
  if (!isPlainPath(key)) throw new Error(`${JSON.stringify(key)} is not a store key: it must be a plain relative path`);
  return key;
}

export function keyOfReference(reference: string, { namespace }: Place): string {
  const key = reference.slice(REFERENCE_PREFIX.length).replace(/\/$/, "");
  if (!reference.startsWith(REFERENCE_PREFIX) || !isPlainPath(key)) {
    throw invalidReference(reference, `is not a file reference. Pass the output of a task's files.out`);
  }
  if (!key.startsWith(`${namespace}/`)) {
    throw invalidReference(reference, `is outside this run's namespace. Use a file under ${referenceTo(namespace)}/`);
  }
  if (isTaskWritable(key)) {
    throw invalidReference(reference, "is in a task's working space. List the file in that task's files.out");
  }
  return key;
}

export function referenceTo(key: string): string {
  return REFERENCE_PREFIX + key;
}

export function invalidReference(reference: string, problem: string): PermanentError {
  return new PermanentError("InvalidReference", `files.in: ${JSON.stringify(reference)} ${problem}.`);
}

export function inputMissing(key: string): PermanentError {
  const reference = JSON.stringify(referenceTo(key));
  return new PermanentError("InputMissing", `files.in: ${reference} is not in the store. Run the task that makes it.`);
}
