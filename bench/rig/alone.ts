import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { build } from "esbuild";
import type { Probes } from "../processes/fake-backend.js";
import type { Bench } from "./bench.js";
import { startSortie, TRUE, type Sortie } from "./sortie.js";

const DIST = new URL("../../dist/", import.meta.url).href;

/** `sortie up` with its real NATS, and a cluster in memory where the Kubernetes adapter would be. */
export async function startAlone(bench: Bench, flags: string[] = []): Promise<Sortie> {
  const backend = join(bench.directory(), "backend.mjs");
  await build({
    entryPoints: [fileURLToPath(new URL("../processes/fake-backend.ts", import.meta.url))],
    outfile: backend,
    bundle: true,
    platform: "node",
    format: "esm",
    plugins: [
      {
        // The fake must share the engine's own classes, such as its errors.
        name: "built engine",
        setup: (bundler) =>
          bundler.onResolve({ filter: /^(\.\.\/)+src\// }, ({ path }) => ({
            path: path.replace(/^.*?src\//, DIST),
            external: true,
          })),
      },
    ],
  });
  const nodeFlags = [...flags, "--import", pathToFileURL(backend).href];
  // A hook can replace a module only in the command as it is before bundling.
  const program = fileURLToPath(`${DIST}cli/main.js`);
  // The file is empty, so that no cluster could be reached even if the fake were not put in place.
  return startSortie(bench, { nodeFlags, program, flags: ["--backend", "kubernetes", "--kubeconfig", "/dev/null"] });
}

export async function probe<Name extends keyof Probes>(
  { child }: Sortie,
  name: Name,
  ...args: Parameters<Probes[Name]>
): Promise<Awaited<ReturnType<Probes[Name]>>> {
  child.process.send({ name, args });
  return (await once(child.process, "message"))[0].answer;
}

/** Under `--profile`, keeps a CPU profile of the engine during the work. */
export async function profiled<Result>(bench: Bench, sortie: Sortie, name: string, work: () => Promise<Result>) {
  const directory = bench.settings.profile;
  if (!directory) return work();
  mkdirSync(directory, { recursive: true });
  await probe(sortie, "startProfile");
  const result = await work();
  await probe(sortie, "saveProfile", resolve(directory, `${name}.cpuprofile`));
  return result;
}

/** Resolves once that many shards are all running. They go on until they are stopped. */
export async function startLiveShards(bench: Bench, sortie: Sortie, size: number) {
  const run = sortie.submit({ ...TRUE, command: ["sleep", "infinity"], array: { size, parallelism: size } });
  await run.accepted;
  await bench.until(async () => (await sortie.get(run.name)).counts.running === size, 100);
  return run;
}
