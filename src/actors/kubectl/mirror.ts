import type { Rejection } from "../../spec/events.js";
import type { Resource } from "../../spec/kubernetes.js";
import { isFinished } from "../../spec/summary.js";
import { messageOf } from "../../spec/text.js";
import { backoff } from "../backoff.js";
import { HostClosed, RunHost } from "../host/run-host.js";
import { digestOf } from "../intake/naming.js";
import { aborted, sleep } from "../ports/clock.js";
import { ClusterError } from "../ports/cluster.js";
import type { Services } from "../services.js";
import type { Courier } from "./courier.js";
import { documentOf, specDigestOf } from "./document.js";
import { Handle } from "./handle.js";
import { factsIn, isOver, isUpdatable, standingOf, statusOf } from "./status.js";
import type { Binding, Refusal, Standing } from "./status.js";
import { Submission } from "./submission.js";

const LOOK_SPACING_MS = 1000;
/** While its run is parked, or NATS is full. */
const STUCK_SPACING_MS = 60_000;

export interface MirrorOptions {
  services: Services;
  courier: Courier;
  /** Resolves once the Definition resources that it uses have been submitted. */
  definitionsFirst(resource: Resource): Promise<void>;
}

/** What to wait for before the next step. Nothing once there is no more to do. */
type Wait = ((woken: AbortSignal) => Promise<unknown>) | undefined;

/**
 * Keeps one custom resource and its run in step. The resource is claimed in its status, then held by the finalizer,
 * and only then submitted, so no run exists that a deletion could miss. The log is the truth about the run.
 */
export class Mirror {
  private readonly services: Services;
  private readonly handle: Handle;
  private binding: Binding | undefined;
  private standing: Standing | undefined;
  /** The inbox's answer to the document with this digest, which is not sent again. */
  private rejected: { digest: string; rejection: Rejection } | undefined;
  private isStopping = false;
  private definitionsSeen = 0;
  private woken = new AbortController();
  private waiters: (() => void)[] = [];

  constructor(
    private readonly options: MirrorOptions,
    resource: Resource,
  ) {
    this.services = options.services;
    this.handle = new Handle(this.services, resource);
  }

  /** `onEnd` is called at once when there is no more to do, so that no sighting goes to a mirror that has ended. */
  async run(onEnd: () => void): Promise<void> {
    const { clock, logger, signal } = this.services;
    for (let failures = 0; !signal.aborted;) {
      const { signal: woken } = (this.woken = new AbortController());
      const { waiters } = this;
      this.waiters = [];
      try {
        const wait = await this.step();
        failures = 0;
        for (const resolve of waiters) resolve();
        if (!wait && !woken.aborted) break;
        await wait?.(woken);
      } catch (error) {
        this.waiters.push(...waiters);
        if (signal.aborted || error instanceof HostClosed) continue;
        const isRace = error instanceof ClusterError && (error.status === 409 || error.status === 404);
        const { kind, metadata } = this.handle.resource;
        const fields = { kind, namespace: metadata.namespace, name: metadata.name, error: messageOf(error) };
        logger[isRace ? "debug" : "warn"](fields, "a custom resource could not be brought up to date yet");
        await sleep(clock, backoff(failures++, isRace ? 20 : 500, 30_000), this.woken.signal);
      }
    }
    onEnd();
  }

  sight(resource: Resource, gone?: boolean): void {
    if (this.handle.sight(resource, gone)) this.wake();
  }

  wake(): void {
    this.woken.abort();
  }

  /** Resolves once all that it has been shown so far has been submitted or refused. */
  caughtUp(): Promise<void> {
    this.wake();
    return new Promise((resolve) => this.waiters.push(resolve));
  }

  /** One that it lacked may now be there. */
  onDefinition(): void {
    this.definitionsSeen++;
    if (this.rejected?.rejection.code !== "NotFound") return;
    this.rejected = undefined;
    this.wake();
  }

  private async step(): Promise<Wait> {
    const { handle } = this;
    await handle.refresh();
    if ((handle.status.installation ?? this.services.installation) !== this.services.installation) return undefined;
    const written = factsIn(handle.status);
    const hasEnded = written.binding?.uid === this.binding?.uid && isOver(written.standing?.phase);
    if (!this.binding || hasEnded) ({ binding: this.binding, standing: this.standing } = written);
    if (handle.isGone || handle.resource.metadata.deletionTimestamp) return this.withdraw();
    const refusal = await this.apply();
    const wait = await this.follow(refusal);
    const isInUse = wait !== undefined || this.standing?.phase === "Stored";
    if (isInUse !== handle.isHeld && !handle.isGone) await handle.hold(isInUse);
    if (refusal?.code !== "StoreFull") return wait ?? (this.rejected && aborted);
    this.rejected = undefined;
    return (woken) => sleep(this.services.clock, STUCK_SPACING_MS, woken);
  }

  /** Submits the spec as it now is, unless that has been done. */
  private async apply(): Promise<Refusal | undefined> {
    const { handle } = this;
    const { resource } = handle;
    const isDefinition = resource.kind === "Definition";
    if (!this.binding && handle.isHeld && !isDefinition) this.binding = await this.submission().search();
    if (this.binding?.specDigest === specDigestOf(resource)) return undefined;
    if (this.binding && !isUpdatable(resource)) {
      const cure = "undo the edit, or delete the resource and apply it again";
      return {
        code: "Immutable",
        message: `the spec of a ${resource.kind} cannot change once it is accepted; ${cure}`,
      };
    }
    const document = documentOf(resource);
    if ("code" in document) return document;
    const digest = digestOf(document);
    if (this.rejected?.digest === digest) return this.rejected.rejection;
    if (!handle.status.installation) await this.report();
    if (!isDefinition) await this.options.definitionsFirst(resource);
    // Also where it is held already, since the write fails for a spec that is out of date.
    await handle.hold(true);

    const { definitionsSeen } = this;
    const submission = this.submission();
    const result = await (isDefinition ? submission.define(document) : submission.submit(document, this.binding));
    if ("code" in result) {
      const isOutdated = result.code === "NotFound" && definitionsSeen !== this.definitionsSeen;
      this.rejected = isOutdated ? undefined : { digest, rejection: result };
      return isOutdated ? this.apply() : result;
    }
    const { version, ...binding } = result as Binding & { version?: number };
    this.rejected = undefined;
    this.binding = binding;
    this.standing = isDefinition ? { phase: "Stored", version } : undefined;
    return this.apply();
  }

  private async withdraw(): Promise<Wait> {
    const { handle } = this;
    const submission = this.submission();
    if (handle.resource.kind === "Definition") {
      if (handle.isHeld && !handle.isGone) {
        // The write fails for a late sighting of a resource that has since been applied again.
        await handle.hold(true);
        await submission.undefine();
      }
    } else if (!this.isStopping) {
      if (handle.isHeld && (!this.binding || isOver(this.standing?.phase))) {
        await submission.flush();
        const found = await submission.search();
        if (found && found.uid !== this.binding?.uid) [this.binding, this.standing] = [found, undefined];
      }
      if (this.binding && !isOver(this.standing?.phase)) await submission.stop(this.binding);
      this.isStopping = true;
    }
    const wait = this.binding && (await this.follow());
    if (wait && !handle.isGone) return wait;
    if (handle.isHeld && !handle.isGone) await handle.hold(false);
    return undefined;
  }

  /** Brings the status up to date. Gives nothing where there is no live run. */
  private async follow(refusal?: Refusal): Promise<Wait> {
    const { binding, handle } = this;
    const { clock, supervisor } = this.services;
    if (binding?.run === undefined || isOver(this.standing?.phase)) {
      await this.report(refusal);
      return undefined;
    }
    const live = supervisor.peek({ namespace: handle.resource.metadata.namespace!, name: binding.run });
    const seen = live instanceof RunHost ? live.run.length : undefined;
    const summary = await this.submission().summaryOf(binding);
    this.standing = summary ? standingOf(summary) : { phase: "Removed" };
    const isCurrent = await this.report(refusal);
    if (isOver(this.standing.phase)) return undefined;
    if (!(live instanceof RunHost)) {
      const isParked = isCurrent && summary?.waiting?.reason === "Parked";
      return (woken) => sleep(clock, isParked ? STUCK_SPACING_MS : LOOK_SPACING_MS, woken);
    }
    return async (woken) => {
      const rested = new AbortController();
      const end = (): void => rested.abort();
      void sleep(clock, Math.max(LOOK_SPACING_MS, handle.writableAt - clock.now()), woken).then(end);
      if (await live.until((run) => isFinished(run.root.status.phase) || undefined, rested.signal)) return;
      if (isCurrent) await live.until((run) => run.length !== seen || undefined, woken);
    };
  }

  private report(refusal?: Refusal): Promise<boolean> {
    const { binding, standing, handle } = this;
    const { installation, clock } = this.services;
    return handle.report(statusOf(handle.resource, { installation, binding, standing, refusal }, clock.now()));
  }

  private submission(): Submission {
    return new Submission(this.services, this.options.courier, this.handle.resource);
  }
}
