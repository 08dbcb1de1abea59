// The types of summary.ts as schemas, for the HTTP API's description. They are apart so that commands need not load
// zod. `describing` makes the compiler refuse a schema that differs from its type, so change the two together.
import * as z from "zod";
import type { Failure } from "./failure.js";
import { jsonObject, jsonValue } from "./fields.js";
import {
  PHASES,
  type AttemptSummary,
  type BackfillSummary,
  type BriefSummary,
  type CacheSummary,
  type Cause,
  type Counts,
  type DefinitionSummary,
  type ExecutionSummary,
  type NodeSummary,
  type PipelineSummary,
  type PoolSummary,
  type ScheduledRun,
  type ScheduleSummary,
  type Summary,
  type Waiting,
} from "./summary.js";
import { VALUE_TYPES } from "./workflow/inputs.js";

/** Assignability alone would overlook an optional field that the schema lacks. */
export function describing<Type>(id: string) {
  return <Schema extends z.ZodType<Type>>(
    schema: Schema &
      (keyof Type extends keyof z.output<Schema> ? unknown : { lacks: Exclude<keyof Type, keyof z.output<Schema>> }) &
      (Type extends z.output<Schema> ? unknown : { differs: Type }),
  ): Schema => (schema as Schema).meta({ id });
}

const text = z.string();
const time = z.iso.datetime();
const count = z.int().min(0);

export const runIdSchema = z.object({ namespace: text, name: text, uid: text });
const otherRun = z.object({ name: text, uid: text });

const failure = describing<Failure>("Failure")(
  z.object({ code: text, blame: z.enum(["user", "system"]), message: text }),
);

const shares = z.array(z.object({ namespace: text, run: text, tasks: count, tokens: count }));

export const poolSchema = describing<PoolSummary>("Pool")(
  z.object({ name: text, size: count, used: count, holders: shares, queue: shares }),
);

const waiting = describing<Waiting>("Waiting")(
  z.object({
    reason: text,
    message: text,
    until: time.optional(),
    node: text.optional(),
    index: count.optional(),
    valueType: z.enum(VALUE_TYPES).optional(),
    pool: z.object({ name: text, size: count, position: count, holders: shares }).optional(),
  }),
);

const attempt = describing<AttemptSummary>("Attempt")(
  z.object({
    attempt: count,
    pod: text.optional(),
    node: text.optional(),
    exitCode: z.int().optional(),
    imageDigest: text.optional(),
    memory: text.optional(),
    createdAt: time.optional(),
    startedAt: time.optional(),
    finishedAt: time.optional(),
    failure: failure.optional(),
    warnings: z.array(text).optional(),
    logLinks: z.array(z.object({ name: text, url: text })).optional(),
  }),
);

const cause = describing<Cause>("Cause")(
  failure.extend({
    count,
    exitCode: z.int().optional(),
    memory: text.optional(),
    indexes: z.array(z.tuple([count, count])),
  }),
);

const counts = describing<Counts>("Counts")(
  z.object({
    total: count,
    pending: count,
    running: count,
    succeeded: count,
    failed: count,
    aborted: count,
    skipped: count.optional(),
  }),
);

const cacheStatus = z.enum(["hit", "miss"]);

const cache = describing<CacheSummary>("CacheLookup")(
  z.object({
    key: text,
    status: cacheStatus,
    reason: z.enum(["NoEntry", "Expired", "FilesGone"]).optional(),
    run: text.optional(),
    node: text.optional(),
    storedAt: time.optional(),
  }),
);

export const definitionSummarySchema = describing<DefinitionSummary>("Definition")(
  z.object({
    name: text,
    version: count,
    kind: z.enum(["Task", "Workflow"]),
    description: text.optional(),
    inputs: z.record(text, z.object({ type: z.enum(VALUE_TYPES), default: jsonValue, description: text }).partial()),
    storedAt: time,
  }),
);

export const nodePhaseSchema = z.enum([...PHASES, "Skipped"]);

const nodes: z.ZodType<NodeSummary[]> = z.lazy(() => z.array(node)).meta({ id: "Nodes" });

const node = describing<NodeSummary>("Node")(
  z.object({
    name: text,
    kind: z.enum(["task", "array", "workflow", "gate", "childRun"]),
    phase: nodePhaseSchema,
    state: text.optional(),
    after: z.array(text),
    finally: z.boolean().optional(),
    kept: z.boolean().optional(),
    cache: cacheStatus.optional(),
    childRun: text.optional(),
    createdAt: time.optional(),
    finishedAt: time.optional(),
    attempts: count.optional(),
    counts: counts.optional(),
    waiting: waiting.optional(),
    failure: failure.optional(),
    nodes: nodes.optional(),
    omittedNodes: count.optional(),
  }),
);

const pipeline = describing<PipelineSummary>("Pipeline")(
  z.object({
    version: count,
    deployment: text.optional(),
    replicas: count,
    ready: count,
    autoscale: z.object({ stream: text, consumer: text, min: count, max: count }).optional(),
  }),
);

const scheduledRun = describing<ScheduledRun>("ScheduledRun")(
  z.object({
    scheduledTime: time,
    name: text.optional(),
    phase: z.enum(PHASES),
    backfill: z.boolean().optional(),
    failure: failure.optional(),
  }),
);

const backfill = describing<BackfillSummary>("Backfill")(
  z.object({
    from: time,
    to: time,
    parallelism: count,
    state: z.enum(["Running", "Finished", "Cancelled"]),
    running: count,
    succeeded: count,
    failed: count,
    existing: count,
  }),
);

const schedule = describing<ScheduleSummary>("Schedule")(
  z.object({
    version: count,
    cron: text,
    timeZone: text,
    overlap: z.enum(["Skip", "Queue", "Replace", "Allow"]),
    nextTimes: z.array(time),
    runs: z.array(scheduledRun),
    lastSkipped: z.object({ reason: z.enum(["Overlap", "TooLate"]), from: time, to: time }).optional(),
    backfill: backfill.optional(),
  }),
);

export const executionSummarySchema = describing<ExecutionSummary>("Execution")(
  z.object({
    phase: z.enum(PHASES),
    state: text,
    outputs: jsonObject,
    storedOutputs: z.object({ store: z.enum(["data", "nats"]), key: text, bytes: count }).optional(),
    createdAt: time,
    startedAt: time.optional(),
    finishedAt: time.optional(),
    counts,
    waiting: waiting.optional(),
    failure: failure
      .extend(z.object({ node: text, index: count, attempt: count, pod: text }).partial().shape)
      .optional(),
    abortReason: text.optional(),
    paused: z.boolean().optional(),
    attempts: z.array(attempt).optional(),
    cache: cache.optional(),
    pipeline: pipeline.optional(),
    schedule: schedule.optional(),
    signal: z.object({ approve: z.boolean(), value: jsonValue, by: text, reason: text }).partial().optional(),
    childRun: otherRun.optional(),
    nodes: nodes.optional(),
    omittedNodes: count.optional(),
    failuresWithin: count.optional(),
    parallelism: count.optional(),
    kept: count.optional(),
    causes: z.array(cause).optional(),
    failedIndexes: z.array(count).optional(),
  }),
);

export const summarySchema = describing<Summary>("Summary")(
  runIdSchema.extend({
    ...executionSummarySchema.shape,
    kind: z.enum(["Task", "Workflow", "Pipeline", "Schedule"]),
    scheduledTime: time.optional(),
    definition: z.object({ name: text, version: count }).optional(),
    parent: otherRun.extend({ node: text }).optional(),
    labels: z.record(text, text),
    recovers: otherRun.optional(),
    resource: z.object({ uid: text, specDigest: text }).optional(),
    settled: z.boolean(),
  }),
);

export const briefSummarySchema = describing<BriefSummary>("BriefSummary")(
  summarySchema.omit({
    outputs: true,
    storedOutputs: true,
    attempts: true,
    causes: true,
    failedIndexes: true,
    nodes: true,
  }),
);
