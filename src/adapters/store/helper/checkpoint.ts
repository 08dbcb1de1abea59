import { randomUUID } from "node:crypto";
import type { Stats } from "node:fs";
import { lstat, mkdir, readlink, symlink } from "node:fs/promises";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { type Bucket, describeError } from "../s3/bucket.js";
import type { Job } from "../s3/handover.js";
import { type Entry, forEachConcurrently, hasCode, openUnfollowed, walk } from "../tree.js";
import { below, downloadFile, gone, uploadFile } from "./transfer.js";

type Location = NonNullable<Job["checkpoint"]>;

/** Files go up under fresh keys and the index is written last, so a save that is cut short leaves the previous one. */
interface Index {
  directories: string[];
  files: { path: string; key: string }[];
  links: { path: string; target: string }[];
}

const SAVE_INTERVAL_MS = 10_000;
const TRIES_WHILE_CHANGING = 3;

class Changed extends Error {}

export async function restore(bucket: Bucket, { key, directory }: Location): Promise<void> {
  await mkdir(directory, { recursive: true });
  const stored = await bucket.get(indexKey(key));
  if (!stored) return;
  const index = (await json(stored.body)) as Index;
  for (const path of index.directories) await mkdir(below(directory, path), { recursive: true });
  await forEachConcurrently(index.files, async (file) => {
    if (!(await downloadFile(bucket, file.key, below(directory, file.path)))) throw gone(file.key);
  });
  // Last, so that nothing is written through one.
  for (const { path, target } of index.links) await symlink(target, below(directory, path));
}

/** Saves at intervals, and once more when told to stop. */
export async function keepSaving(bucket: Bucket, location: Location, stop: AbortSignal): Promise<void> {
  const saver = new Saver(bucket, location);
  while (await sleep(SAVE_INTERVAL_MS, true, { signal: stop }).catch(() => false)) {
    await saver
      .save()
      .catch((error: unknown) => console.error(`The checkpoint was not saved: ${describeError(error)}`));
  }
  await saver.save();
}

export class Saver {
  /** Keys by the version of the file that they hold. Only our own, as an overlapping attempt may need the others. */
  private readonly uploaded = new Map<string, string>();
  private savedIndex?: string;

  constructor(
    private readonly bucket: Bucket,
    private readonly location: Location,
  ) {}

  /** Stores the directory as it was at one moment. */
  async save(tries = TRIES_WHILE_CHANGING): Promise<void> {
    try {
      await this.commit(await this.upload());
    } catch (error) {
      if (tries === 1 || !(error instanceof Changed || hasCode(error, "ENOENT"))) throw error;
      await this.save(tries - 1);
    }
  }

  private async upload(): Promise<Index> {
    const { directory } = this.location;
    const entries: Entry[] = [];
    for await (const entry of walk(directory, ".")) if (entry.path !== ".") entries.push(entry);
    const files = entries.filter(({ stats }) => stats.isFile());
    const links = entries.filter(({ stats }) => stats.isSymbolicLink());
    const { dev } = await lstat(directory);

    // Hard links share a version, which must go up only once.
    const fresh = new Map(files.map((file) => [versionOf(file.stats), file]));
    for (const version of this.uploaded.keys()) fresh.delete(version);
    await forEachConcurrently(fresh.values(), (file) => this.uploadVersion(file, dev));
    return {
      directories: entries.filter(({ stats }) => stats.isDirectory()).map(({ path }) => path),
      files: files.map(({ path, stats }) => ({ path, key: this.uploaded.get(versionOf(stats))! })),
      links: await Promise.all(
        links.map(async ({ path }) => ({ path, target: await readlink(join(directory, path)) })),
      ),
    };
  }

  private async uploadVersion({ path, stats }: Entry, device: number): Promise<void> {
    const version = versionOf(stats);
    const file = await openUnfollowed(join(this.location.directory, path));
    const isUnchanged = async (): Promise<boolean> => versionOf(await file.stat()) === version;
    try {
      // The task is running, and may have swapped a directory for a link to this container's own files.
      if (stats.dev !== device || !(await isUnchanged())) throw new Changed(`${path} keeps changing`);
      const key = `${this.location.key}/${randomUUID()}`;
      await uploadFile(this.bucket, key, file);
      if (await isUnchanged()) return void this.uploaded.set(version, key);
      await this.bucket.delete(key);
      throw new Changed(`${path} keeps changing`);
    } finally {
      await file.close();
    }
  }

  private async commit(index: Index): Promise<void> {
    const text = JSON.stringify(index);
    if (text === this.savedIndex) return;
    await this.bucket.put(indexKey(this.location.key), text);
    this.savedIndex = text;
    const needed = new Set(index.files.map(({ key }) => key));
    const superseded = [...this.uploaded].filter(([, key]) => !needed.has(key));
    for (const [version] of superseded) this.uploaded.delete(version);
    await forEachConcurrently(superseded, ([, key]) => this.bucket.delete(key));
  }
}

function versionOf({ dev, ino, size, ctimeMs }: Stats): string {
  return `${dev}:${ino}:${size}:${ctimeMs}`;
}

function indexKey(checkpoint: string): string {
  return `${checkpoint}/index.json`;
}
