import { randomUUID } from "node:crypto";
import { chmod, mkdir, open, rename, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { DataStore } from "../../../actors/ports/store.js";
import { checkedKey, isTaskWritable } from "../keys.js";
import { hasCode, ignoring, openUnfollowed, probe, walk } from "../tree.js";

/** Keys as files under `root`, which is a real path. */
export function fileStore(root: string): Pick<DataStore, "write" | "makeDirectory" | "read" | "remove"> {
  return {
    async write(key, content, { executable } = {}) {
      const path = join(root, checkedKey(key));
      const directory = dirname(path);
      const created = await mkdir(directory, { recursive: true });
      const partial = join(directory, `.partial-${randomUUID()}`);
      try {
        await writeFile(partial, content, { flush: true, mode: executable ? 0o777 : 0o666 });
        const size = content instanceof Uint8Array ? content.length : (await stat(partial)).size;
        await rename(partial, path);
        await syncUpwards(directory, created === undefined ? directory : dirname(created));
        return size;
      } catch (error) {
        await rm(partial, { force: true });
        throw error;
      }
    },

    async makeDirectory(key) {
      const path = join(root, checkedKey(key));
      await mkdir(path, { recursive: true });
      await syncUpwards(path, root);
    },

    async read(key) {
      const path = join(root, checkedKey(key));
      if (isTaskWritable(key) || (await probe(path)) !== "direct" || !(await stat(path)).isFile()) return undefined;
      return (await openUnfollowed(path)).createReadStream();
    },

    async remove(keys) {
      for (const key of keys) {
        const remove = (): Promise<void> => rm(join(root, checkedKey(key)), { recursive: true, force: true });
        await remove().catch(async (error: unknown) => {
          if (!hasCode(error, "EACCES")) throw error;
          // A task may leave directories read-only, as Go's module cache does.
          for await (const { path, stats } of walk(root, key))
            if (stats.isDirectory()) await chmod(join(root, path), 0o700).catch(ignoring("EPERM"));
          await remove();
        });
      }
    },
  };
}

export async function sync(path: string): Promise<void> {
  const handle = await open(path);
  try {
    await handle.sync();
  } finally {
    await handle.close();
  }
}

/** A new name survives a power cut only once every directory on the way to it has been flushed. */
export async function syncUpwards(directory: string, last: string): Promise<void> {
  await Promise.all([sync(directory), directory !== last && syncUpwards(dirname(directory), last)]);
}
