import { setMaxListeners } from "node:events";
import pLimit from "p-limit";
import { durationMs } from "../spec/duration.js";
import { POD, type Resource } from "../spec/kubernetes.js";
import type { Api } from "../spec/queries.js";
import { messageOf } from "../spec/text.js";
import { ApiQueue } from "./api-queue.js";
import { Cache } from "./cache/cache.js";
import { Reservations, type Reservation } from "./cache/reservations.js";
import { Definitions } from "./definitions.js";
import { PodTemplates } from "./effects/pod-templates.js";
import { QuotaGate } from "./effects/quota-gate.js";
import { Reaper } from "./effects/reaper.js";
import { Intake } from "./intake/intake.js";
import type { Reply } from "./intake/request.js";
import { Bridge } from "./kubectl/bridge.js";
import { Lease, restraintAfter, type Candidacy } from "./lease.js";
import { leasedCluster } from "./leased.js";
import { Ledger } from "./ledger.js";
import { readingsOf } from "./metrics/readings.js";
import { Pools } from "./pools/pools.js";
import { sleep } from "./ports/clock.js";
import { NO_METRICS } from "./ports/metrics.js";
import { createApi } from "./queries/index.js";
import { Retention, retentionMs } from "./retention/retention.js";
import type { Ports, Services } from "./services.js";
import { Sightings } from "./sightings.js";
import { Supervisor, type RosterEntry } from "./supervisor.js";
import { ROSTER, Understudy, type Knowledge } from "./understudy.js";
import { UsedKinds, type UsedKind } from "./used-kinds.js";
import { Values } from "./values.js";
import { Watcher } from "./watcher/index.js";

const DEFAULT_SWEEP_INTERVAL = "1m";
const PAUSE_AFTER_FAULT_MS = 1000;
/** NATS syncs them one by one. More would only queue there, ahead of the lease's renewal and of commands. */
const COMMITS_AT_ONCE = 64;

export interface EngineOptions {
  /** Unique to this process. It names the leader, and the installation where this is its first engine. */
  id: string;
  /** The caller knows that no other replica lives, so the lease need not run out first. */
  alone?: boolean;
  /** Called at the start of each term, to answer queries until the signal is aborted. */
  serve(api: Api, signal: AbortSignal): Promise<void>;
}

/** One replica. It stands by until it has the lease, leads until it loses it, and stands by again. */
export class Engine {
  private readonly firstTerm = Promise.withResolvers<void>();
  /** Resolves when it first leads. */
  readonly leading = this.firstTerm.promise;
  private readonly stopping = new AbortController();
  private readonly running: Promise<void>;
  private retention: Retention | undefined;

  constructor(
    private readonly ports: Ports,
    private readonly options: EngineOptions,
  ) {
    this.running = this.campaign();
  }

  /** One pass of retention now, for a leader that may be gone before its first is due. */
  async expire(): Promise<void> {
    await this.retention?.pass();
  }

  /** Runs stay as they are in the log, for the next leader. */
  async stop(): Promise<void> {
    this.stopping.abort();
    await this.running;
  }

  private async campaign(): Promise<void> {
    const { logger, clock } = this.ports;
    const { id: holder, alone = false } = this.options;
    const { signal } = this.stopping;
    let restraintMs = 0;
    for (let terms = 0; !signal.aborted; terms++) {
      try {
        const restrainedUntil = clock.now() + restraintMs;
        const [lease, known] = await this.standBy({ holder, alone: alone && terms === 0, restrainedUntil });
        const began = clock.now();
        await this.lead(lease, known);
        restraintMs = restraintAfter(clock.now() - began, restraintMs);
      } catch (error) {
        if (signal.aborted) return;
        logger.warn({ error: messageOf(error) }, "the engine cannot lead yet");
        await sleep(clock, PAUSE_AFTER_FAULT_MS, signal);
      }
    }
  }

  private async standBy(candidacy: Candidacy): Promise<[Lease, Knowledge]> {
    const { ports, stopping } = this;
    const understudy = new Understudy(ports);
    try {
      const lease = await Lease.acquire(ports, candidacy, stopping.signal, (at) => understudy.start(at));
      return [lease, await understudy.handOver(lease.revision)];
    } finally {
      understudy.stop();
    }
  }

  private async lead(lease: Lease, known: Knowledge): Promise<void> {
    const term = new AbortController();
    setMaxListeners(0, term.signal);
    const end = (): void => term.abort();
    this.stopping.signal.addEventListener("abort", end);
    void lease.ended.then(end);
    try {
      if (!this.stopping.signal.aborted) await this.work(lease, term, known);
    } finally {
      end();
      this.stopping.signal.removeEventListener("abort", end);
      await lease.release();
    }
  }

  private async work(lease: Lease, term: AbortController, known: Knowledge): Promise<void> {
    const { ports } = this;
    const { clock, logger, config, metrics = NO_METRICS } = ports;
    const { signal } = term;
    const ledgerPorts = { ...ports, signal, onFenced: (): void => term.abort() };
    const [installation, roster, reservations, replies, kinds, pools] = await Promise.all([
      this.installation(signal),
      Ledger.open<RosterEntry>(ROSTER, ledgerPorts, known.roster),
      Ledger.open<Reservation>("reservations", ledgerPorts),
      Ledger.open<Reply>("replies", ledgerPorts),
      Ledger.open<UsedKind>("kinds", ledgerPorts),
      Pools.open(config.pools, ledgerPorts),
    ]);
    const api = new ApiQueue(clock, lease);
    const cluster = leasedCluster(ports.cluster, lease);
    const reaper = new Reaper({ ...ports, cluster, api, metrics, signal });
    const isIgnored = (resource: Resource): boolean => reaper.hasRemoved(resource);
    const hasLiveRuns = roster.entries.size > 0;
    const watcher = new Watcher({
      ...ports,
      installation,
      namespaces: config.namespaces,
      isIgnored,
      nextBeat: () => api.nextBeat(),
      endedFirst: hasLiveRuns,
    });
    const values = new Values({ nats: ports.natsStore, data: ports.dataStore });
    const services: Services = {
      ...ports,
      cluster,
      installation,
      leader: this.options.id,
      signal,
      metrics,
      api,
      pools,
      watcher: new UsedKinds(watcher, kinds),
      values,
      cache: new Cache({ ...ports, values, lifetimeMs: retentionMs(config) }),
      reservations: new Reservations(reservations),
      definitions: new Definitions({ ...ports, signal }),
      get retention() {
        return retention;
      },
      get supervisor() {
        return supervisor;
      },
      quota: new QuotaGate(clock),
      reaper,
      podTemplates: new PodTemplates(ports.cluster),
      followedLogs: new Set(),
      commitTurn: pLimit(COMMITS_AT_ONCE),
    };
    const supervisor: Supervisor = new Supervisor(services, roster, lease);
    const retention: Retention = new Retention(services, lease);
    try {
      const sightings = new Sightings(services, supervisor);
      const { sender } = ports;
      const bridge = sender && config.kubectl?.enabled !== false ? new Bridge(services, sender, lease) : undefined;
      const intake = new Intake(services, supervisor, lease, replies, (message, reply) =>
        bridge?.onAnswer(message, reply),
      );
      ports.hints.subscribe((batch) => sightings.receive(batch), signal);
      ports.hints.onInterruption?.(() => watcher.relist(), signal);
      watcher.watch(POD);
      const startGranting = (): void => pools.configured.forEach((pool) => pool.startGranting());
      const recovery = supervisor.recover(known, startGranting).then(() => {
        if (hasLiveRuns) {
          watcher.relist();
          logger.info({}, "every live run is taken over");
        }
        return services.watcher.recall(ports.cluster, installation);
      });
      recovery.catch(() => undefined);
      ports.inbox.consume((message) => intake.receive(message), signal);
      bridge?.start();
      await this.options.serve(createApi(services, supervisor), signal);
      logger.info({ installation, liveRuns: roster.entries.size }, "leading");
      metrics.count("terms");
      metrics.gauge(() => [["leader", Number(lease.isHeld)], ...readingsOf(services, watcher)], signal);
      void retention.keepUp();
      this.retention = retention;
      this.firstTerm.resolve();
      for (;;) {
        await sleep(clock, durationMs(config.sweepInterval ?? DEFAULT_SWEEP_INTERVAL), signal);
        if (signal.aborted) break;
        watcher.relist();
      }
      if (!this.stopping.signal.aborted) logger.warn({}, "another replica leads now");
    } finally {
      term.abort();
      this.retention = undefined;
      supervisor.stop();
      await watcher.stop();
    }
  }

  /** It is on every resource, so that two installations can share a cluster. */
  private async installation(signal: AbortSignal): Promise<string> {
    const { journal } = this.ports;
    const stored = await journal.last("installation");
    if (stored) return stored.body;
    await journal.append("installation", this.options.id, 0, signal);
    return this.installation(signal);
  }
}
