import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { copyFile, mkdir, mkdtemp, readdir, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { TEST_CACHE } from "./s3.js";

const run = promisify(execFile);
const BUNDLER = fileURLToPath(new URL("../../deploy/bundle-helper.mjs", import.meta.url));
const CACHE = join(TEST_CACHE, "helper-image");

export const HELPER_IMAGE = "local/sortie-helper:1";

export async function bundleHelper(path: string): Promise<void> {
  await run(process.execPath, [BUNDLER, path]);
}

/** An archive of `HELPER_IMAGE` for `importImage`: the helper of the Dockerfile's image, on this machine's own Node. */
export async function helperImageArchive(): Promise<string> {
  await mkdir(CACHE, { recursive: true });
  const draft = await mkdtemp(join(CACHE, "draft-"));
  try {
    const bundle = join(draft, "helper.mjs");
    await bundleHelper(bundle);
    const libraries = (await run("ldd", [process.execPath])).stdout.match(/\/\S+/g) ?? [];
    const files = [
      [bundle, "/helper.mjs"],
      [process.execPath, "/bin/node"],
      ...libraries.map((path) => [path, path]),
    ] as [string, string][];

    const archive = join(CACHE, `${await digest(fileURLToPath(import.meta.url), ...files.map(([from]) => from))}.tar`);
    if (!existsSync(archive)) {
      await assemble(draft, files);
      const older = (await readdir(CACHE)).map((name) => join(CACHE, name));
      for (const path of older) if (path.endsWith(".tar") && path !== archive) await rm(path, { force: true });
      await rename(join(draft, "image.tar"), archive);
    }
    return archive;
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

async function assemble(draft: string, files: [from: string, to: string][]) {
  for (const [from, to] of files) {
    await mkdir(dirname(join(draft, "root", to)), { recursive: true });
    await copyFile(from, join(draft, "root", to));
  }
  await run("tar", ["--mode=a+rX", "-C", "root", "-cf", "layer.tar", "."], { cwd: draft });
  await writeImage(draft, HELPER_IMAGE, {
    User: "65532:65532",
    Env: ["PATH=/bin"],
  });
}

/** Makes `image.tar` in a directory that has the image's one layer as `layer.tar`. */
export async function writeImage(draft: string, name: string, settings: object) {
  const config = {
    architecture: process.arch === "x64" ? "amd64" : process.arch,
    os: "linux",
    config: settings,
    rootfs: { type: "layers", diff_ids: [`sha256:${await digest(join(draft, "layer.tar"))}`] },
  };
  const manifest = [{ Config: "config.json", RepoTags: [name], Layers: ["layer.tar"] }];
  await writeFile(join(draft, "config.json"), JSON.stringify(config));
  await writeFile(join(draft, "manifest.json"), JSON.stringify(manifest));
  await run("tar", ["-cf", "image.tar", "manifest.json", "config.json", "layer.tar"], { cwd: draft });
}

async function digest(...paths: string[]) {
  const hash = createHash("sha256");
  for (const path of paths) for await (const chunk of createReadStream(path)) hash.update(chunk);
  return hash.digest("hex");
}
