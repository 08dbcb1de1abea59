import { existsSync } from "node:fs";
import { mkdir, mkdtemp, open, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import lockfile from "proper-lockfile";
import { debianCodename, unpackDebianPackage } from "./debian.js";
import { RELEASE, unpackRelease } from "./release.js";
import { isUsable } from "./version.js";

/** The program appears at `target` whole or not at all. A second caller waits for the first. */
export async function install(target: string, notify: (line: string) => void): Promise<void> {
  await mkdir(dirname(target), { recursive: true });
  const unlock = await lockfile.lock(target, {
    realpath: false,
    stale: 5000,
    retries: { retries: 3000, factor: 1, minTimeout: 200 },
    // The lock only saves a second download. The rename is what keeps the cache whole.
    onCompromised: () => {},
  });
  const downloads = `${target}.partial`;
  try {
    if (existsSync(target)) return;
    await mkdir(downloads, { recursive: true });
    const scratch = await mkdtemp(join(downloads, "try-"));

    const mirror = process.env.SORTIE_NATS_MIRROR || undefined;
    const codename = mirror ? undefined : await debianCodename();
    const source = codename ? "Debian's package" : `release ${RELEASE}`;
    notify(`No nats-server of 2.10 or later is on PATH. Getting ${source}, once, into ${dirname(target)}`);
    const program = codename ? await unpackDebianPackage(codename, scratch) : await unpackRelease(scratch, mirror);
    if (!(await isUsable(program))) throw new Error(`the program in ${source} does not run on this machine`);

    const file = await open(program);
    await file.sync().finally(() => file.close());
    await rename(program, target);
  } finally {
    await rm(downloads, { recursive: true, force: true });
    await unlock().catch(() => {});
  }
}
