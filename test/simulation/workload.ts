import type { Pod } from "../../src/spec/kubernetes.js";
import { envOf, type Fate } from "../support/fates.js";
import type { World } from "../support/world.js";
import type { Random } from "../support/world/random.js";

export const POOL_SIZE = 3;
export const CONFIG = { pools: { gpus: { size: POOL_SIZE } }, sweepInterval: "10s" };

export interface Work {
  kind: "Task" | "Workflow" | "Schedule" | "Pipeline";
  spec: object;
  /** What it gives, unless it is aborted or doomed. */
  outputs?: object;
  /** Nodes that wait for an approval. */
  gates?: string[];
  /** It fails, and a recovery of it succeeds. */
  isDoomed?: boolean;
}

const PATIENT = { retries: 50, systemRetries: 50, backoff: { initial: "100ms", max: "300ms" } };

/** A task whose output is `v`. */
function echo(v: unknown, random: Random, env: object = {}, fields: object = {}) {
  const tokens = random.chance(0.5) ? random.between(1, POOL_SIZE) : 0;
  return {
    image: "local/busybox:1",
    env: { V: String(v), TOKENS: String(tokens), ...env },
    ...PATIENT,
    ...(tokens > 0 && { pool: { name: "gpus", tokens, priority: random.between(0, 1) } }),
    ...(random.chance(0.15) && { timeout: "1s" }),
    ...fields,
  };
}

export const definitionOf = (random: Random) => ({
  apiVersion: "sortie.dev/v1",
  kind: "Definition",
  metadata: { name: "echo" },
  spec: { inputs: { v: 0 }, task: echo("${{ inputs.v }}", random) },
});

/** The same in every run of a seed, so that they share a key. */
const CACHED = {
  image: "local/busybox:1",
  env: { V: "7", TOKENS: "0", SERIAL: "yes" },
  cache: { version: "1", serialize: true },
  ...PATIENT,
};

function arrayOf(v: number, random: Random) {
  const size = random.between(0, 3);
  const task = echo(`\${{ index + ${v} }}`, random, {}, { array: { size, parallelism: 2 } });
  return { task, outputs: size === 0 ? {} : { v: Array.from({ length: size }, (_, index) => index + v) } };
}

const NODES: Record<string, (v: number, random: Random) => [node: object, outputs: object | undefined]> = {
  task: (v, random) => [{ task: echo(v, random) }, { v }],
  cached: () => [{ task: CACHED }, { v: 7 }],
  array: (v, random) => (({ task, outputs }) => [{ task }, outputs] as [object, object])(arrayOf(v, random)),
  sleep: () => [{ gate: { sleep: "700ms" } }, undefined],
  approve: () => [{ gate: { approve: "Go on?" } }, undefined],
  child: (v) => [{ ref: "echo", childRun: true, inputs: { v } }, { v }],
  nested: (v, random) => [
    { workflow: { nodes: { inner: { task: echo(v, random) } }, outputs: { v: "${{ nodes.inner.outputs.v }}" } } },
    { v },
  ],
};

function workflowOf(v: number, random: Random, isDoomed = false): Work {
  const nodes: Record<string, object> = {};
  const [wanted, outputs, gates]: [Record<string, string>, Record<string, object>, string[]] = [{}, {}, []];
  for (let position = 0, count = random.between(1, 3); position < count; position++) {
    const [name, type] = [`n${position}`, random.pick(Object.keys(NODES))];
    const [node, result] = NODES[type]!(v + position, random);
    nodes[name] = { ...node, after: position > 0 && random.chance(0.6) ? [`n${position - 1}`] : [] };
    if (result && "v" in result)
      [wanted[name], outputs[name]] = [`\${{ nodes.${name}.outputs.v }}`, result.v as object];
    if (type === "approve") gates.push(name);
  }
  if (isDoomed) nodes.doomed = { task: echo(v, random, { DOOMED: "yes" }, { permanentExitCodes: [9] }) };
  const last = random.chance(0.2) ? { last: { task: echo(v, random) } } : undefined;
  return { kind: "Workflow", spec: { nodes, finally: last, outputs: wanted }, outputs, gates, isDoomed };
}

const WORK: ((v: number, random: Random) => Work)[] = [
  (v, random) => ({ kind: "Task", spec: echo(v, random), outputs: { v } }),
  () => ({ kind: "Task", spec: CACHED, outputs: { v: 7 } }),
  (v, random) => (({ task, outputs }) => ({ kind: "Task" as const, spec: task, outputs }))(arrayOf(v, random)),
  workflowOf,
  workflowOf,
  (_, random) => ({ kind: "Pipeline", spec: { image: "local/busybox:1", replicas: random.between(0, 2) } }),
  (v, random) => workflowOf(v, random, true),
  (v, random) => ({
    kind: "Schedule",
    spec: { cron: "*/4 * * * * *", overlap: random.pick(["Skip", "Queue", "Replace", "Allow"]), task: echo(v, random) },
  }),
];

export const workOf = (random: Random): Work => random.pick(WORK)(random.between(10, 99), random);

export function fateOf(pod: Pod, world: World): Fate {
  const { random } = world;
  if (envOf(pod, "DOOMED") === "yes") return { type: "fail", exitCode: 9 };
  const type = random.chance(0.8) ? "succeed" : random.pick(["fail", "oom", "preempt", "reject"] as const);
  const end = { type, ...(type === "succeed" && { message: `{"v": ${envOf(pod, "V")}}` }) } as Fate;
  return type === "reject" || random.chance(0.3) ? end : world.runsFor(random.between(0, 1500), end);
}
