import type { RunDocument } from "./document.js";
import type { Json } from "./json.js";
import type { Given, Scene, Submitted } from "./scene.js";
import type {
  BriefSummary,
  CacheEntry,
  DefinitionSummary,
  ExecutionSummary,
  Phase,
  PoolSummary,
  Summary,
} from "./summary.js";
import type { ValueType } from "./workflow/inputs.js";
import type { DefinitionSpec } from "./workflow/schema.js";

export interface RunQuery {
  namespace: string;
  name: string;
}

export interface ExecutionQuery extends RunQuery {
  /** A node's path, such as `train/fit`. Without it, the run's own execution. */
  node?: string;
  /** A shard of that, where it is an array. */
  index?: number;
}

export interface PathQuery extends RunQuery {
  /** Node names and shard indexes joined by slashes. Empty for the run's own execution. */
  path: string;
}

export interface LogsQuery extends ExecutionQuery {
  /** Default: the latest that has a pod. */
  attempt?: number;
  /** Default: the primary. */
  container?: string;
  /** Waits for the container to start, and goes on until it ends. */
  follow?: boolean;
}

export interface ListQuery {
  /** `_` for every namespace. */
  namespace: string;
  phases?: Phase[];
  kinds?: string[];
  labels?: Record<string, string>;
  /** Is in the name, the definition's name, a label's value or the failure's code, in any case. */
  text?: string;
  /** Bounds on `createdAt`, as ISO times. */
  since?: string;
  until?: string;
  /** Default 50, at most 500. A page may be shorter and still have a `next`. */
  limit?: number;
  cursor?: string;
}

export interface UploadQuery {
  namespace: string;
  /** The same for each piece of one file, and for no other. */
  id: string;
  /**
   * Under the namespace's uploads. It starts with a digest of all that is uploaded together, and ends in a slash for an
   * empty directory.
   */
  path: string;
  executable?: boolean;
  /** Of the whole file. */
  sha256: string;
  offset: number;
  base64: string;
  last: boolean;
}

export interface CleanupOptions {
  dryRun?: boolean;
  /** Deletes nothing, and takes our finalizer off everything, live runs' resources too. */
  finalizers?: boolean;
}

export interface CleanedResource {
  apiVersion: string;
  kind: string;
  namespace: string;
  name: string;
  installation: string;
  /** What the log says of its run. */
  standing: "live" | "closed" | "unknown";
  /** `delete` releases it too. */
  action: "delete" | "release";
  /** Why that failed. */
  error?: string;
}

export interface CleanupReport {
  resources: CleanedResource[];
  /** Where it could not look. */
  unlisted: { apiVersion: string; kind: string; namespace?: string; error: string }[];
}

/** What a client can ask of the leading engine. Each fails with a `QueryError`. */
export interface Queries {
  get(query: RunQuery): Promise<Summary>;
  /** Live runs, newest first, and then settled ones, the last to settle first. */
  list(query: ListQuery): Promise<{ runs: BriefSummary[]; next?: string }>;
  /** Reads the cluster's warnings too, for an attempt that is still open. */
  execution(query: ExecutionQuery): Promise<ExecutionSummary>;
  /** Without a `type`, it waits for an approval. It is not `known` until a dynamic step has made its workflow. */
  gate(query: RunQuery & { node: string }): Promise<{ known: boolean; type?: ValueType }>;
  /** Null where the run is not hosted, since that would take a replay. */
  scene(query: PathQuery): Promise<Scene | null>;
  given(query: PathQuery): Promise<Given>;
  /** The resource of an attempt: read while it exists, and built again after that. */
  submitted(query: PathQuery & { attempt: number }): Promise<Submitted>;
  document(query: RunQuery): Promise<RunDocument>;
  /** How many shards or nodes a recovery of this finished run by `document` would keep and run. */
  previewRecovery(
    query: RunQuery & { document: RunDocument },
  ): Promise<{ keep: number; run: number; indexes: [number, number][]; nodes?: string[] }>;
  /** Stores a part of an array's items, and gives its entry for `array.storedItems`. */
  storeItems(query: { namespace: string; items: Json[] }): Promise<{ part: string }>;
  /** Takes the next piece of a file. It answers with the file's reference once the store has all of it. */
  upload(query: UploadQuery): Promise<{ reference?: string }>;
  definitions(query: { namespace: string }): Promise<DefinitionSummary[]>;
  /** `ref` is `NAME` or `NAME@VERSION`. */
  definition(query: { namespace: string; ref: string }): Promise<DefinitionSummary & { spec: DefinitionSpec }>;
  /** Oldest first. With `run`, only what that run stored. */
  cacheEntries(query: { namespace: string; run?: string }): Promise<CacheEntry[]>;
  /** Those with these keys, those that a run stored, or with neither, all of the namespace's. */
  evict(query: { namespace: string; keys?: string[]; run?: string }): Promise<{ evicted: number }>;
  /** Removes a run with its log, its events and the data that nothing else uses, unless it has not finished. */
  remove(query: RunQuery & { uid: string }): Promise<{ removed: boolean }>;
  /** `namespace` may be `_`, for every one. */
  cleanup(query: CleanupOptions & { namespace: string }): Promise<CleanupReport>;
  pools(query: { namespace: "_" }): Promise<PoolSummary[]>;
  /** The size holds until the configured size changes. */
  resizePool(query: { namespace: "_"; name: string; size: number }): Promise<PoolSummary>;
}

/** Answers of any length. */
export interface Downloads {
  logs(query: LogsQuery, signal: AbortSignal): AsyncIterable<Uint8Array>;
  /** The JSON text of the outputs, for a summary with `storedOutputs`. */
  outputs(query: ExecutionQuery, signal: AbortSignal): AsyncIterable<Uint8Array>;
  /** A file, not a directory, by its reference. */
  file(query: { namespace: string; reference: string }, signal: AbortSignal): AsyncIterable<Uint8Array>;
  /** The run's log as JSON Lines. */
  export(query: RunQuery, signal: AbortSignal): AsyncIterable<Uint8Array>;
  /** The commits after a revision, as they are stored. Each is a line, with its revision and a space before it. */
  commits(query: RunQuery & { after: number }, signal: AbortSignal): AsyncIterable<Uint8Array>;
}

export interface Api {
  queries: Queries;
  downloads: Downloads;
}

export const STORE_FULL = "NATS has no room for new work; delete runs, shorten `retention`, or give it more storage";

export class QueryError extends Error {
  constructor(
    readonly code: "NotFound" | "Invalid" | "Unavailable" | "Internal",
    message: string,
  ) {
    super(message);
    this.name = "QueryError";
  }
}
