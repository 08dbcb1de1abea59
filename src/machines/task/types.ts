import type { Failure } from "../../spec/failure.js";
import type { ResourceKind } from "../../spec/kubernetes.js";
import type { Evidence } from "../../spec/verdict.js";
import type { CacheEvent, CacheUse } from "../cache.js";
import type { ControlEvent, Outcome, Outputs, PluginState } from "../execution.js";
import type { Policy } from "./policy.js";

export interface AttemptResource extends ResourceKind {
  name: string;
  uid: string;
  /** How long it may take to stop. */
  graceMs: number;
  /** Of a pod: those that have logs, the primary first. */
  containers?: string[];
}

export interface Wait {
  reason: string;
  message: string;
}

export interface Attempt {
  number: number;
  queuedAt: number;
  /** It has asked a pool for tokens, and the pool has not confirmed their release. */
  owesToken: boolean;
  /** Something of it runs, or may: from the moment that a create could be in flight. */
  active: boolean;
  /** Its outcome is in the log, so its resource is no longer needed. */
  closed: boolean;
  /** Its resource has been asked to go, and our finalizer holds it. The logs of these containers are kept. */
  deleted?: { savedLogs: string[] };
  /** Our finalizer is off it too. */
  removed: boolean;
  resource?: AttemptResource;
  createdAt?: number;
  startedAt?: number;
  finishedAt?: number;
  wait?: Wait;
  refusedAt?: number;
  recheckAt?: number;
  stopBy?: number;
  /** Where its outputs are read from, while it is Collecting. */
  outputsIn?: "files" | "resource";
  evidence?: Evidence;
  failure?: Failure;
  warnings?: string[];
}

export interface TaskInput {
  at: number;
  /** Absent where the policy has expressions, which the host evaluates first. */
  policy?: Policy;
}

export interface TaskContext {
  createdAt: number;
  finishedAt?: number;
  policy?: Policy;
  /** The last is the current one. */
  attempts: Attempt[];
  paused: boolean;
  retryAt?: number;
  cache?: CacheUse;
  /** Decided, perhaps before the resource has stopped. */
  outcome?: Outcome;
  /** Of the latest attempt that had a resource. */
  plugin?: PluginState;
}

export interface Sighting {
  attempt: number;
  evidence?: Evidence;
  /** Where it has changed. */
  plugin?: PluginState;
}

export type TaskEvent =
  | ControlEvent
  | CacheEvent
  | { type: "policyResolved"; policy: Policy }
  /** Its expressions could not be evaluated. */
  | { type: "unresolvable"; failure: Failure }
  | { type: "tokenGranted"; attempt: number }
  | { type: "tokenReleased"; attempt: number }
  | {
      type: "createDelayed";
      attempt: number;
      reason: "Quota" | "CreateRefused" | "ApiUnavailable" | "StoreUnavailable" | "NoEngine";
      message: string;
    }
  | { type: "created"; attempt: number; resource: AttemptResource; wait?: Wait; plugin: PluginState }
  | (Sighting & { type: "progressed"; phase: "queued" | "initializing" | "running"; wait?: Wait; recheckAt?: number })
  | (Sighting & { type: "succeeded"; active: boolean; outputs: Outputs })
  /** It succeeded, and its outputs have yet to be read. */
  | (Sighting & { type: "completed"; active: boolean; outputsIn: "files" | "resource" })
  | { type: "collected"; attempt: number; outputs: Outputs }
  | (Sighting & { type: "failed"; failure: Failure; permanent: boolean; active: boolean })
  | { type: "collectFailed"; attempt: number; failure: Failure; permanent: boolean }
  | (Sighting & { type: "stopped" })
  | { type: "deleted"; attempt: number; savedLogs: string[] }
  | { type: "removed"; attempt: number; warnings?: string[] }
  | { type: "pluginMigrated"; plugin: PluginState };
