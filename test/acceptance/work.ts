import { BUSYBOX } from "../support/cluster.js";

export const POOL = { name: "shared", size: 200 };
export const OOM_SHARDS = 35;
export const RETRIES = 1;
export const SYSTEM_RETRIES = 12;
export const MEMORY = { tooLittle: "1Gi", enough: "4Gi" };
/** Each admits six of a team's pods. */
export const QUOTAS = { vision: { pods: "6" }, speech: { "limits.memory": "6Gi" } };
/** A little over the quota: a shard that waits for room holds a token that no pod shows. */
export const TEAM_PARALLELISM = 8;
export const TEAM_SHARDS = 16;

export const itemAt = (index: number) => 3 * index + 1;
export const scoreOf = (item: number) => item * item;

/** `ROLE` tells the stand-in kubelet what the container would do. */
const task = (ROLE: string, env: object = {}) => ({
  image: BUSYBOX,
  env: { ROLE, POOL: POOL.name, TOKENS: "1", ...env },
  pool: POOL.name,
  retries: RETRIES,
  systemRetries: SYSTEM_RETRIES,
  // By default, the unluckiest of 5,000 shards alone would wait for minutes.
  backoff: { initial: "100ms", max: "1s" },
  resources: { limits: { memory: MEMORY.tooLittle } },
});

const shard = (role: string, array: object) => ({ ...task(role, { ITEM: "${{ item }}" }), array, largeOutputs: false });

export const schedule = (shards: number) => ({
  apiVersion: "sortie.dev/v1" as const,
  kind: "Schedule" as const,
  metadata: { name: "nightly" },
  spec: {
    // Its times keep coming through the faults, and each must be skipped.
    cron: "*/2 * * * * *",
    workflow: {
      failFast: false,
      nodes: {
        list: { task: task("list", { SHARDS: String(shards) }) },
        score: {
          task: shard("score", { items: "${{ nodes.list.outputs.items }}", failFast: false, parallelism: 500 }),
        },
        reduce: { task: { ...task("reduce"), inputs: { scores: "${{ nodes.score.outputs.score }}" } } },
      },
      outputs: { total: "${{ nodes.reduce.outputs.total }}" },
    },
  },
});

export const teamArray = (round: number) => ({
  apiVersion: "sortie.dev/v1" as const,
  kind: "Task" as const,
  metadata: { name: `round-${round}` },
  spec: shard("team", { size: TEAM_SHARDS, parallelism: TEAM_PARALLELISM }),
});
