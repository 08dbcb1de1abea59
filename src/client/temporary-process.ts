import type { ChildProcess } from "node:child_process";
import { join } from "node:path";
import { SortieError } from "./errors.js";

/** What a temporary engine tells the client that started it. `done` also means that another process came first. */
export type StartMessage = { notice: string } | { error: string } | { done: true };

type OnNotice = (line: string) => void;

interface Forked {
  child: ChildProcess;
  start(onNotice?: OnNotice): Promise<ChildProcess>;
}

/** By state directory. */
const forkedAhead = new Map<string, Forked>();

/** The process touches nothing until it is started, and ends with ours if it never is. */
export async function forkAhead(stateDir: string): Promise<void> {
  forkedAhead.set(stateDir, await forkEngine(stateDir));
}

/** The engine counts the open channel as a client. */
export async function startTemporary(stateDir: string, onNotice?: OnNotice): Promise<ChildProcess> {
  return (takeAhead(stateDir) ?? (await forkEngine(stateDir))).start(onNotice);
}

/** For when another engine has come first. */
export function dismissAhead(stateDir: string): void {
  const child = takeAhead(stateDir)?.child;
  if (child?.connected) child.disconnect();
}

function takeAhead(stateDir: string): Forked | undefined {
  const forked = forkedAhead.get(stateDir);
  forkedAhead.delete(stateDir);
  return forked;
}

/** It has its own session, so that no terminal's Ctrl-C reaches it. */
async function forkEngine(stateDir: string): Promise<Forked> {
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

  const start: Forked["start"] = (onNotice) =>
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
  return { child, start };
}
