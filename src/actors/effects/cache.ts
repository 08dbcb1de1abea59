import type { CachePolicy } from "../../machines/cache.js";
import { cacheKey } from "../cache/key.js";
import type { Job } from "../host/job.js";
import { tokenKey } from "../pools/pools.js";
import type { Execution } from "../run/execution.js";
import { resolve } from "./resolve.js";

type CachedJob = Job<"task" | "workflow">;

function policyOf(execution: Execution): CachePolicy {
  return execution.is("task")
    ? execution.context.policy!.cache!
    : (execution as Execution<"workflow">).context.plan!.cache!;
}

export function checkCache(job: CachedJob): Promise<void> {
  const { services, run, execution, signal } = job;
  const { cache, reservations } = services;
  const policy = policyOf(execution);
  const holder = tokenKey(run.id.uid, execution.path, 0);
  return resolve(job, async () => {
    const key = await cacheKey(job, policy);
    let lookup = await cache.lookUp(run.id.namespace, key, policy.maxAgeMs);
    if (!lookup.outputs && policy.serialize) {
      const behind = reservations.rivalOf(key, holder);
      await Promise.all([
        reservations.acquire(holder, { key, run: run.id.name }, signal),
        behind && job.send({ type: "cacheBusy", behind }),
      ]);
      signal.throwIfAborted();
      // Whoever had the key before may have stored the result.
      lookup = await cache.lookUp(run.id.namespace, key, policy.maxAgeMs);
    }
    if (!lookup.outputs) return { type: "cacheMissed", lookup: lookup.summary };
    await reservations.release(holder);
    return { type: "cacheHit", lookup: lookup.summary, outputs: lookup.outputs };
  });
}

/** A result with failures in it, even tolerated ones, is not one to hand on. */
export async function closeCache(job: CachedJob): Promise<void> {
  const { services, run, execution } = job;
  const { outcome, cache, finishedAt } = execution.context;
  if (outcome?.phase === "Succeeded" && cache?.lookup && execution.failuresWithin === 0) {
    await services.cache.store(run.id.namespace, {
      key: cache.lookup.key,
      version: policyOf(execution).version,
      run: run.id.name,
      uid: run.id.uid,
      node: execution.path || undefined,
      storedAt: new Date(finishedAt!).toISOString(),
      outputs: outcome.outputs,
    });
  }
  await services.reservations.release(tokenKey(run.id.uid, execution.path, 0));
  await job.send({ type: "cacheClosed" });
}
