import type { Cause, Counts, ExecutionSummary, LocatedFailure } from "../../spec/summary.js";
import type { Evidence } from "../../spec/verdict.js";
import { isoTime } from "../execution.js";
import { outcomeSummary } from "../outcome.js";
import { rangesOf } from "./index-set.js";
import { arrayStatus } from "./intent.js";
import type { ArrayContext } from "./types.js";

const MOST_CAUSES = 20;
const MOST_RANGES = 50;
const MOST_FAILED_INDEXES = 10_000;

export interface FailedShard {
  index: number;
  failure: LocatedFailure;
  evidence?: Evidence;
}

/** What the array's own context does not hold. */
export interface Shards {
  /** How many of the open ones are running. */
  running: number;
  failed: FailedShard[];
}

export function arrayCounts(context: ArrayContext, running: number): Counts {
  const { plan, succeeded, failed } = context;
  // Shards that were never admitted end with their array.
  const aborted = context.finishedAt === undefined ? context.aborted : plan.size - succeeded - failed;
  return {
    total: plan.size,
    pending: plan.size - running - succeeded - failed - aborted,
    running,
    succeeded,
    failed,
    aborted,
  };
}

export function arraySummary(state: string, context: ArrayContext, shards: Shards): ExecutionSummary {
  const { phase, outcome } = arrayStatus(context);
  const paused = context.paused && !outcome;
  const failed = shards.failed.toSorted((a, b) => a.index - b.index);
  return {
    phase,
    state,
    ...outcomeSummary(outcome),
    createdAt: isoTime(context.createdAt),
    startedAt: isoTime(context.startedAt),
    finishedAt: isoTime(context.finishedAt),
    counts: arrayCounts(context, shards.running),
    paused: paused || undefined,
    parallelism: context.parallelism ?? context.plan.parallelism,
    kept: context.plan.kept?.count,
    causes: causesOf(failed),
    failedIndexes: failed.slice(0, MOST_FAILED_INDEXES).map((shard) => shard.index),
  };
}

function causesOf(failed: FailedShard[]): Cause[] {
  const groups = new Map<string, FailedShard[]>();
  for (const shard of failed) {
    const { exitCode, memory } = distinguishing(shard);
    const key = `${shard.failure.code} ${shard.failure.blame} ${exitCode} ${memory}`;
    if (!groups.get(key)?.push(shard)) groups.set(key, [shard]);
  }
  return [...groups.values()]
    .sort((a, b) => b.length - a.length)
    .slice(0, MOST_CAUSES)
    .map((group) => {
      const { code, blame, message } = group[0]!.failure;
      const indexes = rangesOf(
        group.map((shard) => shard.index),
        MOST_RANGES,
      );
      return { code, blame, message, ...distinguishing(group[0]!), count: group.length, indexes };
    });
}

/** The exit code of a process that was killed for us, or by the system, is no part of the cause. */
function distinguishing({ failure, evidence }: FailedShard): Pick<Cause, "exitCode" | "memory"> {
  if (failure.code === "OOMKilled") return { memory: evidence?.memory };
  return failure.code === "Error" ? { exitCode: evidence?.exitCode } : {};
}
