/** What a container needs in place before it starts. The host does the I/O and sets the variables. */
export interface StagePlan {
  /** The container of the pod that gets the files and the variables. */
  container: string;
  /**
   * Variable name to a small file of the attempt, whose path the variable holds. The container writes those with no
   * content. A name is plain, or in a pod it may be an absolute path, as in `in` and `out`.
   */
  documents: Record<string, { name: string; content?: string | Uint8Array }>;
  /** Path to file reference. A relative path is under `$SORTIE_FILES`. */
  in: Record<string, string>;
  /** Output name to path, likewise. */
  out: Record<string, string>;
  /** Whether to provide `$SORTIE_CHECKPOINT`, a directory that all attempts of the execution share. */
  checkpoint: boolean;
}

/** How an attempt's container will see the store. */
export interface StoreView {
  /** What `$SORTIE_FILES` will hold. Documents with plain names are in its parent. */
  files: string;
  /** It is a process on the engine's machine, with no image, volumes or Secrets. */
  isLocal: boolean;
}

/** What to take from an attempt that succeeded. */
export interface CollectPlan {
  /** Names of documents to read. */
  documents: string[];
  /** As in the stage plan. */
  out: Record<string, string>;
}

export interface Collected {
  /** By name. A document that was not written is absent; one past the output limit gives only its size. */
  documents: Record<string, { content: Uint8Array } | { tooLarge: number }>;
  /** Output name to file reference. A file that was not written is absent. */
  references: Record<string, string>;
}

/** A file reference is this, then the key in the data store, which starts with the namespace. */
export const REFERENCE_PREFIX = "sortie://";

/** The name of the volume through which a pod gets its files. */
export const STORE_VOLUME = "sortie-data";
