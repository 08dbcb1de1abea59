import { posix } from "node:path";
import type { Place } from "../../actors/ports/store.js";
import { PermanentError } from "../../spec/failure.js";
import type { StagePlan, StoreView } from "../../spec/files.js";
import { isPlainPath, isTaskWritable, keyOfReference } from "./keys.js";

// An attempt's work directory looks the same in every store: its documents, and these directories.
export const FILES = "files";
/** Mirrors the container's root, for absolute paths. */
export const ROOT = "root";
/** Only in a directory store on Kubernetes, where the kubelet makes it to mount it. */
export const MOUNTED = ".mounted";

/** Where a pod sees its work directory. */
export const POD_WORK = "/sortie";
export const POD_CHECKPOINT = `${POD_WORK}/checkpoint`;

export const POD_STORE_VIEW: StoreView = { files: `${POD_WORK}/${FILES}`, isLocal: false };

export interface Input {
  key: string;
  path: string;
}

/** A checked plan. Every path is relative to the work directory. */
export interface Layout {
  inputs: Input[];
  outputs: string[];
  /** What must exist when the container starts, parents first. */
  directories: string[];
  /** The documents that we write. */
  given: { path: string; content: string | Uint8Array }[];
}

export function layOut(place: Place, plan: StagePlan): Layout {
  const inputs = Object.entries(plan.in).map(([path, reference]) => ({
    key: keyOfReference(reference, place),
    path: workPath(path),
  }));
  const outputs = Object.values(plan.out).map(workPath);
  const given = Object.values(plan.documents).flatMap(({ name, content }) => {
    const path = documentPath(name);
    return content === undefined ? [] : [{ path, content }];
  });
  refuseNested(pathsOf([...inputs, ...given]));
  return { inputs, outputs, directories: [...new Set([FILES, ...outputs.flatMap(ancestorsOf)])], given };
}

/** Where a path of `files.in` or `files.out` lies in the work directory. */
export function workPath(written: string): string {
  const names = written.split("/").filter((name) => name !== "" && name !== ".");
  const path = names.join("/");
  if (!isPlainPath(path) || isTaskWritable(path)) {
    throw invalidFiles(written, `is not a usable path. Name a file or a directory, without ".."`);
  }
  if (!written.startsWith("/")) return `${FILES}/${path}`;
  if (isWithin(`/${path}`, POD_WORK)) throw invalidFiles(written, `is in Sortie's own directory. Make it relative`);
  return `${ROOT}/${path}`;
}

export function pathsOf(files: { path: string }[]): string[] {
  return files.map(({ path }) => path);
}

export function documentPath(name: string): string {
  if (name.startsWith("/")) return workPath(name);
  const taken = [FILES, ROOT, MOUNTED, posix.basename(POD_CHECKPOINT)];
  if (!isPlainPath(name) || name.includes("/") || taken.includes(name)) {
    throw invalidFiles(name, "cannot name a document. The plugin must choose another plain file name");
  }
  return name;
}

export function isAbsolute(path: string): boolean {
  return isWithin(path, ROOT);
}

export function pathInPod(path: string): string {
  return isAbsolute(path) ? path.slice(ROOT.length) : `${POD_WORK}/${path}`;
}

/** As the task's document has it, for messages. */
export function writtenPath(path: string): string {
  return isAbsolute(path) ? pathInPod(path) : path.replace(`${FILES}/`, "");
}

export function isWithin(path: string, directory: string): boolean {
  return path === directory || path.startsWith(`${directory}/`);
}

/** Outermost first. */
export function ancestorsOf(path: string): string[] {
  return [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
}

export function invalidFiles(written: string, problem: string): PermanentError {
  return new PermanentError("InvalidFiles", `files: ${JSON.stringify(written)} ${problem}.`);
}

export function outputUnderFile(path: string): PermanentError {
  return invalidFiles(writtenPath(path), "is an input file, so no output can lie under it. Move one of the two");
}

function refuseNested(paths: string[]): void {
  const parents = new Set(paths.flatMap(ancestorsOf));
  const seen = new Set<string>();
  for (const path of paths) {
    if (parents.has(path) || seen.has(path)) {
      throw invalidFiles(writtenPath(path), "overlaps another input. Give each input a path of its own");
    }
    seen.add(path);
  }
}
