import type { Resource, ResourceKind } from "../../spec/kubernetes.js";

export interface ResourceRef extends ResourceKind {
  namespace: string;
  name: string;
}

/** Names one incarnation, so that a write never reaches a later resource of the same name. */
export interface ExactRef extends ResourceRef {
  uid: string;
}

export interface Selection extends ResourceKind {
  /** Absent for every namespace. */
  namespace?: string;
  /** `true` for any value. */
  labels: Record<string, string | true>;
  /**
   * Only the pods that have ended are wanted, and quickly. The list may be a little out of date, and may fail where they
   * are very many. A cluster that lists quickly anyway may give the others too.
   */
  ended?: boolean;
}

export interface Page {
  items: Resource[];
  /** Where a watch continues from. */
  version: string;
  next?: string;
}

export type Change = { type: "changed" | "deleted"; resource: Resource } | { type: "bookmark"; version: string };

/** A healthy watch ends, or gives a bookmark, at least this often. One that does neither is taken for dead. */
export const WATCH_QUIET_MS = 30_000;

export type Amendment = { finalizers: string[] } | { status: object };

export interface LogOptions {
  container: string;
  follow?: boolean;
  tailLines?: number;
  signal?: AbortSignal;
}

/** The server's refusal, in its own words. Status 0 means no answer, so a write may or may not have happened. */
export class ClusterError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly retryAfterMs?: number,
  ) {
    super(message);
    this.name = "ClusterError";
  }
}

/**
 * Where resources run: Kubernetes, or processes that look like its pods. Every call ends in bounded time unless it
 * streams, fails with a `ClusterError`, and is not retried. Resources carry `apiVersion` and `kind`, and keep fields
 * that we do not know.
 */
export interface Cluster {
  /** 409 where the name is taken; 404 for a kind that is not served; 422 for what can never run here. */
  create(resource: Resource): Promise<Resource>;

  /** For a Deployment. 409 unless it still has that `resourceVersion`; 404 where it is gone. */
  replace(resource: Resource): Promise<Resource>;

  /** A live read. */
  read(ref: ResourceRef): Promise<Resource | undefined>;

  /** Asks it, and what it owns, to stop and go. Gives it as it now is, or nothing where that uid is gone. */
  delete(ref: ExactRef): Promise<Resource | undefined>;

  /** Removes our finalizer, and nobody else's. Succeeds where the finalizer or that uid is already gone. */
  release(ref: ExactRef): Promise<void>;

  /** Replaces the finalizers or the status of a custom resource. 409 where it is no longer at that version. */
  amend(ref: ResourceRef, version: string, change: Amendment): Promise<Resource>;

  /** 410 where `next` has expired. */
  list(selection: Selection, next?: string): Promise<Page>;

  /** Batches of changes, in order. It may end at any time; it fails with 410 where `version` has expired. */
  watch(selection: Selection, version: string, signal: AbortSignal): AsyncIterable<Change[]>;

  /**
   * Resolves once the stream is open, or with nothing where the container has no logs: not started, or gone.
   * The stream fails with 410, before any output, where the node turns out to have dropped them.
   */
  logs(pod: ResourceRef, options: LogOptions): Promise<AsyncIterable<Uint8Array> | undefined>;

  /** Its warning events, oldest first, as `Reason: message`. */
  warnings(ref: ExactRef): Promise<string[]>;

  /** The namespaced kinds that can be listed and deleted, each in one version. */
  kinds(): Promise<ResourceKind[]>;

  close(): Promise<void>;
}

export async function* listAll(cluster: Cluster, selection: Selection): AsyncGenerator<Resource> {
  let next: string | undefined;
  do {
    const page = await cluster.list(selection, next);
    yield* page.items;
    next = page.next;
  } while (next !== undefined);
}
