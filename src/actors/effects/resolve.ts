import { planOf } from "../../machines/array/plan.js";
import { optionalMs } from "../../machines/task/policy.js";
import { PermanentError } from "../../spec/failure.js";
import { renderPolicy } from "../../spec/render.js";
import type { Job } from "../host/job.js";
import { taskPolicy } from "../run/births.js";
import type { ExecutionEvent } from "../run/records.js";
import { keepSuccesses } from "./recovery.js";
import { failureOfError } from "./refusal.js";
import { arrayScope, itemsOf, taskScope } from "./scope.js";

/** Machines evaluate nothing. They are told the results, which the log then holds. */
async function resolve(job: Job, evaluate: () => Promise<ExecutionEvent>): Promise<void> {
  const event = await evaluate().catch((error: unknown): ExecutionEvent => {
    if (error instanceof PermanentError) return { type: "unresolvable", failure: failureOfError(error) };
    throw error;
  });
  await job.send(event);
}

export function resolvePolicy(job: Job<"task">): Promise<void> {
  return resolve(job, async () => {
    const { template } = job.execution;
    const fields = renderPolicy(template, (await taskScope(job)).scope);
    return { type: "policyResolved", policy: taskPolicy(template, fields, job.run.accepted.settings.limits) };
  });
}

export function resolveArray(job: Job<"array">): Promise<void> {
  return resolve(job, async () => {
    const { run, execution } = job;
    const items = await itemsOf(job, execution);
    const plan = planOf(items.fields, items.count, run.accepted.settings.limits);
    const { deadline } = renderPolicy(
      { deadline: execution.template.deadline },
      arrayScope(run.id, execution.template),
    );
    return {
      type: "planned",
      plan: { ...plan, deadlineMs: optionalMs(deadline), kept: await keepSuccesses(job, items, plan.size) },
    };
  });
}
