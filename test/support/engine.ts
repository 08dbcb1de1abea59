import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { pino } from "pino";
import { vi } from "vitest";
import { startEngine } from "../../src/cli/engine.js";
import { connect, type Client, type Document, type LogsOptions, type RunRef } from "../../src/index.js";
import type { Config } from "../../src/spec/config.js";
import type { Pod } from "../../src/spec/kubernetes.js";
import { readConfig } from "../../src/spec/read.js";
import { chartKubeconfig } from "./chart.js";
import { BUSYBOX, sharedCluster } from "./cluster.js";
import { startNats } from "./nats.js";

const BIN = fileURLToPath(new URL("../../dist/bin/sortie.js", import.meta.url));

const PASSING = /"TIMEOUT".*will be tried again|storage is \(re\)initializing/;

export const LONG = process.env.SORTIE_TEST_LONG === "1";

/** Tries until it no longer throws. */
export function eventually<Value>(check: () => Value | Promise<Value>, timeout = 150_000): Promise<Value> {
  return vi.waitFor(check, { timeout, interval: 150 });
}

/** A Task with a generated name, unless `metadata` has one. */
export function taskOf(spec: object, metadata: { name?: string; [field: string]: unknown } = {}): Document {
  const naming = metadata.name ? {} : { generateName: "task-" };
  return { apiVersion: "sortie.dev/v1", kind: "Task", metadata: { ...naming, ...metadata }, spec };
}

/** The fields of a task, or of a container, that runs a shell script. */
export const shell = (script: string) => ({ image: BUSYBOX, command: ["sh", "-c", script] });

export interface EngineSetup {
  /** Without one, the backend is the local one. The shared cluster's own stands for the chart's service account. */
  kubeconfig?: string;
  config?: Config;
  /** Runs the built `sortie serve` as a child, which can be killed and measured. Otherwise it is in this process. */
  child?: boolean;
  /** Added to a child's environment. */
  env?: Record<string, string>;
}

interface Replica {
  pid: number;
  stop(): Promise<void>;
  kill(): Promise<void>;
}

export type TestEngine = Awaited<ReturnType<typeof startTestEngine>>;

/** An engine on a nats-server of its own, and a client of it. Any number can share a cluster. */
export async function startTestEngine(initial: EngineSetup = {}) {
  const directory = mkdtempSync(join(tmpdir(), "sortie-engine-"));
  const configFile = join(directory, "config.json");
  const nats = await startNats();
  /** What the engine has logged, across its restarts. */
  const log: LogLine[] = [];
  let setup = initial;

  const launch = async (): Promise<Replica> => {
    const { child, env } = setup;
    // Engines that share a cluster would take each other's custom resources.
    const config: Config = { kubectl: { enabled: false }, ...setup.config };
    const isAdmin = process.env.SORTIE_TEST_CLUSTER && setup.kubeconfig === sharedCluster().kubeconfig;
    const kubeconfig = isAdmin ? await chartKubeconfig(sharedCluster(), config) : setup.kubeconfig;
    writeFileSync(configFile, JSON.stringify(config));
    if (child) {
      const where = kubeconfig ? ["--kubeconfig", kubeconfig] : ["--backend", "local"];
      const args = ["serve", "--nats", nats.url, "--state-dir", directory, "--config", configFile, ...where];
      return startSortie(args, { until: "leading", env, log });
    }
    const engine = await startEngine({
      natsUrl: nats.url,
      backend: kubeconfig ? "kubernetes" : "local",
      kubeconfig,
      config: readConfig(JSON.stringify(config), configFile),
      configFile,
      stateDir: directory,
      logger: pino({ formatters: { level: (level) => ({ level }) } }, { write: (line) => log.push(JSON.parse(line)) }),
      alone: true,
    });
    await engine.leading;
    const kill = () => Promise.reject(new Error("Only a child can be killed"));
    return { pid: process.pid, stop: () => engine.stop(), kill };
  };

  let replica = await launch().catch(async (error) => {
    await nats.stop();
    rmSync(directory, { recursive: true });
    throw error;
  });
  const client = await connect({ natsUrl: nats.url });

  return {
    client,
    nats,
    log,
    /** Its warnings and errors, but for the retries that a slow machine or a new kind may cause. */
    complaints: () => log.filter((line) => line.level !== "info" && !PASSING.test(JSON.stringify(line))),
    /** Holds the configuration file, and goes with the engine. */
    directory,

    /** `kill -9`. Resolves once the process is gone. */
    kill: () => replica.kill(),

    /** On the same NATS, with these parts of the set-up replaced. Resolves once it leads. */
    restart: async (changes: EngineSetup = {}) => {
      await replica.stop();
      setup = { ...setup, ...changes };
      replica = await launch();
    },

    /** The most memory that the process has had resident. Linux only. */
    peakBytes: () => Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${replica.pid}/status`, "utf8"))![1]) * 1024,

    stop: async () => {
      await client.close();
      await replica.stop();
      await nats.stop();
      rmSync(directory, { recursive: true, force: true });
    },
  };
}

export interface LogLine {
  level: string;
  msg: string;
  [field: string]: unknown;
}

/** The built command line as a child process. Resolves once it has logged the message `until`. */
export async function startSortie(
  args: string[],
  { until, env, log = [] }: { until: string; env?: Record<string, string>; log?: LogLine[] },
): Promise<Replica> {
  // Nothing of the developer's may lead a test to their engine, their cluster or their bucket.
  const ordinary = Object.entries(process.env).filter(([name]) => !/^(SORTIE_|KUBE|AWS_)/.test(name));
  const child = spawn(process.execPath, [BIN, ...args], {
    env: { ...Object.fromEntries(ordinary), ...env },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const exited = once(child, "exit");
  await new Promise<void>((ready, fail) => {
    createInterface({ input: child.stderr })
      .on("line", (line) => {
        log.push(line.startsWith("{") ? JSON.parse(line) : { level: "error", msg: line });
        if (log.at(-1)!.msg === until) ready();
      })
      .on("close", () => fail(new Error(`sortie ${args[0]} ended early: ${JSON.stringify(log.slice(-10))}`)));
  });
  const end = async (signal: NodeJS.Signals) => {
    child.kill(signal);
    await exited;
  };
  return { pid: child.pid!, stop: () => end("SIGTERM"), kill: () => end("SIGKILL") };
}

/** One test's view of an engine and of the suite's cluster: a namespace of its own. */
export class Workspace {
  readonly api = sharedCluster().api;
  /** Of the namespace's core resources, as in `${path}/secrets`. */
  readonly path: string;

  constructor(
    readonly client: Client,
    readonly namespace: string,
  ) {
    this.path = `/api/v1/namespaces/${namespace}`;
  }

  static async on({ client }: { client: Client }) {
    return new Workspace(client, await sharedCluster().namespace());
  }

  submit(spec: object, metadata?: Parameters<typeof taskOf>[1]) {
    return this.client.submit(taskOf(spec, metadata), { namespace: this.namespace });
  }

  async run(spec: object, metadata?: Parameters<typeof taskOf>[1]) {
    return this.client.wait(await this.submit(spec, metadata));
  }

  logs(run: RunRef, options?: LogsOptions) {
    return text(this.client.logs(run, options));
  }

  async pods(): Promise<Pod[]> {
    return (await this.api.get(`${this.path}/pods`)).items;
  }

  /** The summary, once the run has let go of its pods. */
  settled(run: RunRef) {
    return eventually(async () => {
      const summary = await this.client.get(run);
      if (!summary.settled) throw new Error(`Not settled: ${JSON.stringify(summary)}`);
      return summary;
    });
  }

  /** The summary, once the machine is in that state. */
  reaches(run: RunRef, state: string) {
    return eventually(async () => {
      const summary = await this.client.get(run);
      if (!summary.state.startsWith(state)) throw new Error(`Not ${state}: ${JSON.stringify(summary)}`);
      return summary;
    });
  }

  untilNoPods(timeout?: number) {
    return eventually(async () => {
      const { items } = await this.api.get(`${this.path}/pods?limit=1`);
      if (items.length > 0) throw new Error(`A pod is left: ${JSON.stringify(items[0].metadata)}`);
    }, timeout);
  }

  /** Resolves once the API server enforces it. */
  async quota(hard: Record<string, string>) {
    await this.api.post(`${this.path}/resourcequotas`, { metadata: { name: "quota" }, spec: { hard } });
    await eventually(async () => {
      if (!(await this.api.get(`${this.path}/resourcequotas/quota`)).status?.used) throw new Error("No usage yet");
    });
  }
}
