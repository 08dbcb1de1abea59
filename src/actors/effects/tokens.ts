import { PermanentError } from "../../spec/failure.js";
import type { Job } from "../host/job.js";
import { tokenKey } from "../pools/pools.js";
import { failureOfError } from "./refusal.js";

export async function acquireToken(job: Job<"task">, attempt: number): Promise<void> {
  const { services, run, execution, signal } = job;
  const { name, tokens, priority } = execution.context.policy!.pool!;
  const key = tokenKey(run.id.uid, execution.path, attempt);
  const since = execution.context.attempts[attempt]!.queuedAt;
  try {
    const pool = services.pools.configured.get(name);
    if (!pool) throw new PermanentError("UnknownPool", services.pools.describeUnknown(name));
    const isGranted = await pool.acquire(
      { key, namespace: run.id.namespace, run: run.id.name, tokens, priority, since },
      signal,
    );
    // The machine may no longer want it. Its state then calls for a release, which comes after this.
    if (isGranted) await job.send({ type: "tokenGranted", attempt });
  } catch (error) {
    if (!(error instanceof PermanentError)) throw error;
    await job.send({ type: "failed", attempt, failure: failureOfError(error), permanent: true, active: false });
  }
}

export async function releaseToken(job: Job<"task">, attempt: number): Promise<void> {
  const { services, run, execution } = job;
  await services.pools.release(execution.context.policy!.pool!.name, tokenKey(run.id.uid, execution.path, attempt));
  await job.send({ type: "tokenReleased", attempt });
}
