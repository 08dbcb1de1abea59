import { createHash } from "node:crypto";
import { MOST_QUEUED } from "../../machines/schedule/agenda.js";
import type { Entry } from "../../machines/schedule/types.js";
import { instantsAfter, zonedTime } from "../../spec/cron.js";
import {
  API_VERSION,
  SCHEDULED_TIME_ANNOTATION,
  type RunDocument,
  type ScheduleDocument,
} from "../../spec/document.js";
import { PermanentError, type Failure } from "../../spec/failure.js";
import type { Summary } from "../../spec/summary.js";
import { clip } from "../../spec/text.js";
import type { Job } from "../host/job.js";
import { CommitTooLarge } from "../host/run-host.js";
import { digestOf } from "../intake/naming.js";
import { settingsOf } from "../intake/request.js";
import type { Accepted, ExecutionEvent } from "../run/records.js";
import { rootNode } from "../run/unit.js";
import { failureOfError } from "./refusal.js";
import { endOf, findSpawned, spawn, spawnedUid } from "./spawn.js";

type ScheduleJob = Job<"schedule">;

const UPCOMING = 5;
const BACKFILL_PART = 100;
/** For this long after a take-over, a run that ended in the outage may still look as if it were in progress. */
const RECOVERY_MS = 10_000;
const MESSAGE_CHARACTERS = 300;
/** What a DNS label has left beside the instant. */
const PREFIX_CHARACTERS = 47;

/** The instant is in UTC, where none comes twice. */
function scheduledRunName(schedule: string, instant: number): string {
  const hash = (): string => createHash("sha256").update(schedule).digest("hex").slice(0, 8);
  const prefix =
    schedule.length <= PREFIX_CHARACTERS ? schedule : `${schedule.slice(0, PREFIX_CHARACTERS - 9)}-${hash()}`;
  return `${prefix}-${new Date(instant).toISOString().slice(0, 19).replaceAll(/[-:]/g, "").replace("T", "-")}`;
}

export function planInstants({ services, run, execution, ...job }: ScheduleJob, round: number): Promise<void> {
  return job.update((send) => {
    const { rule, cursor, queue, oversleptAt = -Infinity } = execution.context;
    const now = services.clock.now();
    const oldest = now - (rule.catchUpMs ?? Infinity);
    let [next] = instantsAfter(rule, cursor, 1);
    const tooLate = next !== undefined && next < oldest ? { from: next, to: oldest - 1 } : undefined;
    if (tooLate) [next] = instantsAfter(rule, tooLate.to, 1);
    const due: number[] = [];
    for (
      ;
      next !== undefined && next <= now && queue.length + due.length < MOST_QUEUED;
      [next] = instantsAfter(rule, next, 1)
    )
      due.push(next);
    const awayUntil = Math.max(oversleptAt, (run.claimedAt ?? -Infinity) + RECOVERY_MS);
    const missed = due.filter((instant) => instant <= awayUntil).length;
    const upcoming = next === undefined ? [] : [next, ...instantsAfter(rule, next, UPCOMING - 1)];
    send({ type: "instantsPlanned", round, due, missed, tooLate, upcoming });
  });
}

/** An instant that is still to come is left to its time. */
export function planBackfill({ services, execution, ...job }: ScheduleJob, after: number): Promise<void> {
  return job.update((send) => {
    const { id, to } = execution.context.backfill!;
    const last = Math.min(to, services.clock.now());
    const instants = instantsAfter(execution.context.rule, after, BACKFILL_PART).filter((instant) => instant <= last);
    send({ type: "backfillPlanned", id, after, instants, isLast: instants.length < BACKFILL_PART });
  });
}

export async function startScheduledRun(job: ScheduleJob, serial: number): Promise<void> {
  const { run } = job;
  const [entry, schedule] = await job.read(
    () => [entryOf(job, serial), run.accepted.document as ScheduleDocument] as const,
  );
  if (!entry) return;
  const name = scheduledRunName(run.id.name, entry.instant);
  // With the serial, a name that retention has freed gets a new uid.
  const uid = spawnedUid(run.id, String(serial));
  try {
    // A run that exists stands, even where its definition no longer fits the schedule.
    const holder =
      (await findSpawned(job, name)) ?? (await spawn(job, await acceptanceOf(job, schedule, entry, { name, uid })));
    if (holder && !isOwn(job, holder))
      throw new PermanentError("NameConflict", `the run ${name} exists and is not this schedule's`, "system");
    await job.send({ type: "runStarted", serial, name, existed: holder && holder.uid !== uid ? true : undefined });
  } catch (thrown) {
    const error =
      thrown instanceof CommitTooLarge
        ? new PermanentError("WorkflowInvalid", "with its definitions, the run is too large for the log")
        : thrown;
    if (!(error instanceof PermanentError)) throw error;
    await job.send({ type: "runEnded", serial, phase: "Failed", failure: brief(failureOfError(error)) });
  }
}

export function followScheduledRun(job: ScheduleJob, serial: number): Promise<void> {
  return follow(job, serial);
}

/** The run may or may not have started. */
export function stopScheduledRun(job: ScheduleJob, serial: number): Promise<void> {
  const what = job.execution.status.ending ? "was aborted" : "replaced it with a later run";
  return follow(job, serial, () => ({ type: "abortRequested", reason: `its schedule ${job.run.id.name} ${what}` }));
}

async function follow(job: ScheduleJob, serial: number, directive?: () => ExecutionEvent): Promise<void> {
  const entry = entryOf(job, serial);
  if (!entry) return;
  const name = scheduledRunName(job.run.id.name, entry.instant);
  const known = await findSpawned(job, name);
  if (!known || !isOwn(job, known)) return job.send({ type: "runEnded", serial, phase: "Aborted" });
  const summary = await endOf(job, name, directive);
  if (!summary) return;
  const phase = summary.phase as NonNullable<Entry["phase"]>;
  await job.update((send) => {
    if (entry.name === undefined) send({ type: "runStarted", serial, name });
    send({ type: "runEnded", serial, phase, failure: summary.failure && brief(summary.failure) });
  });
}

async function acceptanceOf(
  { services, run }: ScheduleJob,
  schedule: ScheduleDocument,
  { instant }: Entry,
  identity: { name: string; uid: string },
): Promise<Accepted> {
  const { namespace, name, uid } = run.id;
  const { task, workflow, ref, inputs, timeZone } = schedule.spec;
  const { labels, annotations } = schedule.metadata;
  const definitions = await services.definitions.pin(namespace, rootNode(schedule));
  const document = {
    apiVersion: API_VERSION,
    kind: (workflow ?? (ref && definitions[ref]!.spec.workflow)) ? "Workflow" : "Task",
    metadata: {
      name: identity.name,
      labels,
      annotations: { ...annotations, [SCHEDULED_TIME_ANNOTATION]: zonedTime(instant, timeZone) },
    },
    spec: task ?? workflow ?? { ref, inputs },
  } as RunDocument;
  return {
    type: "accepted",
    namespace,
    ...identity,
    document,
    digest: digestOf(document),
    settings: settingsOf(services),
    definitions,
    parent: { name, uid, node: "", depth: 0 },
  };
}

function entryOf({ execution }: ScheduleJob, serial: number): Entry | undefined {
  return execution.context.active.find((entry) => entry.serial === serial);
}

/** By name, so that a schedule that is deleted and made again does not run an instant twice. */
function isOwn({ run }: ScheduleJob, { parent, waiting }: Summary): boolean {
  return parent ? parent.name === run.id.name : waiting?.reason === "Parked";
}

function brief({ code, blame, message }: Failure): Failure {
  return { code, blame, message: clip(message, MESSAGE_CHARACTERS) };
}
