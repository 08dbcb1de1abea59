import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { lock } from "proper-lockfile";

const PACKAGES = ["flytekit=1.16.2", "python=3.12", "python-kubernetes"];

/** A conda environment. */
export const FLYTEKIT = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "sortie-test/flytekit");
export const FIXTURES = fileURLToPath(new URL("../fixtures/flyte", import.meta.url));

/** What makes it the Python on PATH. */
export const FLYTEKIT_ENV = { PATH: `${join(FLYTEKIT, "bin")}${delimiter}${process.env.PATH}` };

export const recorded = (name: string) => join(FIXTURES, "recorded", name);

/** Installs it where needed. Where it cannot, says why and gives false; in CI it fails. */
export async function hasFlytekit(): Promise<boolean> {
  try {
    await install();
    return true;
  } catch (error) {
    if (process.env.CI === "true") throw error;
    console.warn(`Leaving out what needs Python: micromamba could not install flytekit (${(error as Error).message}).`);
    return false;
  }
}

/** Its scripts have its path in them, so it is made in place, and marked once it is whole. */
async function install() {
  const mark = join(FLYTEKIT, "installed");
  if (existsSync(mark)) return;
  await mkdir(dirname(FLYTEKIT), { recursive: true });
  const release = await lock(FLYTEKIT, { realpath: false, stale: 60_000, retries: { retries: 900, factor: 1 } });
  try {
    if (existsSync(mark)) return;
    await rm(FLYTEKIT, { recursive: true, force: true });
    const args = ["create", "-y", "-q", "-p", FLYTEKIT, "--override-channels", "-c", "conda-forge"];
    await promisify(execFile)("micromamba", [...args, ...PACKAGES]);
    await writeFile(mark, "");
  } finally {
    await release();
  }
}
