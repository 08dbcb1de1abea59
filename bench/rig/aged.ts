import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Connection } from "../../src/adapters/nats/connection.js";
import { findNatsServer } from "../../src/adapters/nats/server/index.js";
import { STREAMS, SUBJECTS } from "../../src/adapters/nats/subjects.js";
import type { Bench } from "./bench.js";
import { ENVIRONMENT, SORTIE, startSortie, TRUE } from "./sortie.js";

const BATCH = 1000;

/**
 * A state directory with one real run, `run-1`, and then that many copies of it. Each has its summary, its last event
 * and its last commit, so NATS has all their subjects.
 */
export async function agedStore(bench: Bench, copies: number): Promise<string> {
  const sortie = await startSortie(bench);
  const { name, uid } = await bench.guard(sortie.run(TRUE));
  await sortie.settled(name);
  await sortie.nats.close();
  await sortie.child.stop("SIGTERM");

  const { connection, stop } = await openWithoutFsync(bench, join(sortie.stateDir, "nats"));
  for (const [stream, subjectOf] of [
    [STREAMS.log, (run: string) => SUBJECTS.log(`run.default.${run}`)],
    [STREAMS.events, (run: string) => SUBJECTS.events("default", run)],
    [STREAMS.summaries, (run: string) => SUBJECTS.summary("default", run)],
  ] as const) {
    const { streams } = connection.manager;
    const text = (await streams.getMessage(stream, { last_by_subj: subjectOf(name) })).string();
    const before = (await streams.info(stream)).state.messages;
    for (let made = 1; made <= copies; made++) {
      const copy = `copy-${made}`;
      const body = text.replaceAll(name, copy).replaceAll(uid, uid.slice(0, -12) + String(made).padStart(12, "0"));
      if (made % BATCH === 0 || made === copies)
        await connection.nats.request(subjectOf(copy), body, { timeout: 60_000 });
      else connection.nats.publish(subjectOf(copy), body);
    }
    if ((await streams.info(stream)).state.messages !== before + copies) throw new Error(`${stream} lost some copies`);
  }
  await stop();
  return sortie.stateDir;
}

/** `sortie up` on that directory, once it is ready. */
export async function startOn(bench: Bench, stateDir: string) {
  const ready = join(stateDir, "connection.json");
  rmSync(ready, { force: true });
  const engine = bench.start([SORTIE, "up", "--state-dir", stateDir], { env: ENVIRONMENT, stdio: "ignore" });
  await bench.until(async () => existsSync(ready));
  return { ...engine, inspectorUrl: JSON.parse(readFileSync(ready, "utf8")).inspectorUrl as string };
}

async function openWithoutFsync(bench: Bench, directory: string) {
  const flags = ["--jetstream", "--store_dir", directory, "--addr", "127.0.0.1", "--port", "-1"];
  const server = spawn(await findNatsServer(console.error), flags, { stdio: ["ignore", "ignore", "pipe"] });
  const exited = once(server, "exit");
  bench.defer(() => server.kill("SIGKILL"));
  const address = new Promise<string>((ready) =>
    createInterface({ input: server.stderr }).on("line", (line) => {
      if (line.includes("Listening for client connections")) ready(line.split(" ").at(-1)!);
    }),
  );
  const connection = await Connection.open(`nats://${await bench.guard(address)}`, "bench");
  const stop = async () => {
    await connection.close();
    server.kill("SIGTERM");
    await exited;
  };
  return { connection, stop };
}
