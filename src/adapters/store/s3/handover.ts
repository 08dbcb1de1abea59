import type { BucketAddress } from "./bucket.js";

// What the engine and a pod's helpers tell each other. The pod has no Kubernetes credentials, so the bucket carries it.

/** A helper's second argument, after its command. `fetch` then has one argument for each `Input`. */
export interface Job {
  address: BucketAddress;
  /** The work directory. */
  work: string;
  attempt: string;
  checkpoint?: { key: string; directory: string };
}

export type Command = "fetch" | "collect" | "checkpoint";

/** Where the image has the helper. */
export const PROGRAM = "/helper.mjs";
/** The command of a helper's preStop hook. */
export const AWAIT_HANDLER = "await-handler";

/** The collector's answer. It is written last, so all that it names is there. */
export type Manifest =
  | {
      /** A small document is here, which saves a request at each end. With only a size, it has its own key. */
      documents: { name: string; size: number; base64?: string }[];
      /** The names of the outputs that were written. */
      outputs: string[];
    }
  | { invalid: string };

/** The pod rules blame this exit code on the system. */
export const SYSTEM_FAILURE = 247;

/** The engine writes the `CollectPlan` here once the primary container has succeeded. */
export function requestKey(attempt: string): string {
  return `${attempt}/handover/request.json`;
}

export function manifestKey(attempt: string): string {
  return `${attempt}/handover/manifest.json`;
}

export function documentKey(attempt: string, name: string): string {
  return `${attempt}/documents/${name}`;
}

/** Waiting adds about a tenth to the time already spent, so short tasks end quickly and long ones ask rarely. */
export function pollDelayMs(waitedMs: number): number {
  return Math.min(Math.max(waitedMs / 10, 50), 5000);
}
