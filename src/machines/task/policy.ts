import { optionalMs } from "../../spec/duration.js";
import type { PolicyFields } from "../../spec/task.js";
import { cachePolicyOf, type CachePolicy } from "../cache.js";

/** Logged with each run, so that a later release with other defaults replays it unchanged. */
export const DEFAULTS = {
  retries: 0,
  systemRetries: 3,
  backoff: { initialMs: 1000, factor: 2, maxMs: 60_000 },
  /** How long a create is tried again after a refusal, which may be a service account that is still being made. */
  refusalMs: 30_000,
  /** Added to a resource's grace period to give the stop deadline. */
  stopMarginMs: 60_000,
  parallelism: 100,
};

export type Defaults = typeof DEFAULTS;

export interface PoolRequest {
  name: string;
  tokens: number;
  priority: number;
}

export interface Policy extends Omit<Defaults, "parallelism"> {
  timeoutMs?: number;
  queueTimeoutMs?: number;
  deadlineMs?: number;
  pool?: PoolRequest;
  cache?: CachePolicy;
}

export function policyOf(fields: PolicyFields, defaults: Defaults): Policy {
  const initialMs = optionalMs(fields.backoff?.initial) ?? defaults.backoff.initialMs;
  const pool = typeof fields.pool === "string" ? { name: fields.pool } : fields.pool;
  return {
    retries: fields.retries ?? defaults.retries,
    systemRetries: fields.systemRetries ?? defaults.systemRetries,
    backoff: {
      initialMs,
      factor: fields.backoff?.factor ?? defaults.backoff.factor,
      maxMs: optionalMs(fields.backoff?.max) ?? Math.max(initialMs, defaults.backoff.maxMs),
    },
    refusalMs: defaults.refusalMs,
    stopMarginMs: defaults.stopMarginMs,
    timeoutMs: optionalMs(fields.timeout),
    queueTimeoutMs: optionalMs(fields.queueTimeout),
    deadlineMs: optionalMs(fields.deadline),
    cache: cachePolicyOf(fields.cache),
    pool: pool && { name: pool.name, tokens: pool.tokens ?? 1, priority: pool.priority ?? 0 },
  };
}

export function backoffMs({ backoff }: Policy, failures: number): number {
  if (backoff.initialMs === 0) return 0;
  return Math.round(Math.min(backoff.initialMs * backoff.factor ** (failures - 1), backoff.maxMs));
}
