import { execFileSync } from "node:child_process";
import { closeSync, constants, fstatSync, mkdirSync, openSync, readSync, rmSync, writeFileSync } from "node:fs";
import { Socket } from "node:net";

const PIPES = "pipes";
const PIPES_AT_A_TIME = 32;
/** More than any pipe holds, so only a process that escaped us and keeps writing reaches it. */
const LAST_READS = 32;

export interface Capture {
  /** For the container's standard output and error. The caller closes it. */
  descriptor: number;
  /** Copies what is still in the pipe. */
  finish(): void;
}

/**
 * Copies containers' output to their logs through named pipes. Many scripts write to /dev/stderr: on Linux that would
 * truncate a file given as the descriptor, and fails on the sockets that Node gives for "pipe".
 */
export class Pipes {
  readonly #free: string[] = [];
  readonly #buffer = Buffer.allocUnsafe(64 * 1024);
  #made = 0;

  capture(logPath: string, mostBytes?: number): Capture {
    const pipe = this.#take();
    const reading = openSync(pipe, constants.O_RDONLY | constants.O_NONBLOCK);
    const socket = new Socket({ fd: reading, readable: true, writable: false });
    let log: number | undefined;
    const keep = (chunk: Buffer): void => {
      try {
        log ??= openSync(logPath, "a", 0o600);
        if (mostBytes !== undefined && fstatSync(log).size >= mostBytes) {
          // A new file, so that whoever follows the old one can read it to its end.
          rmSync(logPath, { force: true });
          const full = log;
          log = openSync(logPath, "a", 0o600);
          closeSync(full);
        }
        writeFileSync(log, chunk);
      } catch {
        // A full disk costs the log, not the task.
      }
    };
    socket.on("data", keep).on("error", () => {});

    const drain = (): boolean => {
      try {
        for (let reads = 0; reads < LAST_READS; reads++) {
          const size = readSync(reading, this.#buffer);
          if (size === 0) return true;
          keep(this.#buffer.subarray(0, size));
        }
      } catch {
        // Empty, but something still holds it open.
      }
      return false;
    };

    return {
      descriptor: openSync(pipe, constants.O_WRONLY),
      finish: () => {
        // A pipe that still has a writer is not used again, or its words would land in another task's log.
        if (socket.destroyed || drain()) this.#free.push(pipe);
        else rmSync(pipe, { force: true });
        socket.destroy();
        if (log !== undefined) closeSync(log);
      },
    };
  }

  close(): void {
    rmSync(PIPES, { recursive: true, force: true });
  }

  #take(): string {
    if (this.#free.length === 0) {
      if (this.#made === 0) this.close();
      mkdirSync(PIPES, { recursive: true });
      const names = Array.from({ length: PIPES_AT_A_TIME }, () => `${PIPES}/${this.#made++}`);
      execFileSync("mkfifo", names, { env: { PATH: `${process.env.PATH}:/usr/bin:/bin` } });
      this.#free.push(...names);
    }
    return this.#free.pop()!;
  }
}

/** As a kubelet cuts them: the last 4 KiB of the file, or else, if asked for, the last 80 lines or 2 KiB of the log. */
export function terminationMessage(file: string | undefined, log: string | undefined): string | undefined {
  const message = file && readEnd(file, 4096);
  if (message || !log) return message || undefined;
  const lines = readEnd(log, 2048).split(/(?<=\n)/);
  return lines.slice(-80).join("") || undefined;
}

function readEnd(path: string, bytes: number): string {
  let file: number | undefined;
  try {
    file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const buffer = Buffer.allocUnsafe(bytes);
    return buffer.toString("utf8", 0, readSync(file, buffer, 0, bytes, Math.max(0, fstatSync(file).size - bytes)));
  } catch {
    return "";
  } finally {
    if (file !== undefined) closeSync(file);
  }
}
