import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import { SortieError } from "./errors.js";

export type Backend = "local" | "kubernetes";

export const CONNECTION_FILE = "connection.json";
export const OWNER_FILE = "owner.json";

export interface Connection {
  natsUrl: string;
  inspectorUrl?: string;
  backend: Backend;
}

/** The process that has the state directory. It listens on `port` while it does, and greets callers once it is ready. */
export interface Owner {
  pid: number;
  port: number;
  temporary: boolean;
}

export function stateDirectory(chosen = process.env.SORTIE_STATE_DIR): string {
  if (chosen) return resolve(chosen);
  const xdg = process.env.XDG_STATE_HOME;
  if (xdg && isAbsolute(xdg)) return join(xdg, "sortie");
  return join(homedir(), process.platform === "darwin" ? "Library/Application Support" : ".local/state", "sortie");
}

export function readState<Value>(stateDir: string, file: string): Value | undefined {
  const path = join(stateDir, file);
  try {
    return JSON.parse(readFileSync(path, "utf8")) as Value;
  } catch (error) {
    if (!existsSync(path)) return undefined;
    throw new SortieError(
      "Invalid",
      `Cannot read ${path}: ${(error as NodeJS.ErrnoException).code ?? "it is not JSON"}.`,
    );
  }
}

/** Nothing where the owner has gone. The kernel closes its port however it died, so a stale file never counts. */
export async function callOwner(stateDir: string): Promise<{ owner: Owner; socket: Socket } | undefined> {
  const owner = readState<Owner>(stateDir, OWNER_FILE);
  if (!owner) return undefined;
  try {
    process.kill(owner.pid, 0);
    const socket = connect(owner.port, "127.0.0.1").on("error", () => {});
    await once(socket, "connect");
    return { owner, socket };
  } catch {
    return undefined;
  }
}
