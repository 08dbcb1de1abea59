import type { Counts, ExecutionSummary } from "../../spec/summary.js";
import { summaryHead } from "../outcome.js";
import type { Failures } from "./failures.js";
import { arrayStatus } from "./intent.js";
import type { ArrayContext } from "./types.js";

/** What the array's own context does not hold. */
export interface Shards {
  /** How many of the open ones are running. */
  running: number;
  failures: Failures;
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
  const status = arrayStatus(context);
  return {
    ...summaryHead(state, status, context),
    counts: arrayCounts(context, shards.running),
    paused: (context.paused && !status.outcome) || undefined,
    parallelism: context.parallelism ?? context.plan.parallelism,
    kept: context.plan.kept?.count,
    causes: shards.failures.causes,
    failedIndexes: shards.failures.indexes,
  };
}
