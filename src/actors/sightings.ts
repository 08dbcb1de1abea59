import { DEPLOYMENT, INSTALLATION_LABEL, isKind, POD, type Pod } from "../spec/kubernetes.js";
import { messageOf } from "../spec/text.js";
import { nameFor, ownerOf, pipelineOf, type AttemptId, type PipelineId } from "./effects/identity.js";
import { workersOf } from "./effects/pipeline/workers.js";
import { sight } from "./effects/sighting.js";
import { RunHost } from "./host/run-host.js";
import type { Hint, HintBatch, Listing } from "./ports/hints.js";
import type { Execution } from "./run/execution.js";
import type { Services } from "./services.js";
import { executionOf, Strays } from "./strays.js";
import type { Supervisor } from "./supervisor.js";

interface ListInProgress {
  beganAt: number;
  /** The uids that have reached their runs since it began. */
  seen: Set<string>;
  /** A pipeline that was loaded later has missed a part of it. */
  pipelines: RunHost[];
}

/** Takes the hints from NATS to the runs that they concern, and makes up for those that never came. */
export class Sightings {
  private last: { watcher: string; sequence: number } | undefined;
  private readonly listings = new Map<string, ListInProgress>();
  private readonly strays: Strays;

  constructor(
    private readonly services: Services,
    private readonly supervisor: Supervisor,
  ) {
    this.strays = new Strays(services);
  }

  receive({ watcher, sequence, hints, listing }: HintBatch): void {
    const { clock, logger, metrics } = this.services;
    metrics.count("hints", undefined, hints.length);
    if (this.last?.watcher === watcher && sequence !== this.last.sequence + 1) {
      if (sequence > this.last.sequence) metrics.count("hintsDropped", "lost", sequence - this.last.sequence - 1);
      this.listings.clear();
      this.services.watcher.relist();
    }
    this.last = { watcher, sequence };
    if (listing?.edge === "begin") {
      const pipelines = this.hostsIn(listing).filter(({ run }) => run.root.is("pipeline"));
      this.listings.set(keyOf(listing), { beganAt: clock.now(), seen: new Set(), pipelines });
    }
    for (const hint of hints) {
      try {
        this.route(hint);
      } catch (error) {
        logger.warn(
          { name: hint?.resource?.metadata?.name, error: messageOf(error) },
          "skipped a resource that cannot be read",
        );
      }
    }
    if (listing?.edge === "end") this.lookForUnlisted(listing);
  }

  private route(hint: Hint): void {
    const { resource } = hint;
    const { installation, reaper } = this.services;
    if (resource.metadata.labels?.[INSTALLATION_LABEL] !== installation || reaper.hasRemoved(resource)) return;
    const owner = ownerOf(resource, installation) ?? pipelineOf(resource, installation);
    if (!owner) return this.strays.report(hint);
    const host = this.supervisor.peek(owner);
    if (this.supervisor.entryOf(owner)?.uid !== owner.uid) return this.strays.sweep(hint, owner);
    if (host === "loading") this.services.metrics.count("hintsDropped", "loading");
    if (host === "loading" && hasEnded(hint)) {
      // Any other hint can wait for the list that follows the loading.
      this.supervisor.wake(owner).then(
        () => this.route(hint),
        () => undefined,
      );
    }
    if (!(host instanceof RunHost)) return this.noteSeen(hint);
    const execution = executionOf(host.run, owner);
    if (execution?.is("task")) this.tellTask(host, execution, hint, owner as AttemptId);
    else if (execution?.is("pipeline")) this.tellPipeline(host, execution, hint, owner as PipelineId);
    else this.strays.report(hint, owner);
  }

  private noteSeen({ resource }: Hint): void {
    for (const { seen } of this.listings.values()) seen.add(resource.metadata.uid!);
  }

  private tellTask(host: RunHost, task: Execution<"task">, hint: Hint, owner: AttemptId): void {
    const { resource, gone, partial } = hint;
    this.noteSeen(hint);
    host.hint(task, (send) => {
      const attempt = task.context.attempts[owner.attempt]!;
      const isTheAttempts = attempt.resource?.uid === resource.metadata.uid && !attempt.removed;
      const records = host.run.length;
      if (isTheAttempts ? !partial : !gone) sight(this.services, task, owner, resource, send);
      if (host.run.length === records) this.services.metrics.count("hintsRepeated");
      const isUnsure = isTheAttempts && (gone ?? partial) && task.context.attempts[owner.attempt]!.active;
      if (isUnsure) host.jobs.inspect(task, owner.attempt);
    });
  }

  private tellPipeline(host: RunHost, pipeline: Execution<"pipeline">, hint: Hint, owner: PipelineId): void {
    const { resource } = hint;
    if (isKind(resource, POD)) workersOf(pipeline).notePod(hint, owner.version, this.services.clock.now());
    else if (isKind(resource, DEPLOYMENT) && resource.metadata.name === nameFor(owner))
      workersOf(pipeline).noteDeployment(hint);
    else return;
    this.noteSeen(hint);
    review(host, pipeline);
  }

  private lookForUnlisted(listing: Listing): void {
    const list = this.listings.get(keyOf(listing));
    this.listings.delete(keyOf(listing));
    if (!list) return;
    this.services.metrics.count("sweeps");
    const { beganAt, seen, pipelines } = list;
    for (const host of pipelines) {
      const pipeline = host.run.root as Execution<"pipeline">;
      const { applied } = pipeline.context;
      if (isKind(listing, POD)) {
        workersOf(pipeline).noteList(beganAt, seen);
        review(host, pipeline);
      } else if (isKind(listing, DEPLOYMENT) && applied?.deployment && applied.at <= beganAt) {
        if (!seen.has(applied.deployment.uid) && isKept(pipeline)) host.jobs.inspect(pipeline);
      }
    }
    for (const host of this.hostsIn(listing)) {
      for (const execution of host.run.live) {
        const attempt = execution.is("task") ? execution.context.attempts.at(-1) : undefined;
        if (!attempt?.active || !attempt.resource || !isKind(attempt.resource, listing)) continue;
        if (attempt.createdAt! <= beganAt && !seen.has(attempt.resource.uid))
          host.jobs.inspect(execution, attempt.number);
      }
    }
  }

  private hostsIn({ namespace }: Listing): RunHost[] {
    return this.supervisor
      .entries()
      .filter((entry) => (namespace ?? entry.namespace) === entry.namespace)
      .map((entry) => this.supervisor.peek(entry))
      .filter((host) => host instanceof RunHost);
  }
}

/** Many hints in a row make one review. */
const underReview = new WeakSet<Execution>();

function review(host: RunHost, pipeline: Execution<"pipeline">): void {
  if (underReview.has(pipeline)) return;
  underReview.add(pipeline);
  host.hint(pipeline, (send) => {
    underReview.delete(pipeline);
    const workers = workersOf(pipeline);
    const seen = workers.report(pipeline.context);
    if (seen) send(seen);
    if (isKept(pipeline) && workers.suspectsDrift(pipeline.context)) host.jobs.inspect(pipeline);
  });
}

/** Whether its Deployment would be put back. */
function isKept({ state, status }: Execution): boolean {
  return !status.ending && state !== "Failed";
}

function hasEnded({ resource, gone }: Hint): boolean {
  const phase = (resource as Pod).status?.phase;
  return gone === true || phase === "Succeeded" || phase === "Failed";
}

function keyOf({ apiVersion, kind, namespace }: Listing): string {
  return `${apiVersion} ${kind} ${namespace}`;
}
