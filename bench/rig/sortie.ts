import { execFile } from "node:child_process";
import { EventEmitter } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { connect, type NatsConnection } from "@nats-io/transport-node";
import type { Summary } from "../../src/spec/summary.js";
import { many, milliseconds, type Bench, type Child } from "./bench.js";

export const SORTIE = fileURLToPath(new URL("../../dist/bin/sortie.js", import.meta.url));

/** The user's own settings would change what is measured, or point a command at their engine. */
export const ENVIRONMENT = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !name.startsWith("SORTIE_")),
);

const ASKING_PAUSE_MS = 25;

export const TRUE = { image: "local/busybox:1", command: ["true"] };

export function documentOf(metadata: object, spec: object): string {
  return JSON.stringify({ apiVersion: "sortie.dev/v1", kind: "nodes" in spec ? "Workflow" : "Task", metadata, spec });
}

/** Runs Node to its end, and gives what it printed. */
export async function node(...args: string[]): Promise<string> {
  return (await promisify(execFile)(process.execPath, args, { env: ENVIRONMENT, maxBuffer: Infinity })).stdout;
}

export interface SortieOptions {
  flags?: string[];
  nodeFlags?: string[];
  /** Default: the bundled command. */
  program?: string;
  config?: object;
  namespace?: string;
  /** Added to the engine's environment, and so to that of local tasks. */
  env?: Record<string, string>;
}

/** The built `sortie up` on a new state directory. Its warnings are passed on. */
export async function startSortie(bench: Bench, options: SortieOptions = {}): Promise<Sortie> {
  const { flags = [], nodeFlags = [], program = SORTIE, config, namespace = "default" } = options;
  const stateDir = bench.directory();
  const args = [...nodeFlags, program, "up", "--state-dir", stateDir, ...flags];
  if (config) {
    const file = join(bench.directory(), "config.json");
    writeFileSync(file, JSON.stringify(config));
    args.push("--config", file);
  }
  const child = bench.start(args, {
    env: { ...ENVIRONMENT, ...options.env },
    stdio: ["ignore", "ignore", "pipe", "ipc"],
  });
  createInterface({ input: child.process.stderr! }).on("line", (line) => {
    if (!line.includes('"level":"info"') && !line.includes("The local backend")) console.error(`  engine: ${line}`);
  });

  const file = join(stateDir, "connection.json");
  await bench.guard(bench.until(async () => existsSync(file)));
  const { host, username } = new URL(JSON.parse(readFileSync(file, "utf8")).natsUrl);
  const nats = await connect({ servers: host, token: username });
  bench.defer(() => nats.close());
  const sortie = new Sortie(bench, child, nats, stateDir, namespace);
  await nats.flush();
  return sortie;
}

/** An engine, as a plain NATS client sees it. */
export class Sortie {
  private readonly events = new EventEmitter();
  private runs = 0;

  constructor(
    private readonly bench: Bench,
    readonly child: Child,
    readonly nats: NatsConnection,
    readonly stateDir: string,
    readonly namespace: string,
  ) {
    nats.subscribe(`sortie.events.${namespace}.*`, {
      callback: (_, message) => {
        const { type, data } = message.json<{ type: string; data: { name: string } }>();
        if (type.endsWith(".rejected")) bench.fail(new Error(`Rejected: ${JSON.stringify(data)}`));
        this.events.emit(`${type} ${data.name}`, data);
      },
    });
  }

  submit(spec: object): { name: string; accepted: Promise<unknown>; finished: Promise<Summary> } {
    const name = `run-${++this.runs}`;
    this.nats.publish(`sortie.submit.${this.namespace}`, documentOf({ name }, spec));
    return { name, accepted: this.event("run.accepted", name), finished: this.event("run.finished", name) };
  }

  /** The data of the run's next event of that type. */
  event(type: string, name: string): Promise<Summary> {
    return new Promise((resolve) => this.events.once(`dev.sortie.${type} ${name}`, resolve));
  }

  /** Resolves with the result, which must be a success. */
  async run(spec: object): Promise<Summary> {
    return succeeded(await this.submit(spec).finished);
  }

  /** Submits them all at once, and gives the time to the last result. It resolves only once they have settled. */
  async timeRuns(count: number, spec: object): Promise<number> {
    const results: Summary[] = [];
    const ms = await milliseconds(() =>
      Promise.all(Array.from({ length: count }, async () => results.push(await this.run(spec)))),
    );
    await many(count, () => this.settled(results.pop()!.name));
    return ms;
  }

  abort(name: string): void {
    this.nats.publish(`sortie.control.${this.namespace}.${name}`, JSON.stringify({ type: "abort" }));
  }

  async get(name: string): Promise<Summary> {
    return (await this.nats.request(`sortie.get.${this.namespace}.${name}`, "", { timeout: 120_000 })).json();
  }

  /** It does not wait for one answer before it asks again, since a question to a dying leader gets none. */
  async untilSucceeded(name: string, count: number): Promise<void> {
    let isDone = false;
    const note = ({ counts }: Summary) => (isDone ||= counts?.succeeded >= count);
    await this.bench.until(async () => {
      this.get(name).then(note, () => {});
      return isDone;
    }, ASKING_PAUSE_MS);
  }

  /** Its pods are gone, and the engine has nothing more to do for it. */
  settled(name: string): Promise<void> {
    return this.bench.until(async () => (await this.get(name)).settled);
  }

  command(...args: string[]): Promise<string> {
    return node(SORTIE, ...args, "--state-dir", this.stateDir, "-n", this.namespace);
  }

  get inspectorUrl(): string {
    return JSON.parse(readFileSync(join(this.stateDir, "connection.json"), "utf8")).inspectorUrl;
  }

  async kill(): Promise<void> {
    await this.nats.close();
    await this.child.stop("SIGKILL");
  }
}

export function succeeded(summary: Summary): Summary {
  const { name, phase, counts, failure } = summary;
  if (phase === "Succeeded" && counts.succeeded === counts.total) return summary;
  throw new Error(`${name} is ${phase}: ${JSON.stringify({ counts, failure })}`);
}
