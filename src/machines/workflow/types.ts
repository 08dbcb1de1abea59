import type { List, Map as PersistentMap } from "immutable";
import type { Failure } from "../../spec/failure.js";
import type { LocatedFailure, StoredValue } from "../../spec/summary.js";
import type { Pinned } from "../../spec/workflow/definition.js";
import type { WorkflowTemplate } from "../../spec/workflow/schema.js";
import type { CacheEvent, CachePolicy, CacheUse } from "../cache.js";
import type { ChildEnded, ControlEvent, Outcome, Outputs } from "../execution.js";

/** The child of a dynamic step whose output is its workflow. No node can have this name. */
export const GENERATOR = "@generate";

/** `Skipped` follows from its own conditions, and `Abandoned` from the workflow's stopping before it was reached. */
export type NodeEnd = "Succeeded" | "Failed" | "Aborted" | "Skipped" | "Abandoned";

/** Where the nodes stand. The collections are persistent, so that one event costs the same in a graph of any size. */
export interface Progress {
  ended: PersistentMap<string, NodeEnd>;
  /** How many of a node's dependencies have ended, where some have. */
  met: PersistentMap<string, number>;
  /** Their dependencies are met, and their `when` has yet to be evaluated. */
  undecided: List<string>;
  ready: List<string>;
  /** Gates take no share of the parallelism, so they never queue behind what does. */
  readyGates: List<string>;
  /** Admitted, and not ended. */
  open: number;
  openGates: number;
  /** Those that ended with no execution, oldest first. */
  passedOver: List<string>;
}

export interface WorkflowPlan {
  inputs: Outputs;
  parallelism: number;
  failFast: boolean;
  deadlineMs?: number;
  cache?: CachePolicy;
  /** What a recovery takes over. `results` has what expressions see of them. */
  kept?: { succeeded: string[]; skipped: string[]; results: StoredValue };
}

export interface WorkflowContext {
  createdAt: number;
  startedAt?: number;
  finishedAt?: number;
  /** Absent in a dynamic step until its task has made it. */
  workflow?: WorkflowTemplate;
  /** The definitions that a dynamic step's workflow uses. */
  definitions?: Pinned;
  plan?: WorkflowPlan;
  /** A live change, which outranks the plan's. */
  parallelism?: number;
  progress: Progress;
  /** Counts the evaluations of `when`, so that each is an effect of its own. */
  round: number;
  paused: boolean;
  /** An abort asked for `finally` to be stopped too. */
  forced: boolean;
  /** Of `nodes`, and then of `finally`. */
  firstFailure?: LocatedFailure;
  /** Of the nodes that failed when an expression of theirs did, before they had an execution. */
  faults: PersistentMap<string, Failure>;
  /** Set when a failure calls for the other nodes to stop. */
  halted: boolean;
  /** That of `nodes`, which is what `finally` sees, and in the end that of the whole. */
  outcome?: Outcome;
  cache?: CacheUse;
}

export type WorkflowEvent =
  | ControlEvent
  | ChildEnded
  | CacheEvent
  | { type: "expanded"; workflow: WorkflowTemplate; definitions: Pinned }
  | { type: "bound"; plan: WorkflowPlan }
  | { type: "unresolvable"; failure: Failure }
  /** The results of `when` for the first of the undecided nodes, in their order. */
  | { type: "decided"; round: number; results: (boolean | Failure)[] }
  | { type: "nodesAdmitted"; nodes: string[] }
  | { type: "scaled"; parallelism: number }
  | { type: "gathered"; outputs: Outputs }
  | { type: "gatherFailed"; failure: Failure };
