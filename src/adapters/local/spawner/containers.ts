import { spawn } from "node:child_process";
import { closeSync, statSync } from "node:fs";
import { constants } from "node:os";
import { appendFact, logPath, runId, type Ending, type RunFact, type RunRef } from "../facts.js";
import type { Stop } from "../lifecycle.js";
import { Pipes, terminationMessage, type Capture } from "./output.js";
import { birthOf, isTaken, pidsAfter } from "./processes.js";
import type { Launch } from "./protocol.js";
import { killTrees, MARKER_VARIABLE, signal, terminateTrees, type Tree } from "./tree.js";

const HERE = ".";
const LONGEST_TIMER_MS = 2 ** 31 - 1;
/** Too short for the kernel to go through all its pids and come round again. */
const BRIEF_MS = 1000;

interface Running extends Tree {
  ref: RunRef;
  launch: Launch;
  leader: number;
  spawnedAt: number;
  output: Capture;
  stop?: Stop;
  killTimer?: NodeJS.Timeout;
  exit?: { at: number; exitCode: number };
}

/** Starts, stops and reaps containers. Each fact is on disk before it is reported. */
export class Containers {
  environment: Record<string, string | undefined> = {};
  readonly #running = new Map<string, Running>();
  /** The pids of main processes that we have not reaped, which therefore cannot be anyone else's. */
  readonly #leaders = new Set<number>();
  readonly #pipes = new Pipes();
  /** Both are served in batches, because each batch costs a look at the machine's processes. */
  readonly #toTerminate: Running[] = [];
  readonly #exited: Running[] = [];

  constructor(private readonly report: (fact: RunFact) => void) {}

  get size(): number {
    return this.#running.size;
  }

  ids(): string[] {
    return [...this.#running.keys()];
  }

  start(ref: RunRef, launch: Launch): void {
    const id = runId(ref);
    const [program, ...args] = launch.argv;
    const at = Date.now();
    const spawnedAt = performance.now();
    let output: Capture | undefined;
    try {
      appendFact(HERE, ref.uid, { type: "starting", ...ref });
      output = this.#pipes.capture(logPath(HERE, ref.uid, ref.container), launch.logBytes);
    } catch (error) {
      return this.#record({ type: "ended", ...ref, ending: machineFailure(error as Error) });
    }

    const fail = (error: Error): void => {
      output.finish();
      this.#record({ type: "ended", ...ref, ending: startFailure(error, launch) });
    };
    try {
      const child = spawn(program!, args, {
        cwd: launch.cwd,
        env: { ...this.environment, PWD: launch.cwd, ...launch.env, [MARKER_VARIABLE]: id },
        detached: true,
        stdio: ["ignore", output.descriptor, output.descriptor],
      });
      const { pid } = child;
      if (pid === undefined) return void child.once("error", fail);

      const process = { pid, birth: birthOf(pid) };
      const running: Running = { id, ref, launch, leader: pid, known: [], spawnedAt, output };
      this.#running.set(id, running);
      this.#leaders.add(pid);
      child.once("exit", (code, name) => this.#onExit(running, name ? 128 + constants.signals[name] : code!));
      this.#record({ type: "started", ...ref, at, process });
    } catch (error) {
      fail(error as Error);
    } finally {
      closeSync(output.descriptor);
    }
  }

  stop(ref: RunRef, stop: Stop): void {
    const running = this.#running.get(runId(ref));
    if (!running || running.exit || (running.stop && running.stop.killAt <= stop.killAt)) return;
    if (!running.stop && this.#toTerminate.push(running) === 1) setImmediate(() => this.#terminate());
    running.stop = { ...(running.stop ?? stop), killAt: stop.killAt };
    clearTimeout(running.killTimer);
    const graceMs = Math.min(Math.max(0, stop.killAt - Date.now()), LONGEST_TIMER_MS);
    running.killTimer = setTimeout(() => signal(-running.leader, "SIGKILL"), graceMs);
  }

  stopAll(stop: Stop): void {
    for (const { ref } of this.#running.values()) this.stop(ref, stop);
  }

  close(): void {
    this.#pipes.close();
  }

  #terminate(): void {
    terminateTrees(this.#toTerminate.splice(0).filter(({ exit }) => !exit));
  }

  #onExit(running: Running, exitCode: number): void {
    if (!isTaken(running.leader)) signal(-running.leader, "SIGKILL");
    clearTimeout(running.killTimer);
    this.#leaders.delete(running.leader);
    running.exit = { at: Math.max(Date.now(), running.stop?.since ?? 0), exitCode };
    if (this.#exited.push(running) === 1) setImmediate(() => this.#reap());
  }

  #reap(): void {
    const exited = this.#exited.splice(0);
    const oldest = exited.reduce((a, b) => (a.spawnedAt <= b.spawnedAt ? a : b));
    const brief = performance.now() - oldest.spawnedAt < BRIEF_MS;
    const trees = exited.map(({ id, known, leader }) => ({ id, known, leader: isTaken(leader) ? undefined : leader }));
    killTrees(trees, () => pidsAfter(brief ? oldest.leader : undefined)?.filter((pid) => !this.#leaders.has(pid)));

    for (const { id, ref, launch, output, exit, stop } of exited) {
      output.finish();
      const log = launch.logsOnError && exit!.exitCode !== 0 ? logPath(HERE, ref.uid, ref.container) : undefined;
      const ending = { ...exit!, message: terminationMessage(launch.messageFile, log), cause: stop?.cause };
      this.#running.delete(id);
      this.#record({ type: "ended", ...ref, ending });
    }
  }

  #record(fact: RunFact): void {
    try {
      appendFact(HERE, fact.uid, fact);
    } catch {
      // The engine still hears of it. Should that die too, the next one finds the container lost.
    }
    this.report(fact);
  }
}

function startFailure(error: NodeJS.ErrnoException, { argv: [program], cwd }: Launch): Ending {
  if (["EAGAIN", "EMFILE", "ENFILE", "ENOMEM"].includes(error.code ?? "")) return machineFailure(error);
  const name = JSON.stringify(program);
  let message = `Cannot run ${name}: ${error.message}`;
  if (!isDirectory(cwd)) {
    message = `The working directory ${JSON.stringify(cwd)} is not a directory on this machine. Create it, or change workingDir.`;
  } else if (error.code === "ENOENT") {
    message = `${name} was not found. The local backend ignores images, so the program must be on this machine's PATH.`;
  } else if (error.code === "EACCES") {
    message = `${name} is not executable. Make it so with chmod +x, or name its interpreter first.`;
  } else if (error.code === "E2BIG") {
    message = "The arguments and environment together are too large for a process. Pass large values in `inputs`.";
  }
  return { at: Date.now(), exitCode: 128, reason: "StartError", message };
}

/** It has a cause, so that the task is not blamed. */
function machineFailure(error: Error): Ending {
  const cause = { reason: "OutOfResources", message: `This machine could not start the process: ${error.message}` };
  return { at: Date.now(), exitCode: 128, reason: "StartError", message: cause.message, cause };
}

function isDirectory(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}
