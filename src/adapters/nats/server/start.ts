import { spawn } from "node:child_process";
import { once } from "node:events";
import { createWriteStream, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";
import { run } from "./version.js";

export interface NatsServerOptions {
  program: string;
  /** For the store, the configuration, the pid and the log. */
  directory: string;
  /** 0 picks a free one. */
  port: number;
  token: string;
}

export interface NatsServer {
  /** It holds the token. */
  url: string;
  port: number;
  pid: number;
  /** Resolves when the server has ended, for whatever reason. */
  exited: Promise<void>;
  stop(): Promise<void>;
}

const CONFIG_FILE = "nats-server.conf";
const PID_FILE = "nats-server.pid";
const LOG_FILE = "nats-server.log";
const PREDECESSOR_WAIT_MS = 10_000;
const STOP_WAIT_MS = 10_000;

/**
 * Waits for a line, which says that the pid is on record, and becomes the server. It leaves behind a subshell that kills
 * the process group once our end of the pipe closes, which the kernel sees to however we die.
 */
const LAUNCHER = `read -r _ || exit; exec 3<&0; (read -r _ <&3; kill -KILL 0) 2>/dev/null & exec "$@" 3<&- </dev/null`;

export async function startNatsServer({ program, directory, port, token }: NatsServerOptions): Promise<NatsServer> {
  if (!/^[\w-]+$/.test(token)) throw new Error("The NATS token may hold only letters, digits, - and _");
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  await outwaitPredecessor(directory);
  writeConfig(join(directory, CONFIG_FILE), port, token);

  const name = serverName(directory);
  const command = [program.includes("/") ? resolve(program) : program, "--name", name, "--config", CONFIG_FILE];
  const child = spawn("/bin/sh", ["-c", LAUNCHER, "sh", ...command], {
    cwd: directory,
    detached: true,
    stdio: ["pipe", "ignore", "pipe"],
  });
  await once(child, "spawn");
  const pid = child.pid!;
  // Node closes the pipe when the child exits, and that ends the subshell.
  const exited = new Promise<void>((done) => child.once("exit", () => done()));
  const stop = async (): Promise<void> => {
    child.kill("SIGTERM");
    const timer = setTimeout(() => child.kill("SIGKILL"), STOP_WAIT_MS);
    await exited;
    clearTimeout(timer);
  };

  try {
    writeFileSync(join(directory, PID_FILE), `${pid}\n`);
    child.stdin.on("error", () => {}).write("\n");
    const log = createWriteStream(join(directory, LOG_FILE), { mode: 0o600 }).on("error", () => {});
    child.stderr.on("data", (chunk: Buffer) => log.write(chunk)).on("close", () => log.end());
    const boundPort = await untilReady(child.stderr, port);
    return { url: `nats://${token}@127.0.0.1:${boundPort}`, port: boundPort, pid, exited, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

function writeConfig(path: string, port: number, token: string): void {
  // The store is named relative to the server's working directory, so no path needs quoting in its syntax.
  const config = {
    host: "127.0.0.1",
    port: port === 0 ? -1 : port,
    // By default it drops a client that takes 2 s over its handshake, as one on a busy machine may.
    authorization: { token, timeout: 20 },
    jetstream: { store_dir: ".", sync_interval: "always" },
  };
  // A mode applies only to a new file.
  rmSync(path, { force: true });
  writeFileSync(path, JSON.stringify(config, null, 2), { mode: 0o600 });
}

/** Gives the port. The server listens only once it has recovered its streams. */
function untilReady(output: Readable, port: number): Promise<number> {
  return new Promise((ready, fail) => {
    let lastLine = "";
    const lines = createInterface({ input: output });
    lines.on("line", (line) => {
      lastLine = line;
      const listening = /Listening for client connections on .*:(\d+)$/.exec(line);
      if (listening) ready(Number(listening[1]));
    });
    lines.on("close", () => {
      const message = lastLine.includes("address already in use")
        ? `Port ${port} is taken, so nats-server cannot listen on it. Stop what uses it, or choose another with --nats-port.`
        : `nats-server did not start: ${lastLine || "it ended without a message"}`;
      fail(new Error(message));
    });
  });
}

/** It shows in the command line, where it tells this store's server from a process that took over its pid. */
function serverName(directory: string): string {
  return `sortie-${statSync(directory, { bigint: true }).ino}`;
}

/** The server of an engine that was just killed takes a moment to follow it. */
export async function outwaitPredecessor(directory: string): Promise<void> {
  const pidFile = join(directory, PID_FILE);
  if (!statSync(pidFile, { throwIfNoEntry: false })) return;
  const pid = Number(readFileSync(pidFile, "utf8"));
  const deadline = performance.now() + PREDECESSOR_WAIT_MS;
  while ((await commandLine(pid)).includes(serverName(directory))) {
    if (performance.now() > deadline) {
      throw new Error(`Another nats-server (pid ${pid}) is using ${directory}. Stop it, or choose another directory.`);
    }
    await delay(10);
  }
}

/** Empty where there is no such process. */
async function commandLine(pid: number): Promise<string[]> {
  try {
    if (process.platform === "linux") return readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0");
    return (await run("ps", ["-ww", "-o", "command=", "-p", String(pid)])).stdout.split(/\s/);
  } catch {
    return [];
  }
}
