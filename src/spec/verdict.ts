import type { Failure } from "./failure.js";
import type { JsonObject } from "./json.js";

/** Not finished. `unknown` means that the node is silent, so the last phase stands. */
export interface Progress {
  phase: "queued" | "initializing" | "running" | "unknown";
  /** What it waits for, such as `Unschedulable`. */
  reason?: string;
  message?: string;
  /** When the verdict will change although the resource has not, in epoch milliseconds. */
  recheckAt?: number;
}

export interface Success {
  phase: "succeeded";
  /** Absent where the outputs are files that the plugin's `collect` reads. */
  outputs?: JsonObject;
}

export interface Failed extends Failure {
  phase: "retryable-failure" | "permanent-failure";
}

export type Verdict = Progress | Success | Failed;

/** What an attempt keeps of its resource once that is gone. Times are epoch milliseconds. */
export interface Evidence {
  node?: string;
  exitCode?: number;
  imageDigest?: string;
  /** The memory limit that it ran with. */
  memory?: string;
  startedAt?: number;
  finishedAt?: number;
}

/** What keeps a pipeline's workers from working. */
export interface WorkerProblem {
  reason: string;
  message: string;
  /** Absent where it is the Deployment's own. */
  pod?: string;
  /** It counts only if it lasts. */
  mayPass?: boolean;
}
