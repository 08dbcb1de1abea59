import { POD, type Pod, type Resource } from "../../spec/kubernetes.js";
import { sleep, type Clock } from "../ports/clock.js";
import { ClusterError, WATCH_QUIET_MS, type Cluster, type Selection } from "../ports/cluster.js";
import type { Listing } from "../ports/hints.js";
import type { Logger } from "../ports/logger.js";
import type { HintPublisher } from "./publisher.js";

export const IDLE_DEADLINE_MS = WATCH_QUIET_MS + 15_000;
const LIST_SPACING_MS = 1000;
const FIRST_BACKOFF_MS = 250;
const LONGEST_BACKOFF_MS = 10_000;

type Activity = "list" | "watch";

interface ListWatchOptions {
  cluster: Cluster;
  clock: Clock;
  logger: Logger;
  publisher: Pick<HintPublisher, "mark" | "publish">;
  scope: Omit<Listing, "edge">;
  labels: Record<string, string>;
  /** Where given, a 403 stops the loop and calls this, rather than being retried. */
  onForbidden?: () => void;
}

/**
 * One kind in one scope. Listing and watching run side by side, so that a long list never holds up a live change.
 * The watch asks for a list when it has no version to go on from, and starts as soon as the first page gives one.
 */
export class ListWatch {
  /** Not the list, which cannot be cancelled: it publishes nothing once stopped. */
  ended: Promise<void> = Promise.resolve();
  private readonly selection: Selection;
  private readonly stopped = new AbortController();
  private readonly failures: Record<Activity, number> = { list: 0, watch: 0 };
  private readonly waiters = new Set<() => void>();
  private version: string | undefined;
  private listWanted = false;
  private lastHeardAt: number;

  constructor(private readonly options: ListWatchOptions) {
    this.selection = { ...options.scope, labels: options.labels };
    this.lastHeardAt = options.clock.now();
  }

  /** When the server last sent something on the watch, or ended it in good order. */
  get heardAt(): number {
    return this.stopped.signal.aborted ? Infinity : this.lastHeardAt;
  }

  start(endedFirst: boolean): void {
    this.listWanted = !endedFirst;
    if (endedFirst)
      void this.listEnded()
        .catch(() => this.relist())
        .then(() => this.keepListing());
    else void this.keepListing();
    this.ended = this.keepWatching();
  }

  relist(): void {
    this.listWanted = true;
    this.wake();
  }

  stop(): void {
    this.stopped.abort();
    this.wake();
  }

  private async keepListing(): Promise<void> {
    const { clock } = this.options;
    while (await this.until(() => this.listWanted)) {
      this.listWanted = false;
      const began = clock.now();
      try {
        await this.list();
        this.succeeded("list");
      } catch (error) {
        this.listWanted = true;
        await this.backOff("list", error);
        continue;
      }
      // Listing takes at most half of the time, unless the watch cannot go on without it.
      const rested = clock.now() + (clock.now() - began);
      await sleep(clock, LIST_SPACING_MS, this.stopped.signal);
      const cancel = clock.at(rested, () => this.wake());
      await this.until(() => this.version === undefined || clock.now() >= rested);
      cancel();
    }
  }

  private async listEnded(): Promise<void> {
    const { items, version } = await this.options.cluster.list({ ...this.selection, ended: true });
    this.stopped.signal.throwIfAborted();
    this.version = version;
    this.wake();
    await this.options.publisher.publish(items.map((resource) => ({ resource })));
  }

  private async list(): Promise<void> {
    const { cluster, clock, publisher, scope } = this.options;
    const { signal } = this.stopped;
    publisher.mark({ ...scope, edge: "begin" });
    let next: string | undefined;
    do {
      const page = await cluster.list(this.selection, next);
      signal.throwIfAborted();
      // Only a list that began after the watch was lost covers all that it missed.
      if (this.version === undefined && !this.listWanted) {
        this.version = page.version;
        this.wake();
      }
      await publisher.publish(page.items.map((resource) => ({ resource })));
      next = page.next;
      if (next !== undefined) await new Promise<void>((resolve) => clock.soon(resolve));
      signal.throwIfAborted();
    } while (next !== undefined);
    publisher.mark({ ...scope, edge: "end" });
  }

  private async keepWatching(): Promise<void> {
    const { clock } = this.options;
    while (await this.until(() => this.version !== undefined)) {
      const from = this.version!;
      const began = clock.now();
      try {
        await this.watch(from);
        // A server that ends every watch at once must not make us spin.
        const tooEarlyMs = began + FIRST_BACKOFF_MS - clock.now();
        if (this.version === from && tooEarlyMs > 0) await sleep(clock, tooEarlyMs, this.stopped.signal);
      } catch (error) {
        if (statusOf(error) !== 410) await this.backOff("watch", error);
        else {
          this.version = undefined;
          this.relist();
        }
      }
    }
  }

  private async watch(from: string): Promise<void> {
    const { cluster, clock, publisher, logger, scope } = this.options;
    const connection = new AbortController();
    const hangUp = (): void => connection.abort();
    this.stopped.signal.addEventListener("abort", hangUp);

    let deadline = clock.now() + IDLE_DEADLINE_MS;
    const checkSilence = (): void => {
      if (clock.now() < deadline) return void (cancel = clock.at(deadline, checkSilence));
      logger.debug({ ...scope }, "The watch has gone silent; reconnecting");
      hangUp();
      this.relist();
    };
    let cancel = clock.at(deadline, checkSilence);

    try {
      for await (const changes of cluster.watch(this.selection, from, connection.signal)) {
        deadline = clock.now() + IDLE_DEADLINE_MS;
        this.lastHeardAt = clock.now();
        this.succeeded("watch");
        for (const change of changes) {
          const version = change.type === "bookmark" ? change.version : change.resource?.metadata?.resourceVersion;
          this.version = version ?? this.version;
        }
        const sightings = withoutStalePending(changes.filter((change) => change.type !== "bookmark"));
        await publisher.publish(
          sightings.map(({ type, resource }) => (type === "deleted" ? { resource, gone: true } : { resource })),
        );
      }
      if (!connection.signal.aborted) this.lastHeardAt = clock.now();
    } catch (error) {
      if (!connection.signal.aborted) throw error;
    } finally {
      cancel();
      this.stopped.signal.removeEventListener("abort", hangUp);
    }
  }

  private async backOff(activity: Activity, error: unknown): Promise<void> {
    const { clock, logger, scope, onForbidden } = this.options;
    if (this.stopped.signal.aborted) return;
    if (onForbidden && statusOf(error) === 403) {
      this.stop();
      return onForbidden();
    }
    if (!this.isFailing()) logger.warn({ ...scope, error: String(error) }, `Cannot ${activity} the cluster; retrying`);
    const backoffMs = Math.min(FIRST_BACKOFF_MS * 2 ** this.failures[activity]++, LONGEST_BACKOFF_MS);
    const retryAfterMs = error instanceof ClusterError ? (error.retryAfterMs ?? 0) : 0;
    await sleep(clock, Math.max(backoffMs, retryAfterMs), this.stopped.signal);
  }

  private succeeded(activity: Activity): void {
    if (this.failures[activity] === 0) return;
    this.failures[activity] = 0;
    if (!this.isFailing()) this.options.logger.info({ ...this.options.scope }, "Watching the cluster again");
  }

  private isFailing(): boolean {
    return this.failures.list + this.failures.watch > 0;
  }

  /** False once stopped. */
  private async until(condition: () => boolean): Promise<boolean> {
    while (!this.stopped.signal.aborted && !condition()) await new Promise<void>((wake) => this.waiters.add(wake));
    return !this.stopped.signal.aborted;
  }

  private wake(): void {
    for (const wake of this.waiters) wake();
    this.waiters.clear();
  }
}

/** A watch that is behind brings a pod's start together with what came of it, and only the last says anything. */
function withoutStalePending<Sighting extends { resource: Resource }>(sightings: Sighting[]): Sighting[] {
  const latest = new Map(sightings.map((each) => [each.resource?.metadata?.uid, each]));
  return sightings.filter((each) => {
    const { kind, metadata, status } = (each.resource ?? {}) as Pod;
    const isBare = kind === POD.kind && status?.phase === "Pending" && !status.containerStatuses;
    return !isBare || latest.get(metadata?.uid) === each;
  });
}

function statusOf(error: unknown): number | undefined {
  return error instanceof ClusterError ? error.status : undefined;
}
