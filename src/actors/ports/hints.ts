import type { Resource, ResourceKind } from "../../spec/kubernetes.js";

/** A sighting of one of our resources. It may be late, repeated or lost. */
export interface Hint {
  resource: Resource;
  /** It was reported deleted; `resource` is its last state. */
  gone?: true;
  /** It was too large for a message, so `resource` has only its identity and our marks. */
  partial?: true;
}

/** The bounds of a list, whose hints travel between the two. What was not among them may be gone. */
export interface Listing extends ResourceKind {
  namespace?: string;
  edge: "begin" | "end";
}

export interface HintBatch {
  /** Counts up by one for each watcher, so that a loss shows. An empty batch is a heartbeat. */
  watcher: string;
  sequence: number;
  hints: Hint[];
  listing?: Listing;
}

/** The most that a batch may take as JSON. */
export const HINT_BATCH_BYTES = 512 * 1024;

/** At most once, in order. */
export interface HintChannel {
  /** Takes a batch as JSON, since the sender has had to write that to know that it fits. */
  publish(batch: string): void;

  /** Resolves once what was published has left, or cannot: it keeps a long list from filling the memory. */
  flush(): Promise<void>;

  /** Listens until the signal is aborted. */
  subscribe(onBatch: (batch: HintBatch) => void, signal: AbortSignal): void;

  /** Tells of a break in which batches may have been lost, sooner than the next one's sequence would. */
  onInterruption?(listener: () => void, signal: AbortSignal): void;
}
