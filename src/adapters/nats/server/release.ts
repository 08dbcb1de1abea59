import { createHash } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { run } from "./version.js";

export const RELEASE = "v2.15.1";
const RELEASES = "https://github.com/nats-io/nats-server/releases/download";
const GO_ARCHITECTURES: Record<string, string> = { x64: "amd64", ia32: "386", arm: "arm7", ppc64: "ppc64le" };

/** Fetches the makers' build for this machine, checks it against the release's checksums, and gives the program. */
export async function unpackRelease(scratch: string, base = RELEASES): Promise<string> {
  const build = `nats-server-${RELEASE}-${process.platform}-${GO_ARCHITECTURES[process.arch] ?? process.arch}`;
  const name = `${build}.tar.gz`;
  const folder = `${base.replace(/\/$/, "")}/${RELEASE}`;

  const sums = (await download(`${folder}/SHA256SUMS`)).toString().split("\n");
  const [expected] = sums.map((line) => line.trim().split(/\s+/)).find(([, file]) => file === name) ?? [];
  if (!expected) throw new Error(`the release has no ${name}`);

  const archive = await download(`${folder}/${name}`);
  const actual = createHash("sha256").update(archive).digest("hex");
  if (actual !== expected) throw new Error(`${name} has the checksum ${actual}, but the release says ${expected}`);

  await writeFile(join(scratch, name), archive);
  await run("tar", ["-xzof", name, `${build}/nats-server`], { cwd: scratch });
  return join(scratch, build, "nats-server");
}

async function download(url: string): Promise<Buffer> {
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(300_000) });
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return Buffer.from(await response.arrayBuffer());
  } catch (error) {
    const { message } = ((error as Error).cause ?? error) as Error;
    throw new Error(`${url}: ${message}`, { cause: error });
  }
}
