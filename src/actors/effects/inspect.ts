import type { Deadline } from "../../machines/execution.js";
import type { Job } from "../host/job.js";
import { sleep } from "../ports/clock.js";
import type { Execution } from "../run/execution.js";
import { attemptIdOf, refOf } from "./identity.js";
import { inspectWorkers } from "./pipeline/inspect.js";
import { sight, sightAbsence } from "./sighting.js";

const COLLECTING_POLL_MS = 100;

/** A live read, which is the only thing that can say that a resource is gone. */
export async function inspect(job: Job<"task">, number: number): Promise<void> {
  const { services, run, execution, signal } = job;
  const attempt = execution.context.attempts[number];
  if (!attempt?.resource || !attempt.active) return;
  const ref = refOf(run.id.namespace, attempt.resource);
  const found = await services.api.run("urgent", run.id.uid, signal, () => services.cluster.read(ref));
  await job.update((send) => {
    if (found?.metadata.uid === ref.uid) sight(services, execution, attemptIdOf(job, number), found, send);
    else sightAbsence(number, ref.name, send);
  });
}

/** It looks first, so that a pod that finished in time while we were not watching keeps its result. */
export async function deliverDeadline(job: Job, { name, attempt, at }: Deadline): Promise<void> {
  const { clock } = job.services;
  await sleep(clock, at - clock.now(), job.signal);
  if (job.signal.aborted) return;
  if (job.execution.is("pipeline")) await inspectWorkers(job as Job<"pipeline">);
  else await (attempt === undefined ? inspectChildren(job) : inspect(job as Job<"task">, attempt));
  if (!job.signal.aborted && name !== "recheck") await job.send({ type: "deadlinePassed", name, attempt });
}

async function inspectChildren(job: Job): Promise<void> {
  const look = async (child: Execution): Promise<void> => {
    if (!child.is("task")) return inspectChildren(job.on(child));
    if (!child.status.ending) await inspect(job.on(child), child.context.attempts.length - 1);
    while (child.state === "Started.Collecting" && !job.signal.aborted)
      await sleep(job.services.clock, COLLECTING_POLL_MS, job.signal);
  };
  await Promise.all([...(job.execution.liveChildren ?? [])].map(look));
}
