import { CLEAN_UP_BACKLOG } from "../machines/execution.js";
import type { Lease } from "./lease.js";
import { sleep, type Clock } from "./ports/clock.js";
import { ClusterError } from "./ports/cluster.js";

/** Calls at once. The API server saturates well before this, and more would only queue there, out of our order. */
const CONCURRENCY = 32;
/** While this many launches have started within this time, which only a burst does, clean-up gets one call in it. */
const BURST = { launches: 16, ms: 100 };
/** With no launch under way for this long, a burst is over. */
const LULL_MS = 30;
/** Past this backlog, clean-up goes first, and so before a run has to stop admitting. */
const PRESSING_BACKLOG = CLEAN_UP_BACKLOG * 0.9;
/** The server is the bottleneck while this many calls are under way, and the last one took a beat or longer. */
const STRAINING_CALLS = 8;
const BEAT_MS = 20;

/** Stopping a pod and reading one are urgent. Clean-up is of what has already stopped. */
export type Priority = "urgent" | "launch" | "cleanUp";

interface Call {
  signal: AbortSignal;
  start(): Promise<void>;
  skip(): void;
}

/** Each owner in turn, so that one task is not behind an array's thousands. */
class Turns {
  size = 0;
  private readonly owners = new Map<string, { calls: Call[]; next: number }>();

  add(owner: string, call: Call): void {
    if (!this.owners.get(owner)?.calls.push(call)) this.owners.set(owner, { calls: [call], next: 0 });
    this.size++;
  }

  take(): Call {
    const [owner, line] = this.owners.entries().next().value!;
    const call = line.calls[line.next++]!;
    this.owners.delete(owner);
    // Dropping the served half keeps both time and memory for each call constant.
    if (line.next * 2 >= line.calls.length) Object.assign(line, { calls: line.calls.slice(line.next), next: 0 });
    if (line.calls.length > 0) this.owners.set(owner, line);
    this.size--;
    return call;
  }
}

/** Orders the engine's calls to the cluster, and holds them back when the server asks or the lease has lapsed. */
export class ApiQueue {
  private readonly waiting = { urgent: new Turns(), launch: new Turns(), cleanUp: new Turns() };
  private readonly running = { urgent: 0, launch: 0, cleanUp: 0 };
  /** Of the latest few, the oldest first. */
  private readonly launchTimes = new Array<number>(BURST.launches).fill(-Infinity);
  private launchEndedAt = -Infinity;
  private cleanedUpAt = -Infinity;
  private awaitsCalm = false;
  private pausedUntil = 0;
  private isHeldBack = false;
  private wasLastSlow = false;
  private beat: Promise<void> | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly lease: Pick<Lease, "isHeld" | "held">,
  ) {}

  get length(): number {
    return Object.values(this.waiting).reduce((sum, turns) => sum + turns.size, 0);
  }

  /**
   * Nothing, unless the server is the bottleneck. Haste gains nothing then, so hints and commits wait for this, and go
   * out in fewer and larger writes.
   */
  nextBeat(): Promise<void> | undefined {
    if (!this.wasLastSlow || this.underWay < STRAINING_CALLS) return undefined;
    return (this.beat ??= sleep(this.clock, BEAT_MS).then(() => (this.beat = undefined)));
  }

  /** Rejects with the signal's reason, without calling, where that was aborted while it waited. */
  run<Result>(priority: Priority, owner: string, signal: AbortSignal, call: () => Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      const fail = (error: unknown): void => {
        if (error instanceof ClusterError && error.retryAfterMs) {
          this.pausedUntil = Math.max(this.pausedUntil, this.clock.now() + error.retryAfterMs);
        }
        reject(error);
      };
      this.waiting[priority].add(owner, {
        signal,
        start: () => call().then(resolve, fail),
        skip: () => reject(signal.reason),
      });
      this.dispatch();
    });
  }

  private get underWay(): number {
    return this.running.urgent + this.running.launch + this.running.cleanUp;
  }

  private dispatch(): void {
    while (!this.isHeldBack) {
      const priority = this.nextPriority();
      if (!priority) return this.awaitCalm();
      if (!this.lease.isHeld) return this.holdBack(this.lease.held());
      if (this.clock.now() < this.pausedUntil)
        return this.holdBack(new Promise((resolve) => this.clock.at(this.pausedUntil, resolve)));
      const call = this.waiting[priority].take();
      if (call.signal.aborted) call.skip();
      else this.start(priority, call);
    }
  }

  private nextPriority(): Priority | undefined {
    const { waiting, running } = this;
    if (this.underWay >= CONCURRENCY) return undefined;
    // No kind of call may take every slot from the others: a hundred thousand stops must not hold up one launch.
    const hasShare = (priority: Priority): boolean => running[priority] < CONCURRENCY / 2;
    if (waiting.urgent.size > 0 && (hasShare("urgent") || waiting.launch.size === 0)) return "urgent";
    if (waiting.cleanUp.size > PRESSING_BACKLOG && (running.launch > 0 || waiting.launch.size === 0)) return "cleanUp";
    if (waiting.cleanUp.size > 0 && running.cleanUp === 0 && this.clock.now() >= this.cleanedUpAt + BURST.ms)
      return "cleanUp";
    if (waiting.launch.size > 0) return "launch";
    return waiting.cleanUp.size > 0 && hasShare("cleanUp") && this.clock.now() >= this.calmAt ? "cleanUp" : undefined;
  }

  private get calmAt(): number {
    const overAt = this.running.launch > 0 ? Infinity : this.launchEndedAt + LULL_MS;
    return Math.min(this.launchTimes[0]! + BURST.ms, overAt);
  }

  private awaitCalm(): void {
    if (this.awaitsCalm || this.waiting.cleanUp.size === 0 || this.clock.now() >= this.calmAt) return;
    this.awaitsCalm = true;
    this.clock.at(Math.min(this.calmAt, this.clock.now() + LULL_MS), () => {
      this.awaitsCalm = false;
      this.dispatch();
    });
  }

  private start(priority: Priority, call: Call): void {
    const startedAt = this.clock.now();
    this.running[priority]++;
    if (priority === "launch") this.launchTimes.copyWithin(0, 1).fill(startedAt, -1);
    if (priority === "cleanUp") this.cleanedUpAt = startedAt;
    void call.start().then(() => {
      this.running[priority]--;
      this.wasLastSlow = this.clock.now() - startedAt >= BEAT_MS;
      if (priority === "launch") this.launchEndedAt = this.clock.now();
      this.dispatch();
    });
  }

  private holdBack(until: Promise<void>): void {
    this.isHeldBack = true;
    void until.then(() => {
      this.isHeldBack = false;
      this.dispatch();
    });
  }
}
