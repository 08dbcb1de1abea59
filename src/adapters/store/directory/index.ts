import { constants } from "node:fs";
import { access, mkdir, realpath } from "node:fs/promises";
import { join } from "node:path";
import type { DataStore } from "../../../actors/ports/store.js";
import { STORE_VOLUME } from "../../../spec/files.js";
import type { JsonObject } from "../../../spec/json.js";
import { CHECKPOINT, isPlainPath, WORK } from "../keys.js";
import {
  FILES,
  type Input,
  invalidFiles,
  isAbsolute,
  isWithin,
  layOut,
  MOUNTED,
  pathInPod,
  pathsOf,
  POD_CHECKPOINT,
  POD_STORE_VIEW,
  POD_WORK,
} from "../layout.js";
import { probe } from "../tree.js";
import { absoluteMountPoints, type Mount, POD_VIEW, wired } from "../wiring.js";
import { checkMounted, collect, discard, discardScratch } from "./collect.js";
import { fileStore } from "./files.js";
import { prepare } from "./stage.js";

/** For processes on the engine's machine, which use the store's own paths. */
export async function openLocalDirectory(path: string): Promise<DataStore> {
  const root = await writableRoot(path);
  return {
    ...fileStore(root),
    has: (key) => has(root, key),
    view: (place) => ({ files: join(root, place.attempt, WORK, FILES), isLocal: true }),

    async stage(pod, place, plan) {
      const layout = layOut(place, plan);
      const absolute = [...pathsOf(layout.inputs), ...pathsOf(layout.given), ...layout.outputs].find(isAbsolute);
      if (absolute !== undefined) {
        const problem = "is absolute, which only a pod can honour. Use a relative path, which is under $SORTIE_FILES";
        throw invalidFiles(pathInPod(absolute), problem);
      }
      const view = { work: join(root, place.attempt, WORK), checkpoint: join(root, place.execution, CHECKPOINT) };
      const staged = wired(pod, plan, view);
      await prepare({ root, place, layout, copies: layout.inputs, checkpoint: plan.checkpoint, shared: false });
      return staged;
    },

    async collect(place, plan) {
      const collected = await collect(root, place, plan);
      await discardScratch(root, place, plan);
      return collected;
    },

    discard: (place) => discard(root, place),
  };
}

/** For pods, which mount their own parts of the volume that the engine sees at `path`. */
export async function openVolumeDirectory(path: string, volume: JsonObject): Promise<DataStore> {
  const root = await writableRoot(path);
  return {
    ...fileStore(root),
    has: (key) => has(root, key),
    view: () => POD_STORE_VIEW,

    async stage(pod, place, plan) {
      const layout = layOut(place, plan);
      // A mount would be read-only, and would leave an empty mount point in the output.
      const overlapsOutput = (input: Input): boolean =>
        layout.outputs.some((output) => isWithin(input.path, output) || isWithin(output, input.path));
      const copies = layout.inputs.filter(overlapsOutput);
      const writable = absoluteMountPoints(layout.outputs, pathsOf([...copies, ...layout.given]));

      const work = `${place.attempt}/${WORK}`;
      const mounts = [
        mount(work, POD_WORK),
        { ...mount(`${work}/${MOUNTED}`, pathInPod(MOUNTED)), readOnly: true },
        ...(plan.checkpoint ? [mount(`${place.execution}/${CHECKPOINT}`, POD_CHECKPOINT)] : []),
        ...writable.map((point) => mount(`${work}/${point}`, pathInPod(point))),
        ...layout.inputs
          .filter((input) => !overlapsOutput(input))
          .map((input) => ({ ...mount(input.key, pathInPod(input.path)), readOnly: true })),
      ];
      const staged = wired(pod, plan, POD_VIEW, { source: { ...volume, name: STORE_VOLUME }, mounts });
      await prepare({ root, place, layout, copies, checkpoint: plan.checkpoint, shared: true });
      return staged;
    },

    async collect(place, plan) {
      const collected = await collect(root, place, plan);
      await checkMounted(root, place, plan);
      return collected;
    },

    discard: (place) => discard(root, place),
  };
}

async function has(root: string, key: string): Promise<boolean> {
  return isPlainPath(key) && (await probe(join(root, key))) !== "absent";
}

function mount(subPath: string, mountPath: string): Mount {
  return { name: STORE_VOLUME, mountPath, subPath };
}

async function writableRoot(path: string): Promise<string> {
  try {
    await mkdir(path, { recursive: true });
    await access(path, constants.W_OK | constants.X_OK);
    return await realpath(path);
  } catch (cause) {
    const reason = (cause as NodeJS.ErrnoException).code;
    throw new Error(
      `Cannot write to the store directory ${path} (${reason}). Fix it, or change store.directory.path.`,
      { cause },
    );
  }
}
