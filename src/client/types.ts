// What the client's methods take and give.
import type { Json, JsonObject } from "../spec/json.js";
import type { ExecutionQuery, ListQuery, LogsQuery, Queries, RunQuery } from "../spec/queries.js";
import type { RunId } from "../spec/summary.js";

/** A name in the client's namespace, or anything that names a run, such as a summary. A `uid` pins it to that run. */
export type RunRef = string | { name: string; namespace?: string; uid?: string };

export interface Cancellable {
  signal?: AbortSignal;
}

export interface SubmitOptions extends Cancellable {
  /** Default: the client's, or else the document's. */
  namespace?: string;
  /** Replace the defaults in `spec.inputs`. They are data: an expression in them stays text. */
  inputs?: JsonObject;
  /** The items of the array, likewise as data, and of any size. */
  items?: Json[];
}

export interface RecoverOptions extends Cancellable {
  /** Path to new value, such as `{ "resources.limits.memory": "16Gi" }`. A path starts at `spec` unless it says so. */
  set?: JsonObject;
}

export interface Accepted extends RunId {
  /** The same document was submitted before, and this is the run that it started then. */
  duplicate: boolean;
  /** Where the document was a Definition: the version that it is stored as. No run has started. */
  version?: number;
  /** It changed a pipeline or a schedule. */
  updated?: true;
}

/** A part of a run. With neither field, the run's own execution. */
export type Place = Pick<ExecutionQuery, "node" | "index">;

export interface BackfillOptions extends Cancellable {
  /** ISO times. Both ends count. */
  from: string;
  to: string;
  /** The most runs in progress at once. Default 1. */
  parallelism?: number;
}

export interface AbortOptions extends Cancellable {
  reason?: string;
  /** Stops a workflow's `finally` nodes too. */
  force?: boolean;
}

export type Eviction = { namespace?: string } & ({ keys: string[] } | { run: string } | { all: true });
export type StoredDefinition = Awaited<ReturnType<Queries["definition"]>>;

export type ListOptions = Partial<Omit<ListQuery, "cursor">> & { allNamespaces?: boolean };
export type LogsOptions = Omit<LogsQuery, keyof RunQuery> & Cancellable;
export type RecoveryPreview = Awaited<ReturnType<Queries["previewRecovery"]>>;
