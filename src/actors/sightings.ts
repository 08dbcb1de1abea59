import { LRUCache } from "lru-cache";
import type { Pod } from "../spec/kubernetes.js";
import { messageOf } from "../spec/text.js";
import { ownerOf, type AttemptId } from "./effects/identity.js";
import { sight } from "./effects/sighting.js";
import { RunHost } from "./host/run-host.js";
import type { Hint, HintBatch, Listing } from "./ports/hints.js";
import type { Services } from "./services.js";
import type { Supervisor } from "./supervisor.js";

/** Takes the hints from NATS to the runs that they concern, and makes up for those that never came. */
export class Sightings {
  private last: { watcher: string; sequence: number } | undefined;
  /** The lists in progress, each with the uids that have been seen since it began. */
  private readonly listings = new Map<string, { beganAt: number; seen: Set<string> }>();
  private readonly reported = new LRUCache<string, true>({ max: 10_000 });

  constructor(
    private readonly services: Services,
    private readonly supervisor: Supervisor,
  ) {}

  receive({ watcher, sequence, hints, listing }: HintBatch): void {
    if (this.last?.watcher === watcher && sequence !== this.last.sequence + 1) {
      this.listings.clear();
      this.services.watcher.relist();
    }
    this.last = { watcher, sequence };
    if (listing?.edge === "begin")
      this.listings.set(keyOf(listing), { beganAt: this.services.clock.now(), seen: new Set() });
    for (const hint of hints) this.route(hint);
    if (listing?.edge === "end") this.lookForUnlisted(listing);
  }

  private route(hint: Hint): void {
    const { resource, gone, partial } = hint;
    const owner = ownerOf(resource, this.services.installation);
    if (!owner || this.services.reaper.hasRemoved(resource)) return;
    for (const { seen } of this.listings.values()) seen.add(resource.metadata.uid!);
    const host = this.supervisor.peek(owner);
    if (host === undefined) return this.sweep(hint, owner);
    if (host === "loading" && hasEnded(hint)) {
      // Any other hint can wait for the list that follows the loading.
      this.supervisor.wake(owner).then(
        () => this.route(hint),
        () => undefined,
      );
    }
    if (!(host instanceof RunHost)) return;
    const execution = host.run.id.uid === owner.uid ? host.run.find(owner.path) : undefined;
    if (!execution?.is("task") || owner.attempt >= execution.context.attempts.length) return this.reportUnknown(hint);
    host.hint(execution, (send) => {
      const attempt = execution.context.attempts[owner.attempt]!;
      const isTheAttempts = attempt.resource?.uid === resource.metadata.uid && !attempt.removed;
      if (isTheAttempts ? !partial : !gone) sight(this.services, execution, owner, resource, send);
      const isUnsure = isTheAttempts && (gone ?? partial) && execution.context.attempts[owner.attempt]!.active;
      if (isUnsure) host.jobs.inspect(execution, owner.attempt);
    });
  }

  /** The resource was seen before this reads the state, so a run that is new since then cannot be taken for closed. */
  private sweep(hint: Hint, owner: AttemptId): void {
    const { bulletin, reaper, logger } = this.services;
    if (hint.gone || this.reported.has(hint.resource.metadata.uid!)) return;
    bulletin.find(owner.namespace, owner.name).then(
      (settled) => {
        if (settled?.summary.uid === owner.uid) reaper.removeStray(hint.resource, owner);
        else if (!this.supervisor.peek(owner)) this.reportUnknown(hint);
      },
      (error: unknown) => logger.warn({ ...owner, error: messageOf(error) }, "the sweep could not look a run up"),
    );
  }

  /** It may be live work that a restored backup has forgotten, so it is left alone. */
  private reportUnknown({ resource: { kind, metadata } }: Hint): void {
    if (this.reported.has(metadata.uid!)) return;
    this.reported.set(metadata.uid!, true);
    const { namespace, name } = metadata;
    this.services.logger.warn({ kind, namespace, name }, "a resource has our labels, but the log does not know it");
  }

  private lookForUnlisted(listing: Listing): void {
    const list = this.listings.get(keyOf(listing));
    this.listings.delete(keyOf(listing));
    if (!list) return;
    for (const entry of this.supervisor.entries()) {
      const host = this.supervisor.peek(entry);
      if (!(host instanceof RunHost) || (listing.namespace ?? entry.namespace) !== entry.namespace) continue;
      for (const execution of host.run.live) {
        const attempt = execution.is("task") ? execution.context.attempts.at(-1) : undefined;
        if (
          !attempt?.active ||
          attempt.resource?.kind !== listing.kind ||
          attempt.resource.apiVersion !== listing.apiVersion
        )
          continue;
        if (attempt.createdAt! <= list.beganAt && !list.seen.has(attempt.resource.uid))
          host.jobs.inspect(execution, attempt.number);
      }
    }
  }
}

function hasEnded({ resource, gone }: Hint): boolean {
  const phase = (resource as Pod).status?.phase;
  return gone === true || phase === "Succeeded" || phase === "Failed";
}

function keyOf({ apiVersion, kind, namespace }: Listing): string {
  return `${apiVersion} ${kind} ${namespace}`;
}
