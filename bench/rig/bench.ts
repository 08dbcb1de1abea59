import { spawn, type ChildProcess, type SpawnOptions } from "node:child_process";
import { once, setMaxListeners } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import type { Figure } from "./report.js";

export interface Settings {
  repeat: number;
  scale: number;
  profile?: string;
}

/** The default export of each file in rows/. */
export type Row = (bench: Bench) => Promise<Figure[]>;

export interface Child {
  process: ChildProcess;
  stop(signal?: NodeJS.Signals): Promise<void>;
}

const SAMPLE_LIMIT_MS = 10 * 60_000;

/** One row's sizes, rounds, files and processes. Nothing outlives it. */
export class Bench {
  private readonly root = mkdtempSync(join(tmpdir(), "sortie-bench-"));
  private readonly undoing: (() => unknown)[] = [];
  private readonly children = new Set<ChildProcess>();
  private readonly ended = new AbortController();

  constructor(readonly settings: Settings) {
    setMaxListeners(0, this.signal);
    process.on("exit", this.abandon);
  }

  /** Aborted when the row ends or fails. */
  get signal(): AbortSignal {
    return this.ended.signal;
  }

  size(full: number): number {
    return Math.max(2, Math.round(full * this.settings.scale));
  }

  directory(): string {
    return mkdtempSync(join(this.root, "d"));
  }

  /** Runs at the end of the row, latest first. */
  defer(undo: () => unknown): void {
    this.undoing.unshift(undo);
  }

  fail = (error: unknown): void => this.ended.abort(error);

  /** Starts a Node process that must last until it is stopped. */
  start(args: string[], options: SpawnOptions): Child {
    const child = spawn(process.execPath, args, options);
    const exited = once(child, "exit").then(([code, signal]) => {
      if (this.children.delete(child)) this.fail(new Error(`node ${args.join(" ")} ended with ${signal ?? code}`));
    });
    const stop = async (signal?: NodeJS.Signals) => {
      if (this.children.delete(child)) child.kill(signal);
      await exited;
    };
    this.children.add(child);
    this.defer(stop);
    return { process: child, stop };
  }

  /** Gives up on work that hangs, or once a process that it needs has gone. */
  guard<Result>(work: Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      const giveUp = () => reject(this.signal.reason);
      const timer = setTimeout(() => this.fail(new Error("A sample took over ten minutes")), SAMPLE_LIMIT_MS);
      if (this.signal.aborted) giveUp();
      this.signal.addEventListener("abort", giveUp);
      void work.then(resolve, reject).finally(() => {
        clearTimeout(timer);
        this.signal.removeEventListener("abort", giveUp);
      });
    });
  }

  /** Asking takes time from what is measured, so a long wait asks less often, and ends up to 0.5% late. */
  async until(isDone: () => Promise<boolean>, pauseMs = 10): Promise<void> {
    const start = performance.now();
    while (!(await isDone()))
      await delay(Math.max(pauseMs, (performance.now() - start) / 200), undefined, { signal: this.signal });
  }

  /**
   * Gives the samples of each side, `each` for every repetition. The sides take turns, and each round starts with the
   * next one, so that drift and order favour none. Rounds that warm up come first, and are thrown away.
   */
  async interleave<Side extends string, Sample>(
    sides: Record<Side, () => Promise<Sample>>,
    { each = 1, warmUp = each }: { each?: number; warmUp?: number } = {},
  ): Promise<Record<Side, Sample[]>> {
    const names = Object.keys(sides) as Side[];
    const samples = Object.fromEntries(names.map((name) => [name, [] as Sample[]])) as Record<Side, Sample[]>;
    for (let round = 0; round < warmUp + each * this.settings.repeat; round++) {
      for (const turn of names.keys()) {
        const name = names[(round + turn) % names.length]!;
        const sample = await this.guard(sides[name]());
        if (round >= warmUp) samples[name].push(sample);
      }
    }
    return samples;
  }

  async close(): Promise<void> {
    this.ended.abort();
    for (const undo of this.undoing) await undo();
    process.off("exit", this.abandon);
    this.abandon();
  }

  private abandon = (): void => {
    for (const child of this.children) child.kill("SIGKILL");
    rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
  };
}

export async function milliseconds(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export const perSecond = (count: number, ms: number): number => (count * 1000) / ms;

/** Calls `work` that many times, with as many calls at once as the engine makes to an API server. */
export async function many(count: number, work: () => Promise<unknown>): Promise<void> {
  let left = count;
  const worker = async () => {
    while (left-- > 0) await work();
  };
  await Promise.all(Array.from({ length: 32 }, worker));
}
