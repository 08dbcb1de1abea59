import { execFile } from "node:child_process";
import { chmod, cp, mkdir, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";
import { FIXTURES, FLYTEKIT } from "./flytekit.js";
import { writeImage } from "./helper-image.js";

const run = promisify(execFile);

/** The image that the recorded packages name. */
const IMAGE = "local/flows:1";
/** `pyflyte-fast-execute` runs tar. */
const PROGRAMS = ["/bin/sh", "/bin/tar", "/bin/gzip"];
/** The parts of glibc that conda leaves to the system, beside those that the programs need. */
const GLIBC = ["libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1", "libresolv.so.2"];

/** An archive in `directory`, of the conda environment at its own path, with these Python packages in /root. */
export async function flytekitImageArchive(directory: string, modules: string[]): Promise<string> {
  const root = join(directory, "root");
  const needed = [...new Set((await run("ldd", PROGRAMS)).stdout.match(/\/\S+(?= \()/g))];
  const libc = dirname(needed.find((path) => basename(path) === "libc.so.6")!);
  for (const path of [...PROGRAMS, ...needed, ...GLIBC.map((name) => join(libc, name))])
    await cp(path, join(root, path), { dereference: true });
  for (const name of modules) await cp(join(FIXTURES, name), join(root, "root", name), { recursive: true });
  await mkdir(join(root, "etc"));
  await writeFile(join(root, "etc/passwd"), "root:x:0:0::/root:/bin/sh\n");
  await mkdir(join(root, "tmp"));
  await chmod(join(root, "tmp"), 0o1777);

  const parts = ["bin", "lib", "ssl"].map((part) => join(FLYTEKIT, part).slice(1));
  await run("tar", ["-cf", "layer.tar", "--exclude=*.a", "-C", root, ".", "-C", "/", ...parts], { cwd: directory });
  await writeImage(directory, IMAGE, { Env: [`PATH=${FLYTEKIT}/bin:/bin`], WorkingDir: "/root" });
  return join(directory, "image.tar");
}
