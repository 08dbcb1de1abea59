import { spawn } from "node:child_process";
import { once } from "node:events";
import { createWriteStream, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { fileURLToPath } from "node:url";
import { connect } from "../../src/index.js";

const pathOf = (file: string) => fileURLToPath(new URL(file, import.meta.url));

/** Starts the built `sortie`, and gives the first thing that it prints. */
async function start(...args: string[]) {
  const child = spawn(process.execPath, [pathOf("../../dist/bin/sortie.js"), ...args], {
    stdio: ["ignore", "pipe", "ignore"],
  });
  const exited = once(child, "exit");
  const failed = exited.then(() => Promise.reject(new Error(`sortie ${args[0]} failed`)));
  const [printed] = await Promise.race([once(child.stdout, "data"), failed]);
  return { printed: String(printed).trim(), stop: () => (child.kill(), exited) };
}

/** `sortie up`, with no runs at first. */
export async function startDemo() {
  const stateDir = mkdtempSync(join(tmpdir(), "sortie-demo-"));
  const started = [await start("up", "--state-dir", stateDir, "--config", pathOf("config.yaml"), "--json")];
  const client = await connect({ stateDir });
  return {
    url: JSON.parse(readFileSync(join(stateDir, "connection.json"), "utf8")).inspectorUrl as string,

    /** Takes the runs of runs.yaml as far as they go by themselves. */
    async fill() {
      for (const document of readFileSync(pathOf("runs.yaml"), "utf8").split("\n---\n")) {
        const run = await client.submit(document);
        if (["fit-ranker", "resize-photos", "release-41"].includes(run.name)) await client.wait(run);
      }
      for await (const { type } of client.events("release-42")) if (type === "dev.sortie.node.waiting") break;
    },

    /** Gives the link to a run's exported log. */
    async offline(name: string) {
      const file = join(stateDir, `${name}.jsonl`);
      await pipeline(client.export(name), createWriteStream(file));
      started.push(await start("inspect", file, "--no-open"));
      return started.at(-1)!.printed.split("#")[0]!;
    },

    async stop() {
      await client.close();
      await Promise.all(started.map((each) => each.stop()));
      rmSync(stateDir, { recursive: true, force: true });
    },
  };
}
