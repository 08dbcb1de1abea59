import type { Collected, CollectPlan, StagePlan, StoreView } from "../../spec/files.js";
import type { Pod } from "../../spec/kubernetes.js";

/** Bytes by key. A key is a relative path that starts with a namespace. */
export interface Store {
  /** Durable once it resolves, with the size. Nobody ever reads a part of it. */
  write(key: string, content: Uint8Array | AsyncIterable<Uint8Array>): Promise<number>;

  /** Nothing where the key is absent. */
  read(key: string): Promise<AsyncIterable<Uint8Array> | undefined>;

  /** Removes these keys and all below them. `writtenBefore` promises that none is newer, which may save a search. */
  remove(keys: string[], writtenBefore?: number): Promise<void>;
}

/** Where one attempt keeps its data. */
export interface Place {
  namespace: string;
  /** The key prefix of the execution, for what its attempts share. */
  execution: string;
  /** The key prefix of the attempt. Under it, `logs/` is the engine's. */
  attempt: string;
}

/** A store that containers can reach. Each call may be repeated, also after a crash. */
export interface DataStore extends Store {
  write(key: string, content: Uint8Array | AsyncIterable<Uint8Array>, file?: { executable?: boolean }): Promise<number>;

  /** Needed only for a directory that stays empty. */
  makeDirectory(key: string): Promise<void>;

  /** Whether a file or a directory has the key. */
  has(key: string): Promise<boolean>;

  view(place: Place): StoreView;

  /**
   * Puts the files in place, or arranges for the pod to fetch them, and gives the pod wired to them.
   * Throws a `PermanentError` for a plan that cannot be met; any other error is retried.
   */
  stage(pod: Pod, place: Place, plan: StagePlan): Promise<Pod>;

  /**
   * Takes what the ended container left, durably. Gives `lost` where the pod went before it had handed that over.
   * `readPod` is a live read, so it is for when the pod is slow to do so.
   * Throws a `PermanentError` for an output that cannot be kept, such as a link; any other error is retried.
   */
  collect(
    place: Place,
    plan: CollectPlan,
    pod: { readPod(): Promise<Pod | undefined>; signal: AbortSignal },
  ): Promise<Collected | { lost: string }>;

  /** Drops the files of an attempt that has ended with no outputs, where the store holds those. */
  discard?(place: Place): Promise<void>;
}
