import { createHash } from "node:crypto";
import type { RunId, Summary } from "../../spec/summary.js";
import type { Job } from "../host/job.js";
import { RunHost } from "../host/run-host.js";
import { uidOf } from "../intake/naming.js";
import { findRun } from "../intake/submit.js";
import { sleep } from "../ports/clock.js";
import type { Accepted, ExecutionEvent } from "../run/records.js";
import { runSummary } from "../run/summary.js";

/* For a run that starts other runs: a workflow with a child run, and a schedule. */

/** A parked run is not coming back within this term. */
const PARKED_PAUSE_MS = 60_000;

/** It follows from the parent, so that starting it again finds the same run. */
export function spawnedUid(parent: RunId, key: string): string {
  return uidOf(createHash("sha256").update(`${parent.uid} child ${key}`).digest());
}

export async function findSpawned({ services, run }: Job, name: string): Promise<Summary | undefined> {
  return (await findRun({ services, supervisor: services.supervisor, namespace: run.id.namespace, name }))?.summary;
}

/** Starts the run, unless its name is taken, and then gives the run that has it. */
export async function spawn(job: Job, accepted: Accepted): Promise<Summary | undefined> {
  const { supervisor } = job.services;
  job.signal.throwIfAborted();
  if (!supervisor.peek(accepted) && (await supervisor.accept(accepted))) return undefined;
  const holder = await findSpawned(job, accepted.name);
  if (!holder) throw new Error(`the name ${accepted.name} was taken a moment ago`);
  return holder;
}

/** Passes the directive on to a run that exists, and waits for its end. Nothing where the job is cancelled or the run parked. */
export function endOf(
  { services, run, signal }: Job,
  name: string,
  directive?: () => ExecutionEvent,
): Promise<Summary | undefined> {
  const { supervisor, bulletin, clock } = services;
  const { namespace } = run.id;
  return supervisor.withRun({ namespace, name }, async (live) => {
    if (!live) return (await bulletin.find(namespace, name))?.summary;
    if (!(live instanceof RunHost)) return sleep(clock, PARKED_PAUSE_MS, signal).then(() => undefined);
    if (directive && !signal.aborted) await live.update(live.run.root, (send) => send(directive()), true);
    return live.until((spawned) => spawned.root.status.outcome && runSummary(spawned), signal);
  });
}
