import type { AttemptResource } from "../../machines/task/types.js";
import { PermanentError } from "../../spec/failure.js";
import { PRIMARY_ANNOTATION, type Pod, type PodSpec, type Resource } from "../../spec/kubernetes.js";
import { backoff } from "../backoff.js";
import type { Job } from "../host/job.js";
import { aborted, sleep } from "../ports/clock.js";
import { ClusterError } from "../ports/cluster.js";
import { build, type Blueprint } from "./build.js";
import { attemptIdOf, ownerOf, placeOf } from "./identity.js";
import type { Ticket } from "./quota-gate.js";
import { refusalOf } from "./refusal.js";
import { judge, sight, takeEarlySightings, waitOf } from "./sighting.js";

const DEFAULT_GRACE_SECONDS = 30;

/** Creates the attempt's resource, exactly once, however long the cluster takes to accept it. */
export async function launch(job: Job<"task">, attempt: number): Promise<void> {
  const { services, run, signal } = job;
  const creation = new Creation(job, attempt);
  try {
    if (services.launchHold?.aborted === false) await waitForRelease(job, attempt, services.launchHold);
    for (let failures = 0; !signal.aborted;) {
      const result = await services.api
        .run("launch", run.id.uid, signal, () => creation.try())
        .catch((error: unknown) => ({ error }));
      if (result && !("error" in result)) return await reportCreated(job, attempt, result);
      if (signal.aborted) break;
      const refusal = result
        ? refusalOf(result.error)
        : ({ reason: "Quota", message: creation.ticket!.message } as const);
      if (refusal.reason === "Permanent") {
        return await job.send({
          type: "failed",
          attempt,
          failure: refusal.failure,
          permanent: true,
          active: creation.mayExist,
        });
      }
      if (refusal.reason === "CreateRefused") creation.leaveLine();
      await job.send({ type: "createDelayed", attempt, ...refusal });
      if (refusal.reason === "Quota") await creation.waitForQuota(result && refusal.message);
      else await sleep(services.clock, backoff(failures++, 100, 5000), signal);
    }
    // Saying that nothing was created spares an abort one live read for each task that was still waiting.
    if (!creation.mayExist) await job.send({ type: "stopped", attempt });
  } finally {
    creation.leaveLine();
  }
}

async function waitForRelease(job: Job<"task">, attempt: number, hold: AbortSignal): Promise<void> {
  const message = "the engine is temporary, and no command follows a run on it";
  await job.send({ type: "createDelayed", attempt, reason: "NoEngine", message });
  await aborted(AbortSignal.any([hold, job.signal]));
}

/** For an attempt that was closed while its create may have been in flight. */
export async function locate(job: Job<"task">, attempt: number): Promise<void> {
  const { services, run, signal } = job;
  const found = await services.api
    .run("urgent", run.id.uid, signal, () => new Creation(job, attempt).find())
    .catch((error: unknown) => {
      // What cannot be built or read was never created. If it was after all, it is a stray and goes on sight.
      if (!["Permanent", "CreateRefused"].includes(refusalOf(error).reason)) throw error;
    });
  await (found ? reportCreated(job, attempt, found) : job.send({ type: "stopped", attempt }));
}

class Creation {
  /** A create of ours may have been carried out without our hearing of it. */
  mayExist: boolean;
  ticket: Ticket | undefined;
  /** Not kept while it waits behind others, where there may be a hundred thousand. */
  private staged: Blueprint | undefined;
  /** It asks the server even where others wait for a quota, so that a run's own faults show at once. */
  private asksFirst: boolean;

  constructor(
    private readonly job: Job<"task">,
    private readonly attempt: number,
  ) {
    this.mayExist = job.repeated;
    this.asksFirst = !job.execution.index;
  }

  /** Gives the resource as the cluster has it, or nothing where it has joined those that wait for a quota. */
  async try(): Promise<Blueprint | undefined> {
    const { cluster, quota } = this.job.services;
    // Reading comes first, because a second create could be refused for the quota that the first one took.
    const earlier = this.mayExist ? await this.find() : undefined;
    if (earlier) return earlier;
    const blueprint = (this.staged ??= await this.stage());
    if (!this.ticket && !this.asksFirst && (this.ticket = quota.joinIfWaiting(blueprint.resource)))
      return (this.staged = undefined);
    this.job.signal.throwIfAborted();
    try {
      return { ...blueprint, resource: await cluster.create(blueprint.resource) };
    } catch (error) {
      const { status } = error as ClusterError;
      this.mayExist ||= !(status >= 400 && status < 500) || status === 408;
      const existing = status === 409 ? await this.find() : undefined;
      if (existing) return existing;
      throw error;
    }
  }

  async find(): Promise<Blueprint | undefined> {
    const { services, run } = this.job;
    const blueprint = this.staged ?? (await build(this.job, this.attempt));
    const { apiVersion, kind, metadata } = blueprint.resource;
    const resource = await services.cluster.read({
      apiVersion,
      kind,
      namespace: run.id.namespace,
      name: metadata.name!,
    });
    if (!resource) return undefined;
    if (ownerOf(resource, services.installation)?.uid === run.id.uid) return { ...blueprint, resource };
    throw new PermanentError("NameConflict", `${kind} ${metadata.name} exists and is not this run's`, "system");
  }

  waitForQuota(refusal: string | undefined): Promise<void> {
    if (refusal !== undefined) this.ticket?.refused(refusal);
    this.ticket ??= this.job.services.quota.join(this.staged!.resource, refusal!);
    return this.ticket.turn(this.job.signal);
  }

  /** One that is refused for another reason would otherwise hold up all who are behind it. */
  leaveLine(): void {
    this.ticket?.leave();
    this.ticket = undefined;
    this.asksFirst = true;
  }

  private async stage(): Promise<Blueprint> {
    const blueprint = await build(this.job, this.attempt);
    if (!blueprint.files) return blueprint;
    const place = placeOf(attemptIdOf(this.job, this.attempt));
    return {
      ...blueprint,
      resource: await this.job.services.dataStore!.stage(blueprint.resource as Pod, place, blueprint.files),
    };
  }
}

function reportCreated(job: Job<"task">, attempt: number, { resource, plugin }: Blueprint): Promise<void> {
  const { services, run, execution } = job;
  services.watcher.watch({ apiVersion: resource.apiVersion, kind: resource.kind }, run.id.namespace);
  const { verdict } = judge(services, plugin, resource);
  const wait = verdict.phase === "queued" ? waitOf(verdict) : undefined;
  return job.update((send) => {
    send({ type: "created", attempt, resource: describe(resource), wait, plugin });
    const sightings = takeEarlySightings(execution);
    if (verdict.phase !== "queued") sightings.push(resource);
    for (const sighting of sightings) sight(services, execution, attemptIdOf(job, attempt), sighting, send);
  });
}

function describe({ apiVersion, kind, metadata, spec }: Resource): AttemptResource {
  const pod = kind === "Pod" ? (spec as PodSpec) : undefined;
  const names = pod && [...pod.containers, ...(pod.initContainers ?? [])].map((container) => container.name);
  const primary = names?.find((name) => name === metadata.annotations?.[PRIMARY_ANNOTATION]);
  return {
    apiVersion,
    kind,
    name: metadata.name!,
    uid: metadata.uid!,
    graceMs: (pod?.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS) * 1000,
    containers: primary ? [...new Set([primary, ...names!])] : names,
  };
}
