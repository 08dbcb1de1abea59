import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { connect } from "../../src/index.js";

const pathOf = (file: string) => fileURLToPath(new URL(file, import.meta.url));

/** The built `sortie up`, with the runs of runs.yaml as far as they go by themselves. */
export async function startDemo() {
  const stateDir = mkdtempSync(join(tmpdir(), "sortie-demo-"));
  const flags = ["--state-dir", stateDir, "--config", pathOf("config.yaml"), "--json"];
  const engine = spawn(process.execPath, [pathOf("../../dist/bin/sortie.js"), "up", ...flags], {
    stdio: ["ignore", "pipe", "ignore"],
  });
  const exited = once(engine, "exit");
  await Promise.race([once(engine.stdout, "data"), exited.then(() => Promise.reject(new Error("sortie up failed")))]);
  const client = await connect({ stateDir });
  for (const document of readFileSync(pathOf("runs.yaml"), "utf8").split("\n---\n")) {
    const run = await client.submit(document);
    if (["fit-ranker", "resize-photos", "release-41"].includes(run.name)) await client.wait(run);
  }
  for await (const { type } of client.events("release-42")) if (type === "dev.sortie.node.waiting") break;

  return {
    url: JSON.parse(readFileSync(join(stateDir, "connection.json"), "utf8")).inspectorUrl as string,
    async stop() {
      await client.close();
      engine.kill();
      await exited;
      rmSync(stateDir, { recursive: true, force: true });
    },
  };
}
