import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { createWriteStream } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as delay } from "node:timers/promises";

/** A program that can be killed, frozen and started again. It dies with this process, however that ends. */
export class Part {
  /** How often it has ended without being told to. */
  deaths = 0;
  child!: ChildProcess;
  private exited!: Promise<unknown>;
  private isEnding = false;

  constructor(
    readonly name: string,
    private readonly command: string[],
    private readonly logFile: string,
    private readonly onLine: (line: string) => void = () => {},
  ) {
    this.start();
  }

  start() {
    this.isEnding = false;
    this.child = spawn("setpriv", ["--pdeathsig", "KILL", ...this.command], {
      env: { PATH: process.env.PATH },
      stdio: ["ignore", "ignore", "pipe", "ipc"],
    });
    this.child.stderr!.pipe(createWriteStream(this.logFile, { flags: "a" }));
    createInterface({ input: this.child.stderr! }).on("line", this.onLine);
    this.exited = once(this.child, "exit").then(() => this.isEnding || this.deaths++);
  }

  async end(signal: "SIGKILL" | "SIGTERM") {
    this.isEnding = true;
    this.child.kill(signal);
    await this.exited;
  }

  async freeze(ms: number) {
    this.child.kill("SIGSTOP");
    await delay(ms);
    this.child.kill("SIGCONT");
  }
}

/** Tries until it no longer throws, and throws its last error when the time is up. */
export async function persist<Result>(call: () => Promise<Result> | Result, withinMs = 180_000): Promise<Result> {
  for (const givenUpAt = Date.now() + withinMs; ; await delay(250)) {
    try {
      return await call();
    } catch (error) {
      if (Date.now() > givenUpAt) throw error;
    }
  }
}
