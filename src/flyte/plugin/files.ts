import { REFERENCE_PREFIX } from "../../spec/files.js";
import type { Relocate } from "../values/dicts.js";

/*
 * flytekit sees only paths, in every store, so a task needs no credentials for it. Both directories are under
 * `$SORTIE_FILES`, with names that no Python package can have.
 */

/** A stored file is staged here under its own key, so that a task can hand it on with no copy and no state. */
const STAGED = "flyte-in";

/** Flyte's raw output prefix, which is kept as the output of this name. */
export const RAW = "flyte-out";

/** Gives paths for references, and remembers what is to be staged. */
export class Staging {
  private readonly keys = new Set<string>();

  constructor(private readonly files: string) {}

  readonly relocate: Relocate = (uri) => {
    if (!uri.startsWith(REFERENCE_PREFIX)) return uri;
    const key = uri.slice(REFERENCE_PREFIX.length);
    this.keys.add(key.replace(/\/+$/, ""));
    return `${this.files}/${STAGED}/${key}`;
  };

  /** As `files.in`. What lies in a directory that is staged comes with it. */
  plan(): Record<string, string> {
    const isCovered = (key: string): boolean =>
      [...key.matchAll(/\//g)].some(({ index }) => this.keys.has(key.slice(0, index)));
    const outermost = [...this.keys].filter((key) => !isCovered(key));
    return Object.fromEntries(outermost.map((key) => [`${STAGED}/${key}`, REFERENCE_PREFIX + key]));
  }
}

/** Gives references for the paths that an attempt wrote or was given. `raw` is the reference of its raw outputs. */
export function referring(files: string, raw: string | undefined): Relocate {
  const [staged, written] = [`${files}/${STAGED}/`, `${files}/${RAW}/`];
  return (uri) => {
    const path = uri.replace(/^file:\/\//, "");
    if (path.startsWith(staged)) return REFERENCE_PREFIX + path.slice(staged.length);
    return raw !== undefined && path.startsWith(written) ? `${raw}/${path.slice(written.length)}` : uri;
  };
}
