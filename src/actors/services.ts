import type { PluginRegistry } from "../plugins/registry.js";
import type { Config } from "../spec/config.js";
import type { ApiQueue } from "./api-queue.js";
import type { Cache } from "./cache/cache.js";
import type { Reservations } from "./cache/reservations.js";
import type { Definitions } from "./definitions.js";
import type { PodTemplates } from "./effects/pod-templates.js";
import type { QuotaGate } from "./effects/quota-gate.js";
import type { Reaper } from "./effects/reaper.js";
import type { Pools } from "./pools/pools.js";
import type { Backlogs } from "./ports/backlog.js";
import type { Bulletin } from "./ports/bulletin.js";
import type { Capacity } from "./ports/capacity.js";
import type { Catalog } from "./ports/catalog.js";
import type { Clock } from "./ports/clock.js";
import type { Cluster } from "./ports/cluster.js";
import type { HintChannel } from "./ports/hints.js";
import type { Inbox } from "./ports/inbox.js";
import type { Journal } from "./ports/journal.js";
import type { Logger } from "./ports/logger.js";
import type { Metrics } from "./ports/metrics.js";
import type { Reader } from "./ports/reader.js";
import type { Sender } from "./ports/sender.js";
import type { DataStore, Store } from "./ports/store.js";
import type { Retention } from "./retention/retention.js";
import type { Supervisor } from "./supervisor.js";
import type { UsedKinds } from "./used-kinds.js";
import type { Values } from "./values.js";

/** All that an engine is given. */
export interface Ports {
  clock: Clock;
  logger: Logger;
  journal: Journal;
  inbox: Inbox;
  /** Without it, messages are read in place. */
  reader?: Reader;
  /** For the kubectl bridge. Absent where the cluster can have no custom resources. */
  sender?: Sender;
  bulletin: Bulletin;
  catalog: Catalog;
  backlogs: Backlogs;
  hints: HintChannel;
  cluster: Cluster;
  /** For large values where there is no data store. */
  natsStore: Store;
  dataStore?: DataStore;
  /** Absent where the log cannot fill. */
  capacity?: Capacity;
  metrics?: Metrics;
  plugins: PluginRegistry;
  config: Config;
  /** Launches wait while it is there and not aborted: a short-lived engine would only start tasks to stop them. */
  launchHold?: AbortSignal;
}

/** What the runs of one term of leadership share. */
export interface Services extends Ports {
  installation: string;
  leader: string;
  /** Aborted when the term ends. */
  signal: AbortSignal;
  metrics: Metrics;
  retention: Retention;
  api: ApiQueue;
  values: Values;
  pools: Pools;
  cache: Cache;
  reservations: Reservations;
  definitions: Definitions;
  /** For a run that starts another. */
  supervisor: Supervisor;
  quota: QuotaGate;
  reaper: Reaper;
  podTemplates: PodTemplates;
  /** The logs that are being followed while their pods stop. */
  followedLogs: Set<object>;
  /** A run waits here for its turn to commit, and what reaches it meanwhile goes into the same commit. */
  commitTurn: (commit: () => Promise<void>) => Promise<void>;
  watcher: UsedKinds;
}
