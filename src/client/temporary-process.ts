import type { ChildProcess } from "node:child_process";
import { join } from "node:path";
import { SortieError } from "./errors.js";

/** What a temporary engine tells the client that started it. `done` also means that another process came first. */
export type StartMessage = { notice: string } | { error: string } | { done: true };

type OnNotice = (line: string) => void;
type Start = (onNotice?: OnNotice) => Promise<ChildProcess>;

/** By state directory. */
const forkedAhead = new Map<string, Start>();

/** The process touches nothing until it is started, and ends with ours if it never is. */
export async function forkAhead(stateDir: string): Promise<void> {
  forkedAhead.set(stateDir, await forkEngine(stateDir));
}

/** The engine counts the open channel as a client. */
export async function startTemporary(stateDir: string, onNotice?: OnNotice): Promise<ChildProcess> {
  const ahead = forkedAhead.get(stateDir);
  forkedAhead.delete(stateDir);
  return (ahead ?? (await forkEngine(stateDir)))(onNotice);
}

/** It has its own session, so that no terminal's Ctrl-C reaches it. */
async function forkEngine(stateDir: string): Promise<Start> {
  const { fork } = await import("node:child_process");
  const child = fork(new URL("../bin/temporary.js", import.meta.url), [stateDir], {
    detached: true,
    execArgv: [],
    stdio: ["ignore", "ignore", "ignore", "ipc"],
  });
  child.unref();
  const failure = new Promise<string>((failed) => {
    child.on("error", (error) => failed(`A temporary engine did not start: ${error.message}`));
    child.on("disconnect", () => failed(`A temporary engine ended early. See ${join(stateDir, "temporary.log")}.`));
  });

  return (onNotice) =>
    new Promise((resolve, reject) => {
      const fail = (why: string): void => reject(new SortieError("Unavailable", why));
      void failure.then(fail);
      child.on("message", (message: StartMessage) => {
        if ("notice" in message) onNotice?.(message.notice);
        else if ("error" in message) fail(message.error);
        else resolve(child);
      });
      if (child.connected) child.send("start");
    });
}
