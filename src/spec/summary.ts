import type { Signal } from "./command.js";
import type { Failure } from "./failure.js";
import type { JsonObject } from "./json.js";
import type { Overlap } from "./schedule.js";
import type { InputDeclaration, ValueType } from "./workflow/inputs.js";

export const PHASES = ["Pending", "Running", "Succeeded", "Failed", "Aborted"] as const;
export type Phase = (typeof PHASES)[number];

export function isFinished(phase: Phase): boolean {
  return phase !== "Pending" && phase !== "Running";
}

/** A pipeline or a schedule: it goes on until it is deleted, and another document under its name updates it. */
export function isStanding<Some extends { kind: string }>(
  some: Some,
): some is Some & { kind: "Pipeline" | "Schedule" } {
  return some.kind === "Pipeline" || some.kind === "Schedule";
}

const STATES_AT_REST = new Set(["Running", "Standby", "Crashing", "Failed", "Paused", "Active"]);

/** A run has finished, or a pipeline or a schedule has taken its latest document up, for better or worse. */
export function hasResult(summary: Pick<Summary, "kind" | "phase" | "state">): boolean {
  return isFinished(summary.phase) || (isStanding(summary) && STATES_AT_REST.has(summary.state));
}

export interface RunId {
  namespace: string;
  name: string;
  uid: string;
}

/** Something that the engine keeps outside the log: in the data store, or in NATS where there is none. */
export interface StoredValue {
  store: "data" | "nats";
  key: string;
  bytes: number;
}

export interface LocatedFailure extends Failure {
  /** The path of the node, such as `train/fit`. With `index`, it is an array. */
  node?: string;
  index?: number;
  attempt?: number;
  pod?: string;
}

export interface Waiting {
  /** `Token`, `Backoff`, `Quota`, `CreateRefused`, `ApiUnavailable`, `Paused`, `Parked`, or Kubernetes' own reason. */
  reason: string;
  message: string;
  /** When the wait ends or is given up, where that is known. */
  until?: string;
  /** Where it is a node or a shard that waits. */
  node?: string;
  index?: number;
  /** For `Value`. */
  valueType?: ValueType;
  /** For `Token`. Position 1 is the next to be served. */
  pool?: { name: string; size: number; position: number; holders: TokenShare[] };
}

/** The tokens that one run holds or asks for. */
export interface TokenShare {
  namespace: string;
  run: string;
  tasks: number;
  tokens: number;
}

/** In what a run is told of a pool, one share stands for all other namespaces. */
export const OTHERS = { namespace: "_", run: "_" };

export interface PoolSummary {
  name: string;
  size: number;
  used: number;
  holders: TokenShare[];
  /** In the order of their next turns. */
  queue: TokenShare[];
}

export interface AttemptSummary {
  attempt: number;
  /** The name of its pod, or of the other resource that its plugin made. */
  pod?: string;
  node?: string;
  exitCode?: number;
  imageDigest?: string;
  memory?: string;
  createdAt?: string;
  startedAt?: string;
  finishedAt?: string;
  failure?: Failure;
  /** Kubernetes' warning events, as `Reason: message`. */
  warnings?: string[];
  logLinks?: { name: string; url: string }[];
}

/** Shards that failed in the same way. */
export interface Cause extends Failure {
  count: number;
  exitCode?: number;
  memory?: string;
  /** The first of them, as inclusive ranges. `message` is that of the very first. */
  indexes: [number, number][];
}

/** Of a lone task, an array's shards, a workflow's own nodes, a pipeline's workers or a schedule's runs. */
export interface Counts {
  total: number;
  pending: number;
  running: number;
  succeeded: number;
  failed: number;
  aborted: number;
  /** Of a workflow or a schedule. */
  skipped?: number;
}

export interface CacheSummary {
  key: string;
  status: "hit" | "miss";
  /** Of a miss. */
  reason?: "NoEntry" | "Expired" | "FilesGone";
  /** Where the entry came from, if there was one. */
  run?: string;
  node?: string;
  storedAt?: string;
}

export interface CacheEntry {
  key: string;
  version: string;
  run: string;
  uid: string;
  node?: string;
  storedAt: string;
}

export interface DefinitionSummary {
  name: string;
  version: number;
  kind: "Task" | "Workflow";
  description?: string;
  /** Those that a caller may give. */
  inputs: Record<string, InputDeclaration>;
  storedAt: string;
}

export type NodePhase = Phase | "Skipped";

export interface NodeSummary {
  name: string;
  kind: "task" | "array" | "workflow" | "gate" | "childRun";
  phase: NodePhase;
  /** Absent where it has no execution: it has not been reached, was skipped, or was kept. */
  state?: string;
  /** The nodes beside it that it waits for. */
  after: string[];
  finally?: boolean;
  /** A recovery took its success over. */
  kept?: boolean;
  cache?: CacheSummary["status"];
  childRun?: string;
  createdAt?: string;
  finishedAt?: string;
  attempts?: number;
  /** Of an array. */
  counts?: Counts;
  waiting?: Waiting;
  failure?: Failure;
  nodes?: NodeSummary[];
  omittedNodes?: number;
}

export interface PipelineSummary {
  /** From 1. Each one has workers of its own. */
  version: number;
  deployment?: string;
  /** How many workers it wants, and how many of this version are ready. */
  replicas: number;
  ready: number;
  autoscale?: { stream: string; consumer: string; min: number; max: number };
}

/** What became of one time of a schedule. */
export interface ScheduledRun {
  scheduledTime: string;
  /** Absent until it has started, and where it could not. */
  name?: string;
  phase: Phase;
  backfill?: boolean;
  failure?: Failure;
}

export interface BackfillSummary {
  from: string;
  to: string;
  parallelism: number;
  state: "Running" | "Finished" | "Cancelled";
  running: number;
  succeeded: number;
  /** Or aborted. */
  failed: number;
  /** Times that had their run already. They are in no other count. */
  existing: number;
}

export type SkipReason = "Overlap" | "TooLate";

export interface ScheduleSummary {
  version: number;
  cron: string;
  timeZone: string;
  overlap: Overlap;
  nextTimes: string[];
  /** The first of those in progress, and then the last ten to end, the latest first. */
  runs: ScheduledRun[];
  /** The last times that got no run: for an overlap, or for being older than `catchUp` allows. */
  lastSkipped?: { reason: SkipReason; from: string; to: string };
  /** The latest. */
  backfill?: BackfillSummary;
}

export interface ExecutionSummary {
  phase: Phase;
  /** The machine's, such as `Started.Queued`. */
  state: string;
  /** Empty until it succeeds, and where `storedOutputs` has them instead. */
  outputs: JsonObject;
  storedOutputs?: StoredValue;
  createdAt: string;
  startedAt?: string;
  finishedAt?: string;
  counts: Counts;
  waiting?: Waiting;
  failure?: LocatedFailure;
  abortReason?: string;
  paused?: boolean;
  /** Of a task. */
  attempts?: AttemptSummary[];
  cache?: CacheSummary;
  pipeline?: PipelineSummary;
  schedule?: ScheduleSummary;
  /** Of a gate. */
  signal?: Signal;
  /** Of a node that is a run of its own. */
  childRun?: { name: string; uid: string };
  /** Of a workflow, as a tree. A run's summary has 200 at most, and `omittedNodes` counts the rest at each level. */
  nodes?: NodeSummary[];
  omittedNodes?: number;
  /** How many executions in it failed, at any depth, tolerated ones too. */
  failuresWithin?: number;
  /** Of an array or a workflow. */
  parallelism?: number;
  /** Of an array or a workflow: how many successes it took over from the run that it recovers. */
  kept?: number;
  /** Of an array: the commonest causes first. */
  causes?: Cause[];
  /** Of an array: the first 10,000. `counts.failed` has the number. */
  failedIndexes?: number[];
}

export interface Summary extends RunId, ExecutionSummary {
  kind: "Task" | "Workflow" | "Pipeline" | "Schedule";
  /** Where a schedule started it. */
  scheduledTime?: string;
  /** Where it runs one. */
  definition?: { name: string; version: number };
  /** Where it is a node of another run, or with an empty `node`, a run of a schedule. */
  parent?: { name: string; uid: string; node: string };
  labels: Record<string, string>;
  recovers?: { name: string; uid: string };
  /** Where kubectl submitted it: the custom resource. */
  resource?: { uid: string; specDigest: string };
  /** Its pods and tokens are released, and its events published. */
  settled: boolean;
}

/** What `list` gives: a summary without the parts that can be large. */
export type BriefSummary = Omit<
  Summary,
  "outputs" | "storedOutputs" | "attempts" | "causes" | "failedIndexes" | "nodes"
>;
