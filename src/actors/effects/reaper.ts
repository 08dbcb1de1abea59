import { LRUCache } from "lru-cache";
import { FINALIZER, type Resource } from "../../spec/kubernetes.js";
import { messageOf } from "../../spec/text.js";
import type { ExactRef } from "../ports/cluster.js";
import type { Services } from "../services.js";
import { nameFor, type AttemptId, type PipelineId } from "./identity.js";

/** Enough to outlast a watch that lags, whose late sightings of a removed pod would each cost two useless writes. */
const REMEMBERED = 50_000;

/** Lets go of resources whose outcome is in the log. */
export class Reaper {
  private readonly removed = new LRUCache<string, true>({ max: REMEMBERED });

  constructor(private readonly services: Pick<Services, "cluster" | "api" | "logger" | "metrics" | "signal">) {}

  /** From the moment that it begins to. */
  hasRemoved({ metadata }: Resource): boolean {
    return this.removed.has(metadata.uid!);
  }

  /** Deleting before the release saves the API server a write. */
  async remove(ref: ExactRef, isDeleted = false): Promise<void> {
    const { cluster } = this.services;
    this.removed.set(ref.uid, true);
    try {
      if (isDeleted || (await cluster.delete(ref))) await cluster.release(ref);
    } catch (error) {
      this.removed.delete(ref.uid);
      throw error;
    }
  }

  /** For a resource that the log shows to be closed, or does not hold as its attempt's. The sweep retries a failure. */
  removeStray(resource: Resource, owner: AttemptId | PipelineId): void {
    const { apiVersion, kind, metadata } = resource;
    const { api, logger, signal } = this.services;
    const isLetGo = metadata.deletionTimestamp !== undefined && !metadata.finalizers?.includes(FINALIZER);
    // Under another name it is somebody's copy, as `kubectl debug` makes, and only our finalizer is ours to take.
    const isCopy = metadata.name !== nameFor(owner);
    if (isLetGo || this.hasRemoved(resource) || (isCopy && !metadata.finalizers?.includes(FINALIZER))) return;
    const ref = { apiVersion, kind, namespace: owner.namespace, name: metadata.name!, uid: metadata.uid! };
    this.removed.set(ref.uid, true);
    this.services.metrics.count("strays", "removed");
    logger.info(ref, "removing a stray resource");
    api
      .run("urgent", owner.uid, signal, () => this.remove(ref, isCopy))
      .catch((error: unknown) => {
        this.removed.delete(ref.uid);
        if (!signal.aborted) logger.warn({ ...ref, error: messageOf(error) }, "a stray resource could not be removed");
      });
  }
}
