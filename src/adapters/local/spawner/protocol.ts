import type { Socket } from "node:net";
import type { RunFact, RunRef } from "../facts.js";
import type { Stop } from "../lifecycle.js";

/** In the backend's directory, whose mode keeps other users out. */
export const SOCKET_FILE = "spawner.sock";

export interface Launch {
  argv: string[];
  /** Laid over the inherited environment. */
  env: Record<string, string>;
  cwd: string;
  /** Where the container may write its termination message. */
  messageFile?: string;
  logsOnError: boolean;
  /** Past this size its log starts afresh. */
  logBytes?: number;
}

export type Request =
  | { type: "configure"; env: Record<string, string | undefined>; orphanGraceMs: number }
  | { type: "start"; ref: RunRef; launch: Launch }
  | ({ type: "stop"; ref: RunRef } & Stop)
  | { type: "shutDown" };

/** A connection starts with `welcome`, which has the ids of the runs that have not ended, or with `busy`. */
export type Report = { type: "welcome"; running: string[] } | { type: "busy" } | RunFact;

/** One line of JSON. Those of one tick leave in one write. */
export function send(socket: Socket, message: Request | Report): void {
  if (!socket.writable) return;
  socket.cork();
  socket.write(`${JSON.stringify(message)}\n`);
  process.nextTick(() => socket.uncork());
}

/** A line that the sender did not live to finish is dropped. Errors show as the socket's `close`. */
export function receive<Message>(socket: Socket, onMessage: (message: Message) => void): void {
  let partial = "";
  socket.setEncoding("utf8");
  socket.on("error", () => {});
  socket.on("data", (chunk: string) => {
    const lines = chunk.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop()!;
    for (const line of lines) onMessage(JSON.parse(line) as Message);
  });
}
