import type { Failure } from "../../spec/failure.js";
import type { LocatedFailure, StoredValue } from "../../spec/summary.js";
import type { ChildEnded, ControlEvent, Outcome, Outputs } from "../execution.js";
import type { IndexSet } from "./index-set.js";

/** The successes that a recovery takes over. `outputs` is a JSON list of theirs, in index order. */
export interface Kept {
  indexes: IndexSet;
  count: number;
  outputs: StoredValue;
}

export interface ArrayPlan {
  /** In shards. */
  size: number;
  parallelism: number;
  minSuccesses: number;
  failFast: boolean;
  deadlineMs?: number;
  kept?: Kept;
}

/** Counts only, so that an event costs the same whatever the size. Each shard keeps its own result. */
export interface ArrayContext {
  createdAt: number;
  startedAt?: number;
  finishedAt?: number;
  plan: ArrayPlan;
  /** A live change, which outranks the plan's. */
  parallelism?: number;
  paused: boolean;
  /** An abort asked for the `finally` nodes of its shards to be stopped too. */
  forced: boolean;
  /** The lowest index that has not been considered for admission. */
  next: number;
  /** Admitted, and not ended. */
  open: number;
  succeeded: number;
  failed: number;
  aborted: number;
  outputBytes: number;
  firstFailure?: LocatedFailure;
  outcome?: Outcome;
}

export type ArrayEvent =
  | ControlEvent
  | ChildEnded
  | { type: "planned"; plan: ArrayPlan }
  | { type: "unresolvable"; failure: Failure }
  /** The shards from `from` up to `to`, but for those that are kept. There are `count` of them. */
  | { type: "shardsAdmitted"; from: number; to: number; count: number }
  | { type: "scaled"; parallelism: number }
  | { type: "gathered"; outputs: Outputs }
  | { type: "gatherFailed"; failure: Failure };
