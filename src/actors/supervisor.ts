import pLimit from "p-limit";
import { PluginStateError } from "../plugins/registry.js";
import { publicEvent } from "../spec/events.js";
import type { RunId, Summary } from "../spec/summary.js";
import { messageOf } from "../spec/text.js";
import { backoff } from "./backoff.js";
import { perform } from "./effects/perform.js";
import type { Loaded } from "./host/load.js";
import { Outbox } from "./host/outbox.js";
import { Fenced, HostClosed, RunHost, type HostListener } from "./host/run-host.js";
import { claim, isIdle, latestOf } from "./host/take-over.js";
import type { Lease } from "./lease.js";
import type { Ledger } from "./ledger.js";
import { parkedRun, type ParkedRun } from "./parked.js";
import { sleep } from "./ports/clock.js";
import { logOf, ReplayError, type Accepted, type Origin } from "./run/records.js";
import { Run } from "./run/run.js";
import { runSummary } from "./run/summary.js";
import type { Services } from "./services.js";
import type { Knowledge } from "./understudy.js";

const LOADS_AT_ONCE = 64;
/** Of those, for runs that nobody is waiting for. */
const RECOVERIES_AT_ONCE = 16;
/** A run that crashes this often, with no long calm in between, is parked. */
const MOST_CRASHES = 3;
const CALM_MS = 10 * 60_000;

/** The roster lists the runs that are not settled, so that start-up reads only theirs. */
export interface RosterEntry extends RunId {
  kind: Summary["kind"];
  createdAt: number;
}

export type LiveRun = RunHost | ParkedRun;

interface Slot {
  entry: RosterEntry;
  /** Absent while it is being loaded. */
  current?: LiveRun;
  /** Absent until its turn comes, or somebody needs it. */
  loading?: Promise<unknown>;
  /** As this replica had it while it stood by. */
  warm?: Loaded | Promise<Loaded | undefined>;
  crashes: { count: number; at: number };
}

type Name = Pick<RunId, "namespace" | "name">;

const keyOf = ({ namespace, name }: Name): string => `${namespace}/${name}`;

/** Keeps one host for each live run, from its acceptance or its recovery until it is settled. */
export class Supervisor implements HostListener {
  private readonly slots = new Map<string, Slot>();
  /** Settled, but the roster that a new leader would read still has them. */
  private readonly leaving = new Set<string>();
  private readonly limitLoads = pLimit(LOADS_AT_ONCE);

  constructor(
    private readonly services: Services,
    private readonly roster: Ledger<RosterEntry>,
    private readonly lease: Pick<Lease, "held">,
  ) {}

  /**
   * Resolves once every live run is hosted or parked. Each one works as soon as it is, and those that are known to be
   * idle come last, after `onBusyHosted`. It empties what the standby knew.
   */
  async recover({ runs, loading }: Knowledge, onBusyHosted: () => void): Promise<void> {
    const now = this.services.clock.now();
    const [busy, idle]: [Name[], Name[]] = [[], []];
    for (const entry of this.roster.entries.values()) {
      const loaded = runs.get(logOf(entry));
      this.newSlot(entry).warm = loaded ?? loading.get(logOf(entry));
      (loaded && isIdle(loaded.run, now) ? idle : busy).push(entry);
    }
    runs.clear();
    loading.clear();
    await this.wakeAll(busy);
    onBusyHosted();
    await this.wakeAll(idle);
  }

  /** Puts the run before those that wait for their turn. It rejects only at the end of the term. */
  async wake(name: Name): Promise<void> {
    const slot = this.slots.get(keyOf(name));
    if (slot && !slot.current) await (slot.loading ?? this.load(slot));
  }

  stop(): void {
    for (const { current } of this.slots.values()) if (current instanceof RunHost) current.close();
  }

  /** In the order of their acceptance. */
  entries(): RosterEntry[] {
    return [...this.slots.values()].map((slot) => slot.entry);
  }

  entryOf(name: Name): RosterEntry | undefined {
    return this.slots.get(keyOf(name))?.entry;
  }

  hasOnRoster(name: Name): boolean {
    return this.slots.has(keyOf(name)) || this.leaving.has(keyOf(name));
  }

  /** Without waiting: `loading` where it is live and not hosted yet. */
  peek(name: Name): LiveRun | "loading" | undefined {
    const slot = this.slots.get(keyOf(name));
    return slot && (slot.current ?? "loading");
  }

  /** Calls `use` with the run, or with nothing where it is not live, and again if its host closes under the call. */
  async withRun<Result>(name: Name, use: (run: LiveRun | undefined) => Promise<Result>): Promise<Result> {
    for (;;) {
      this.services.signal.throwIfAborted();
      const slot = this.slots.get(keyOf(name));
      try {
        if (slot && !slot.current) await this.wake(name);
        else return await use(slot?.current);
      } catch (error) {
        if (!(error instanceof HostClosed)) throw error;
      }
    }
  }

  /** Starts a new run. False where the name has a log already, which is what makes a name one run's alone. */
  async accept(accepted: Accepted, origin?: Origin, revision = 0): Promise<boolean> {
    const run = new Run(accepted, this.services.clock.now());
    const host = new RunHost(this.services, perform, { run, outbox: new Outbox(run), revision });
    try {
      await host.begin(accepted, origin);
    } catch (error) {
      if (!(error instanceof Fenced)) throw error;
      const vacancy = await this.services.retention.tombstones.vacancyFor(accepted, origin);
      return vacancy !== undefined && this.accept(accepted, origin, vacancy);
    }
    this.services.signal.throwIfAborted();
    this.services.metrics.count("runsAccepted");
    const slot = this.newSlot({ ...run.id, kind: run.kind, createdAt: run.createdAt });
    // Until it is on the roster, the unacknowledged submission is what finds the run again after a crash.
    const enrolled = this.roster.set(keyOf(run.id), slot.entry);
    slot.current = host;
    host.start(this, false);
    await enrolled;
    return true;
  }

  /** For a log that is neither live nor settled: its acceptance was committed just before a crash. */
  async adopt(entry: RosterEntry): Promise<void> {
    await Promise.all([this.roster.set(keyOf(entry), entry), this.load(this.newSlot(entry))]);
    // The hints of its pods have been taken for a stranger's until now.
    this.services.watcher.relist();
  }

  onDone(host: RunHost): void {
    this.settle(host).catch((error: unknown) => host.crash(error));
  }

  onCrash(host: RunHost, error: unknown): void {
    const { logger, clock, signal, watcher } = this.services;
    if (signal.aborted) return;
    const slot = this.slots.get(keyOf(host.run.id))!;
    logger.error({ ...host.run.id, err: error }, "a run crashed, and is rebuilt from its log");
    if (!(error instanceof Fenced)) {
      const earlier = clock.now() - slot.crashes.at < CALM_MS ? slot.crashes.count : 0;
      slot.crashes = { count: earlier + 1, at: clock.now() };
    }
    // Its hints are dropped while it loads, so they are asked for again.
    this.load(slot, slot.crashes.count >= MOST_CRASHES ? messageOf(error) : undefined).then(
      () => watcher.relist(),
      () => undefined,
    );
  }

  private async wakeAll(names: Name[]): Promise<void> {
    const queue = names.values();
    const work = async (): Promise<void> => {
      for (const name of queue) await this.wake(name);
    };
    await Promise.all(Array.from({ length: RECOVERIES_AT_ONCE }, work));
  }

  private newSlot(entry: RosterEntry): Slot {
    const slot = { entry, crashes: { count: 0, at: 0 } };
    this.slots.set(keyOf(entry), slot);
    return slot;
  }

  /** It rejects only at the end of the term. */
  private load(slot: Slot, reasonToPark?: string): Promise<void> {
    const { clock, logger, signal } = this.services;
    const keepTrying = async (): Promise<void> => {
      for (let failures = 0; ; failures++) {
        signal.throwIfAborted();
        try {
          return await this.limitLoads(() => this.host(slot, reasonToPark));
        } catch (error) {
          if (!signal.aborted) logger.warn({ ...slot.entry, error: messageOf(error) }, "a run could not be loaded yet");
          await sleep(clock, backoff(failures, 100, 5000), signal);
        }
      }
    };
    slot.current = undefined;
    return (slot.loading = keepTrying());
  }

  private async host(slot: Slot, reasonToPark: string | undefined): Promise<void> {
    const { services } = this;
    const { warm } = slot;
    slot.warm = undefined;
    let loaded: Loaded | undefined;
    try {
      loaded = await latestOf(services, slot.entry, await warm);
      if (reasonToPark !== undefined) return this.park(slot, `it keeps crashing: ${reasonToPark}`, loaded.run);
      const host = await claim(services, this.lease, loaded);
      services.signal.throwIfAborted();
      slot.current = host;
      host.start(this, true);
    } catch (error) {
      if (!(error instanceof ReplayError || error instanceof PluginStateError)) throw error;
      this.park(slot, messageOf(error), loaded?.run);
    }
  }

  private park(slot: Slot, message: string, run: Run | undefined): void {
    const { bulletin, clock, logger, leader, signal } = this.services;
    const { namespace, name, uid } = slot.entry;
    logger.error({ namespace, name, uid, reason: message }, "a run is parked, with its pods untouched");
    slot.current = parkedRun(slot.entry, message, run);
    const event = publicEvent("dev.sortie.run.parked", `${uid}.parked.${leader}`, clock.now(), {
      namespace,
      name,
      uid,
      message,
    });
    bulletin.announce(event, signal).catch(() => undefined);
  }

  private async settle(host: RunHost): Promise<void> {
    const { bulletin, logger, signal } = this.services;
    const { run } = host;
    await Promise.all([host.outbox.drained(), this.keepUsedBy(run)]);
    const summary = { ...runSummary(run), settled: true };
    await bulletin.file({ summary, digest: run.accepted.digest, lastMessage: run.lastMessage }, signal);
    if (!run.settled) await host.update(run.root, (send) => send({ type: "settled" }));
    logger.debug({ phase: summary.phase, ...run.id }, "a run has settled");
    this.slots.delete(keyOf(run.id));
    host.close();
    this.services.metrics.count("runsSettled", summary.phase);
    this.leaving.add(keyOf(run.id));
    await this.roster.delete(keyOf(run.id));
    this.leaving.delete(keyOf(run.id));
  }

  /** A store that fails is no crash of the run's. */
  private async keepUsedBy({ id }: Run): Promise<void> {
    const { retention, clock, logger, signal } = this.services;
    for (let failures = 0; !signal.aborted; failures++) {
      try {
        return await retention.keepUsedBy(id);
      } catch (error) {
        logger[failures === 0 ? "warn" : "debug"]({ ...id, error: messageOf(error) }, "a run cannot settle yet");
        await sleep(clock, backoff(failures, 100, 5000), signal);
      }
    }
  }
}
