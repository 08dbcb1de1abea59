import { canonicalJson } from "../../spec/json.js";
import { FINALIZER, type Resource } from "../../spec/kubernetes.js";
import type { Priority } from "../api-queue.js";
import { ClusterError, type Amendment, type ExactRef } from "../ports/cluster.js";
import type { Services } from "../services.js";
import { isOver, type Status } from "./status.js";

/** A 404 may be a proxy's, or a starting API server's, and must not abort a run at its first word. */
const MISSING_MS = 30_000;
const OWN_VERSIONS = 8;

/** Progress is written a second apart at first, and once that has been done ten times, every ten seconds. */
const PACE = { leastMs: 1000, steadyMs: 10_000, burst: 10 };

/** One custom resource as it was last known. Each write is on condition that it has not changed since. */
export class Handle {
  isGone = false;
  private readonly ref: ExactRef;
  /** The latest that it has read or written, whose sightings are no news. */
  private versions: (string | undefined)[] = [];
  private readonly sighted = new Set<string | undefined>();
  private isStale = false;
  private missingSince: number | undefined;
  private writtenAt = -Infinity;
  private paidUntil = -Infinity;

  constructor(
    private readonly services: Services,
    public resource: Resource,
  ) {
    const { apiVersion, kind, metadata } = resource;
    this.ref = { apiVersion, kind, namespace: metadata.namespace!, name: metadata.name!, uid: metadata.uid! };
    this.keep(resource);
  }

  get status(): Partial<Status> {
    return this.resource.status ?? {};
  }

  get isHeld(): boolean {
    return this.resource.metadata.finalizers?.includes(FINALIZER) ?? false;
  }

  /** When progress may next be written. */
  get writableAt(): number {
    return Math.max(this.writtenAt + PACE.leastMs, this.paidUntil - PACE.burst * PACE.steadyMs);
  }

  /** Whether it may be news. Sightings come out of order, so news is read afresh. */
  sight({ metadata }: Resource, gone = false): boolean {
    this.isGone ||= gone;
    if (this.versions.includes(metadata.resourceVersion)) return gone;
    this.sighted.add(metadata.resourceVersion);
    return true;
  }

  async refresh(): Promise<void> {
    const { clock, cluster } = this.services;
    this.isStale ||= [...this.sighted].some((version) => !this.versions.includes(version));
    this.sighted.clear();
    if (!this.isStale || this.isGone) return;
    const found = await this.call("launch", () => cluster.read(this.ref));
    if (!found && clock.now() < (this.missingSince ??= clock.now()) + MISSING_MS && !this.isGone)
      throw new ClusterError(404, "the resource was not found");
    if (found?.metadata.uid === this.ref.uid) this.keep(found);
    else this.isGone = true;
  }

  /** Puts our finalizer on, or takes it off. */
  async hold(isHeld: boolean): Promise<void> {
    const others = this.resource.metadata.finalizers?.filter((each) => each !== FINALIZER) ?? [];
    await this.amend("launch", { finalizers: isHeld ? [...others, FINALIZER] : others });
  }

  /** False where it is only progress, and has to wait until `writableAt`. */
  async report(status: Status): Promise<boolean> {
    const earlier = this.status;
    if (this.isGone || canonicalJson(status) === canonicalJson(earlier)) return true;
    const now = this.services.clock.now();
    const isMilestone = milestoneOf(status) !== milestoneOf(earlier);
    if (!isMilestone && now < this.writableAt) return false;
    await this.amend(isMilestone || status.uid === undefined ? "launch" : "cleanUp", { status });
    this.writtenAt = now;
    if (!isMilestone) this.paidUntil = Math.max(this.paidUntil, now) + PACE.steadyMs;
    if (this.services.config.kubectl?.events) await this.announce(status, earlier);
    return true;
  }

  /** An Event is a courtesy, so one that fails is not tried again. */
  private async announce(status: Status, earlier: Partial<Status>): Promise<void> {
    const { cluster, clock, logger } = this.services;
    const [now, before] = [status, earlier].map(({ conditions, phase }) =>
      conditions?.[0]?.message ? "Rejected" : phase,
    );
    if (now === before || now === "Pending") return;
    const time = new Date(clock.now()).toISOString();
    const event = {
      apiVersion: "v1",
      kind: "Event",
      metadata: { namespace: this.ref.namespace, name: `${this.ref.uid}.${this.resource.metadata.resourceVersion}` },
      involvedObject: this.ref,
      type: now === "Rejected" || now === "Failed" ? "Warning" : "Normal",
      reason: now,
      message: status.message ?? `${status.run ?? this.ref.name}: ${now}`,
      source: { component: "sortie" },
      firstTimestamp: time,
      lastTimestamp: time,
      count: 1,
    };
    await this.services.api
      .run("cleanUp", this.ref.uid, this.services.signal, () => cluster.create(event))
      .catch((error: Error) => logger.warn({ ...this.ref, error: error.message }, "an Event could not be recorded"));
  }

  private async amend(priority: Priority, change: Amendment): Promise<void> {
    const version = this.resource.metadata.resourceVersion!;
    this.keep(await this.call(priority, () => this.services.cluster.amend(this.ref, version, change)));
  }

  private call<Result>(priority: Priority, call: () => Promise<Result>): Promise<Result> {
    this.isStale = true;
    return this.services.api.run(priority, this.ref.uid, this.services.signal, call);
  }

  private keep(resource: Resource): void {
    this.resource = resource;
    this.versions = [resource.metadata.resourceVersion, ...this.versions].slice(0, OWN_VERSIONS);
    this.isStale = false;
    this.missingSince = undefined;
  }
}

/** What somebody may be waiting for. It changes only with an edit, an answer or the run's end. */
function milestoneOf({ observedGeneration, specDigest, conditions, phase }: Partial<Status>): string {
  return canonicalJson([observedGeneration ?? 0, specDigest ?? "", conditions?.[0] ?? "", isOver(phase)]);
}
