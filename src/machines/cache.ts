import { optionalMs } from "../spec/duration.js";
import type { CacheSummary, Waiting } from "../spec/summary.js";
import type { CacheFields } from "../spec/task.js";
import type { Effect, Outputs } from "./execution.js";

/* What the task machine and the workflow machine have in common where they use the cache. */

export interface CachePolicy {
  version: string;
  ignoreInputs: string[];
  maxAgeMs?: number;
  serialize: boolean;
}

export interface CacheUse {
  /** It may hold a reservation, or have a result to store. */
  open: boolean;
  lookup?: CacheSummary;
  /** The run whose equal execution it is waiting for. */
  behind?: string;
}

export type CacheEvent =
  | { type: "cacheBusy"; behind: string }
  | { type: "cacheHit"; lookup: CacheSummary; outputs: Outputs }
  | { type: "cacheMissed"; lookup: CacheSummary }
  | { type: "cacheClosed" };

export function cachePolicyOf(fields: CacheFields | undefined): CachePolicy | undefined {
  if (!fields) return undefined;
  const { version = "", ignoreInputs = [], maxAge, serialize = false } = fields;
  return { version, ignoreInputs, maxAgeMs: optionalMs(maxAge), serialize };
}

export function noteCache(use: CacheUse | undefined, event: { type: string }): CacheUse {
  const { type, ...facts } = event as CacheEvent & Partial<CacheUse>;
  if (type === "cacheBusy") return { open: true, behind: facts.behind };
  // A hit has given its reservation back before it is reported.
  return { open: type !== "cacheClosed" && type !== "cacheHit", lookup: facts.lookup ?? use?.lookup };
}

export function cacheEffect(state: string, use: CacheUse | undefined): Effect | undefined {
  if (state === "NotStarted.CheckingCache") return { type: "checkCache" };
  return use?.open && state.startsWith("Terminal") ? { type: "closeCache" } : undefined;
}

export function cacheWaiting(state: string, use: CacheUse | undefined): Waiting | undefined {
  if (state !== "NotStarted.CheckingCache" || use?.behind === undefined) return undefined;
  return { reason: "Cache", message: `the run ${use.behind} is computing the same result` };
}
