import { randomUUID } from "node:crypto";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";
import type { StagePlan } from "../../src/spec/files.js";
import type { Pod } from "../../src/spec/kubernetes.js";

/** Call it while tests are declared. */
export function scratchDirectory() {
  const path = realpathSync(mkdtempSync(join(tmpdir(), "sortie-store-")));
  afterAll(() => rmSync(path, { recursive: true, force: true }));
  return path;
}

export function freshPlace(namespace = "default") {
  const execution = `${namespace}/${randomUUID()}`;
  return { namespace, execution, attempt: `${execution}/0` };
}

export function planOf(fields: Partial<StagePlan> = {}): StagePlan {
  const documents = { SORTIE_OUTPUT: { name: "output.json" } };
  return { container: "main", documents, in: {}, out: {}, checkpoint: false, ...fields };
}

/** Frozen, so that staging fails if it changes its argument. */
export function podOf(main: object = {}, spec: object = {}): Pod {
  const containers = [{ name: "main", image: "local/busybox:1", ...main }];
  const pod = { apiVersion: "v1", kind: "Pod", metadata: {}, spec: { restartPolicy: "Never", containers, ...spec } };
  return JSON.parse(JSON.stringify(pod), (_, value) => Object.freeze(value));
}

export function keyOf(reference: string | undefined) {
  return reference!.replace("sortie://", "");
}

export const unwatched = { readPod: async () => podOf(), signal: new AbortController().signal };

/** Shell that makes a directory with every kind of entry that a store keeps. */
export const MAKE_TREE = `mkdir -p tree/empty tree/a/b && echo deep > tree/a/b/c && : > tree/nothing &&
  printf '#!/bin/sh\\necho ran' > tree/tool && chmod +x tree/tool &&
  for name in 'a b' 'a+b' '100%' 'a?b#c' '<&>' 'ñ日本' '-rf' '.hidden' '$(HOME)' 'back\\slash' 'line
break'; do echo "$name" > "tree/$name"; done`;

/** Shell that prints a digest of a directory's names, contents and executable bits. */
export function digestOf(directory: string) {
  const listing = "find . -type d; find . -type f -perm -100; find . -type f -exec md5sum {} +";
  return `(cd "${directory}" && { ${listing}; } | LC_ALL=C sort | md5sum)`;
}
