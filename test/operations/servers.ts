import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { onTestFinished } from "vitest";
import type { Logger } from "../../src/actors/ports/logger.js";
import { Connection } from "../../src/adapters/nats/connection.js";
import { connect } from "../../src/client/connect.js";
import { eventually, Sandbox } from "../support/cli.js";
import { natsProgram } from "../support/nats.js";

/** It goes when the test ends. */
export function scratch(): string {
  const directory = mkdtempSync(join(tmpdir(), "sortie-operations-"));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true, maxRetries: 5 }));
  return directory;
}

/** A nats-server with this configuration, which keeps its store in its directory. It is killed when the test ends. */
export async function natsWith(config: string, { directory = scratch(), port = -1 } = {}) {
  writeFileSync(join(directory, "nats.conf"), `host: 127.0.0.1\nport: ${port}\n${config}\n`);
  const child = spawn(await natsProgram(), ["-c", "nats.conf"], {
    cwd: directory,
    stdio: ["ignore", "ignore", "pipe"],
  });
  const exited = once(child, "exit");
  const stop = async (signal: NodeJS.Signals = "SIGTERM") => {
    child.kill(signal);
    await exited;
  };
  onTestFinished(() => stop("SIGKILL"));
  const said: string[] = [];
  const bound = await new Promise<number>((resolve, reject) => {
    createInterface({ input: child.stderr })
      .on("line", (line) => {
        said.push(line);
        const listening = /Listening for client connections on .*:(\d+)$/.exec(line);
        if (listening) resolve(Number(listening[1]));
      })
      .on("close", () => reject(new Error(said.join("\n"))));
  });
  return { url: `nats://127.0.0.1:${bound}`, port: bound, directory, said, stop };
}

export function recordingLogger(): Logger & { messages: string[] } {
  const messages: string[] = [];
  const write = (_: object, message: string) => void messages.push(message);
  return { messages, debug: write, info: write, warn: write, error: write };
}

/** The built `sortie serve` on that NATS, with the local backend, once it leads. It stops when the test ends. */
export async function serving(url: string, config: object = {}, sandbox = new Sandbox()) {
  onTestFinished(() => sandbox.remove());
  const engine = sandbox.start(["serve", "--nats", url, "--config", sandbox.write("config.json", config), "--json"]);
  await engine.says("leading");
  const { httpPort } = await eventually(() => JSON.parse(engine.output.stdout));
  return { sandbox, engine, http: `http://127.0.0.1:${httpPort}` };
}

export async function clientOn(natsUrl: string, namespace?: string) {
  const client = await connect({ natsUrl, natsFiles: {}, namespace });
  onTestFinished(() => client.close());
  return client;
}

export async function plainClientOn(url: string) {
  const connection = await Connection.open(url, "test");
  onTestFinished(() => connection.close());
  return connection;
}

/** A workflow that runs no process, and waits at the gate `ok`. */
export function gated(name: string, spec: object = {}) {
  const nodes = { ok: { gate: { approve: "Go on?" } } };
  return { apiVersion: "sortie.dev/v1", kind: "Workflow", metadata: { name }, spec: { nodes, ...spec } } as any;
}

/** By default a server drops a client that takes 2 s to log in. */
export const PATIENT_LOGIN = "authorization { timeout: 30 }";
