import { once } from "node:events";
import { messageOf } from "../../spec/text.js";
import type { Job } from "../host/job.js";
import { hasWarningsWorthKeeping, LogArchive, readWarnings } from "./archive.js";
import { attemptIdOf, placeOf, refOf } from "./identity.js";
import { sight, sightAbsence } from "./sighting.js";

/** Following a log to its end holds a stream open. Beyond this many, a pod's logs are taken as they stand. */
const MOST_FOLLOWED = 200;
/** How long a stop waits for the logs to open, and how long they may stand still once the containers have ended. */
const LOG_PATIENCE_MS = 5000;
/** How long the logs of a pod that has ended may stand still. */
const ARCHIVE_MS = 10 * 60_000;

/**
 * Deletes a resource that still runs, while our finalizer holds it. A kubelet drops a deleted pod's logs as soon as
 * its containers end, so they are opened first and followed to their end.
 */
export async function stop(job: Job<"task">, number: number): Promise<void> {
  const { services, run, execution, signal } = job;
  const { api, cluster, followedLogs } = services;
  const attempt = execution.context.attempts[number]!;
  const ref = refOf(run.id.namespace, attempt.resource!);
  const archive = new LogArchive(job, attempt);
  const stopped = once(signal, "abort");
  try {
    const deleted = await api.run("urgent", run.id.uid, signal, async () => {
      if (archive.containers.length > 0 && followedLogs.size < MOST_FOLLOWED) followedLogs.add(archive);
      archive.giveUpAfter(LOG_PATIENCE_MS);
      await archive.open(followedLogs.has(archive));
      archive.giveUpAfter();
      return cluster.delete(ref);
    });
    const sighted = job.update((send) => {
      if (deleted) sight(services, execution, attemptIdOf(job, number), deleted, send);
      else sightAbsence(number, ref.name, send);
    });
    const saving = archive.save();
    await Promise.all([sighted, Promise.race([saving, stopped])]);
    archive.giveUpAfter(LOG_PATIENCE_MS);
    await job.send({
      type: "deleted",
      attempt: number,
      savedLogs: [...(attempt.deleted?.savedLogs ?? []), ...(await saving)],
    });
  } finally {
    archive.close();
    followedLogs.delete(archive);
  }
  await stopped;
}

/** Keeps what an ended resource has to say, and lets it go. */
export async function remove(job: Job<"task">, number: number): Promise<void> {
  const { services, run, execution, signal } = job;
  const { api, quota, reaper, dataStore, logger } = services;
  const { namespace, uid } = run.id;
  const attempt = execution.context.attempts[number]!;
  const ref = refOf(namespace, attempt.resource!);
  quota.nudge(namespace);
  // A pod that has ended may still count against a quota on objects.
  const warnings = await api.run(quota.hasWaiters(namespace) ? "urgent" : "cleanUp", uid, signal, async () => {
    const archive = new LogArchive(job, attempt);
    try {
      archive.giveUpAfter(ARCHIVE_MS);
      await archive.open(false);
      await archive.save();
    } finally {
      archive.close();
    }
    const events = hasWarningsWorthKeeping(job, attempt) ? await readWarnings(services, ref) : [];
    await reaper.remove(ref, attempt.deleted !== undefined);
    return [...events, ...archive.gaps];
  });
  quota.nudge(namespace);
  if (attempt.failure || execution.context.outcome?.phase === "Aborted") {
    await dataStore?.discard?.(placeOf(attemptIdOf(job, number))).catch((error: unknown) => {
      logger.warn({ ...ref, error: messageOf(error) }, "an attempt's files stay until its run is removed");
    });
  }
  await job.send({ type: "removed", attempt: number, warnings: warnings.length > 0 ? warnings : undefined });
}
