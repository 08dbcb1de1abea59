import { chmodSync, mkdirSync } from "node:fs";
import { resolve } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { ClusterError, type Cluster, type ExactRef, type ResourceRef } from "../../actors/ports/cluster.js";
import type { Logger } from "../../actors/ports/logger.js";
import { DEPLOYMENT, FINALIZER, isKind, POD, VERSION_LABEL, type Deployment } from "../../spec/kubernetes.js";
import { admit, isPod, notServed } from "./admission.js";
import { Deployments } from "./deployments.js";
import { logPath } from "./facts.js";
import { Feed } from "./feed.js";
import { Kubelet, type Entry } from "./kubelet.js";
import { inheritedEnvironment } from "./launch.js";
import { openLog } from "./logs.js";
import { recoverPods } from "./recovery.js";
import { connectSpawner, type SpawnerLink } from "./spawner/link.js";

export interface LocalClusterOptions {
  /** For this backend alone, and one engine at a time. */
  directory: string;
  logger: Logger;
  /** How long processes outlive a killed engine, for the next one to adopt them. */
  orphanGraceMs?: number;
  /** No worker of a Deployment starts until it is aborted. */
  launchHold?: AbortSignal;
}

const RECONNECT_MS = 1000;

/** Runs pods as processes on this machine. */
export async function openLocalCluster(options: LocalClusterOptions): Promise<Cluster> {
  const { logger, orphanGraceMs = 20_000 } = options;
  const directory = resolve(options.directory);
  mkdirSync(directory, { recursive: true });
  chmodSync(directory, 0o700);

  const feed = new Feed(({ metadata }) => metadata.labels?.[VERSION_LABEL] && deployments.wake());
  const kubelet = new Kubelet(directory, feed, logger);
  const deployments: Deployments = new Deployments(directory, kubelet, logger, options.launchHold);
  const closing = new AbortController();

  async function attach(): Promise<SpawnerLink> {
    const link = await connectSpawner(directory, (fact) => kubelet.observe(fact));
    link.send({ type: "configure", env: inheritedEnvironment(), orphanGraceMs });
    try {
      if (!closing.signal.aborted) kubelet.resume(recoverPods(directory, link.running), link.send);
    } catch (error) {
      await link.shutDown();
      throw error;
    }
    return link;
  }

  /** Replaces a spawner that dies, until the cluster is closed. */
  async function supervise(link: SpawnerLink): Promise<void> {
    const shutDown = (): void => void link.shutDown();
    closing.signal.addEventListener("abort", shutDown);
    for (;;) {
      await link.closed;
      kubelet.pause();
      if (closing.signal.aborted) return;
      logger.warn({}, "The local backend's spawner has ended; starting another");
      try {
        link = await attach();
        if (closing.signal.aborted) shutDown();
      } catch (err) {
        logger.error({ err }, "Could not start the local backend's spawner");
        await delay(RECONNECT_MS);
      }
    }
  }
  const supervising = supervise(await attach());
  deployments.wake();

  function checkOpen(): void {
    if (closing.signal.aborted) throw new ClusterError(0, "The local backend is closed");
  }

  function find(ref: ResourceRef): Entry | undefined {
    checkOpen();
    return isPod(ref) ? kubelet.find(ref) : undefined;
  }

  function findExact(ref: ExactRef): Entry | undefined {
    const entry = find(ref);
    return entry?.state.uid === ref.uid ? entry : undefined;
  }

  return {
    async create(resource) {
      checkOpen();
      const isPipelines = isKind(resource, DEPLOYMENT) && resource.metadata.labels?.[VERSION_LABEL];
      return isPipelines ? deployments.create(resource as Deployment) : kubelet.create(admit(directory, resource));
    },

    async replace(resource) {
      checkOpen();
      if (!isKind(resource, DEPLOYMENT)) throw notServed(422, resource);
      return deployments.replace(resource as Deployment);
    },

    async read(ref) {
      return find(ref)?.pod ?? (isKind(ref, DEPLOYMENT) ? deployments.find(ref) : undefined);
    },

    async delete(ref) {
      const entry = findExact(ref);
      if (isKind(ref, DEPLOYMENT) && deployments.find(ref)?.metadata.uid === ref.uid) return deployments.delete(ref);
      if (entry) kubelet.delete(entry);
      return findExact(ref)?.pod;
    },

    async release(ref) {
      const entry = findExact(ref);
      if (entry?.state.finalizers.includes(FINALIZER)) kubelet.release(entry);
    },

    async amend(ref) {
      throw notServed(404, ref);
    },

    async list(selection, next) {
      checkOpen();
      if (isKind(selection, DEPLOYMENT)) return deployments.feed.list(() => deployments.all(), selection, next);
      if (!isPod(selection)) throw notServed(404, selection);
      return feed.list(() => kubelet.pods(), selection, next);
    },

    async *watch(selection, version, signal) {
      checkOpen();
      if (isKind(selection, DEPLOYMENT)) return yield* deployments.feed.watch(selection, version, signal);
      if (!isPod(selection)) throw notServed(404, selection);
      yield* feed.watch(selection, version, signal);
    },

    async logs(ref, options) {
      const state = find(ref)?.state;
      const run = state?.runs.get(options.container);
      if (!state || !run || (run.startedAt === undefined && !run.ending)) return undefined;
      const isRunning = (): boolean => {
        const current = kubelet.find(ref)?.state;
        return current?.uid === state.uid && !current.runs.get(options.container)?.ending && !closing.signal.aborted;
      };
      return openLog(logPath(directory, state.uid, options.container), options, isRunning).catch((error: Error) => {
        throw new ClusterError(500, error.message);
      });
    },

    async warnings() {
      return [];
    },

    async kinds() {
      return [POD, DEPLOYMENT];
    },

    async close() {
      deployments.close();
      kubelet.pause();
      closing.abort();
      await supervising;
      feed.close();
    },
  };
}
