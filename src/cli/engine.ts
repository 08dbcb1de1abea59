import { randomBytes } from "node:crypto";
import { dirname, join, resolve } from "node:path";
import { Engine } from "../actors/engine.js";
import { timedCluster, timedJournal } from "../actors/metrics/timed.js";
import type { Cluster } from "../actors/ports/cluster.js";
import type { Logger } from "../actors/ports/logger.js";
import type { Metrics } from "../actors/ports/metrics.js";
import type { NatsFiles } from "../actors/ports/remote.js";
import type { DataStore } from "../actors/ports/store.js";
import { systemClock } from "../adapters/clock.js";
import { openNats } from "../adapters/nats/index.js";
import { reader } from "../adapters/reader/index.js";
import { openDataStore } from "../adapters/store/index.js";
import { PluginRegistry } from "../plugins/registry.js";
import type { Config } from "../spec/config.js";
import { keepGarbageYoung } from "./heap.js";
import { LAZY_PLUGINS, loadPlugins } from "./plugin-modules.js";

export interface EngineSettings {
  natsUrl: string;
  natsFiles?: NatsFiles;
  backend: "local" | "kubernetes";
  kubeconfig?: string;
  config: Config;
  /** Plugins and a store's directory are found from here. */
  configFile?: string;
  stateDir: string;
  logger: Logger;
  /** The caller holds the lock on this NATS's state directory, so no other engine can be using it. */
  alone?: boolean;
  metrics?: Metrics;
  /** No task is launched until it is aborted. */
  launchHold?: AbortSignal;
}

export interface RunningEngine {
  /** Resolves when it first leads, and so answers. */
  leading: Promise<void>;
  /** It can reach the log, so it leads or could take over. */
  isReady(): Promise<boolean>;
  expire(): Promise<void>;
  stop(): Promise<void>;
}

/** Wires the adapters to an engine. It rejects, with nothing left open, where one of them is unusable. */
export async function startEngine(settings: EngineSettings): Promise<RunningEngine> {
  const { natsUrl, config, configFile, logger, alone, metrics, launchHold } = settings;
  const plugins = new PluginRegistry(await loadPlugins(config.plugins ?? [], configFile), LAZY_PLUGINS);
  const dataStore = await openStore(settings);
  const nats = await openNats(natsUrl, logger, settings.natsFiles);
  const cluster = await openCluster(settings).catch(async (error: unknown) => {
    await nats.close();
    throw error;
  });
  keepGarbageYoung();
  const id = randomBytes(8).toString("hex");
  const meter = metrics && { metrics, clock: { now: (): number => performance.now() } };
  const timed = meter && { metrics, journal: timedJournal(nats.journal, meter), cluster: timedCluster(cluster, meter) };
  metrics?.gauge(() => nats.readings());
  const sender = settings.backend === "kubernetes" ? nats.inbox : undefined;
  const engine = new Engine(
    { ...nats, sender, reader, clock: systemClock, logger, cluster, dataStore, plugins, config, launchHold, ...timed },
    { id, alone, serve: nats.serve },
  );
  let stopped: Promise<void> | undefined;
  const stop = async (): Promise<void> => {
    await engine.stop();
    await Promise.all([cluster.close(), nats.close()]);
  };
  return {
    leading: engine.leading,
    expire: () => engine.expire(),
    isReady: async () => stopped === undefined && nats.isServing(),
    stop: () => (stopped ??= stop()),
  };
}

/** Each backend is loaded only when it is used: the Kubernetes client alone takes half a second. */
async function openCluster({ backend, kubeconfig, stateDir, logger, launchHold }: EngineSettings): Promise<Cluster> {
  if (backend === "kubernetes")
    return (await import("../adapters/kubernetes/index.js")).connectKubernetes({ kubeconfig });
  return (await import("../adapters/local/index.js")).openLocalCluster({
    directory: join(stateDir, "pods"),
    logger,
    launchHold,
  });
}

export type StoreSettings = Pick<EngineSettings, "backend" | "config" | "configFile" | "stateDir">;

export async function openStore({
  backend,
  config,
  configFile,
  stateDir,
}: StoreSettings): Promise<DataStore | undefined> {
  const store = config.store ?? (backend === "local" ? { directory: { path: resolve(stateDir, "data") } } : undefined);
  if (!store) return undefined;
  const directory = store.directory && {
    ...store.directory,
    path: resolve(dirname(configFile ?? "."), store.directory.path),
  };
  return openDataStore({ ...store, directory }, { backend, helperImage: config.helperImage });
}
