import { spawn } from "node:child_process";
import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { createRequire } from "node:module";
import { connect } from "node:net";
import { extname, join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { fileURLToPath, pathToFileURL } from "node:url";
import type { RunFact } from "../facts.js";
import { receive, send, SOCKET_FILE, type Report, type Request } from "./protocol.js";

export interface SpawnerLink {
  /** The ids of the runs that it had when we connected. */
  running: ReadonlySet<string>;
  send: (request: Request) => void;
  closed: Promise<void>;
  /** Resolves once every process has ended and is recorded. */
  shutDown(): Promise<void>;
}

/** Longer than a spawner takes to shut down, or to notice that its engine has died. */
const BUSY_WAIT_MS = 4000;
const SOCKET_PATH_BYTES = 100;

/** Takes over the spawner that a killed engine left in the directory, or starts one. */
export async function connectSpawner(directory: string, onFact: (fact: RunFact) => void): Promise<SpawnerLink> {
  const deadline = performance.now() + BUSY_WAIT_MS;
  let link = await tryConnect(directory, onFact);
  while (link === "busy" && performance.now() < deadline) {
    await delay(20);
    link = await tryConnect(directory, onFact);
  }
  if (link === "absent") {
    const complaint = await startSpawner(directory);
    link = await tryConnect(directory, onFact);
    if (link === "absent") throw new Error(`The local backend could not start in ${directory}: ${complaint}`);
  }
  if (link === "busy") throw new Error(`Another engine is using ${directory}. Stop it, or choose another directory.`);
  return link;
}

async function tryConnect(
  directory: string,
  onFact: (fact: RunFact) => void,
): Promise<SpawnerLink | "busy" | "absent"> {
  // A socket's address is short, so a deep directory is reached through a link.
  const deep = Buffer.byteLength(join(directory, SOCKET_FILE)) > SOCKET_PATH_BYTES;
  const shortcut = deep ? mkdtempSync("/tmp/sortie-") : undefined;
  try {
    if (shortcut) symlinkSync(join(directory, SOCKET_FILE), join(shortcut, SOCKET_FILE));
    const socket = connect(join(shortcut ?? directory, SOCKET_FILE));
    const closed = new Promise<void>((resolve) => socket.once("close", () => resolve()));
    const shutDown = (): Promise<void> => {
      send(socket, { type: "shutDown" });
      return closed;
    };
    return await new Promise((resolve) => {
      void closed.then(() => resolve("absent"));
      receive<Report>(socket, (report) => {
        if (report.type === "busy") resolve("busy");
        else if (report.type !== "welcome") onFact(report);
        else resolve({ running: new Set(report.running), send: (request) => send(socket, request), closed, shutDown });
      });
    });
  } finally {
    if (shortcut) rmSync(shortcut, { recursive: true });
  }
}

/** Resolves once it listens or has died, with what it said on the way. */
function startSpawner(directory: string): Promise<string> {
  const extension = extname(import.meta.url);
  const main = fileURLToPath(new URL(`main${extension}`, import.meta.url));
  const loader =
    extension === ".ts" ? ["--import", pathToFileURL(createRequire(import.meta.url).resolve("tsx")).href] : [];
  return new Promise((resolve, reject) => {
    const child = spawn(process.execPath, [...loader, "--max-semi-space-size=1", main], {
      cwd: directory,
      // Neither the engine's tokens nor its NODE_OPTIONS. A task's environment comes over the socket.
      env: { PATH: process.env.PATH },
      detached: true,
      stdio: ["ignore", "pipe", "pipe"],
    });
    child.once("error", reject).unref();
    text(child.stderr).then(resolve, () => {});
    child.stdout.once("data", () => {
      child.stdout.destroy();
      child.stderr.destroy();
      resolve("its spawner ended at once");
    });
  });
}
