import { setTimeout as delay } from "node:timers/promises";
import type { Pod } from "../../src/spec/kubernetes.js";
import { ApiError, type Admin } from "./admin.js";
import { hasEnded, occupiesNode, PodCensus, statusFor, stoppedStatus, succeedAtOnce } from "./fates.js";
import type { Decide, Fate } from "./fates.js";

export interface KubeletOptions {
  /** Absent for every namespace, which suits only a cluster of the caller's own. */
  namespace?: string;
  decide?: Decide;
}

/** A pod that still needs its kubelet. `work` keeps the writes to it in order. */
interface Tended {
  pod: Pod;
  fate: Fate;
  work: Promise<void>;
  stopping?: boolean;
}

/** Resolves once no pod can be missed. */
export async function startKubelet(cluster: { api: Admin }, options: KubeletOptions = {}): Promise<StandInKubelet> {
  const kubelet = new StandInKubelet(cluster.api, options);
  await kubelet.start();
  return kubelet;
}

/**
 * Writes the status of pods on a cluster that has no node. A pod that finishes at once costs one write. One that stays
 * is first bound to a node, so that deleting it takes its grace period.
 */
export class StandInKubelet {
  readonly seen = new PodCensus();
  decide: Decide;
  private readonly pods: string;
  private readonly tended = new Map<string, Tended>();
  private readonly stopped = new AbortController();
  private watching?: Promise<void>;
  private failure?: unknown;

  constructor(
    private readonly api: Admin,
    { namespace, decide = succeedAtOnce }: KubeletOptions,
  ) {
    this.pods = namespace ? `/api/v1/namespaces/${namespace}/pods` : "/api/v1/pods";
    this.decide = decide;
  }

  async start() {
    this.watching = this.follow(await this.list());
  }

  /** The pods that have not ended. */
  live(): Pod[] {
    return [...this.tended.values()].map((each) => each.pod).filter((pod) => !hasEnded(pod));
  }

  /** Gives a live pod another fate. Resolves once that is written. */
  tell({ metadata }: Pick<Pod, "metadata">, fate: Fate): Promise<void> {
    const tended = this.tended.get(metadata.uid!);
    if (!tended) throw new Error(`The kubelet has no live pod ${metadata.name}`);
    return this.enact(tended, fate);
  }

  /** Throws what the API server refused, or what `decide` threw. */
  async stop() {
    this.stopped.abort();
    await this.watching;
    await Promise.all([...this.tended.values()].map((each) => each.work));
    if (this.failure) throw this.failure;
  }

  private async list(): Promise<string> {
    const missing = new Set(this.tended.keys());
    for (let next = ""; ;) {
      const { items, metadata } = await this.api.get(`${this.pods}?limit=1000&continue=${encodeURIComponent(next)}`);
      for (const pod of items) {
        missing.delete(pod.metadata.uid);
        this.observe(pod);
      }
      next = metadata.continue;
      if (next) continue;
      for (const uid of missing) this.tended.delete(uid);
      return metadata.resourceVersion;
    }
  }

  private async follow(version: string | undefined) {
    const { signal } = this.stopped;
    while (!signal.aborted) {
      try {
        version ??= await this.list();
        const path: string = `${this.pods}?watch=1&allowWatchBookmarks=true&resourceVersion=${version}`;
        for await (const { type, object } of this.api.watch(path, signal)) {
          version = object.metadata.resourceVersion;
          if (type === "DELETED") this.tended.delete(object.metadata.uid);
          else if (type !== "BOOKMARK") this.observe(object);
        }
      } catch (error) {
        if (error instanceof ApiError && error.status === 410) version = undefined;
        if (!signal.aborted) await delay(100);
      }
    }
  }

  private observe(pod: Pod) {
    const { uid, deletionTimestamp, deletionGracePeriodSeconds } = pod.metadata;
    if (this.seen.add(pod) && !hasEnded(pod)) {
      const tended: Tended = { pod, fate: { type: "ignore" }, work: Promise.resolve() };
      this.tended.set(uid!, tended);
      try {
        if (!deletionTimestamp) void this.enact(tended, this.decide(pod));
      } catch (error) {
        this.failure ??= error;
      }
    }
    const tended = this.tended.get(uid!);
    if (!tended) return;
    if (deletionTimestamp && !tended.stopping) {
      tended.stopping = true;
      void this.enqueue(tended, () => this.terminate(tended));
    }
    if (hasEnded(pod) && !deletionGracePeriodSeconds) this.tended.delete(uid!);
  }

  private enact(tended: Tended, fate: Fate): Promise<void> {
    void fate.next?.then((next) => this.enact(tended, next));
    return this.enqueue(tended, async () => {
      if (hasEnded(tended.pod)) return;
      tended.fate = fate;
      if (occupiesNode(fate) && !tended.pod.spec.nodeName) await this.bind(tended.pod);
      await this.write(tended, statusFor(tended.pod, fate, Date.now()));
      if (fate.type === "preempt") await this.remove(tended.pod);
    });
  }

  private async terminate(tended: Tended) {
    // No kubelet answers for a pod that was never scheduled.
    if (!tended.pod.spec.nodeName) return;
    if (!hasEnded(tended.pod)) await this.write(tended, stoppedStatus(tended.pod, tended.fate, Date.now()));
    if (hasEnded(tended.pod)) await this.remove(tended.pod);
  }

  private async bind(pod: Pod) {
    const { name, uid } = pod.metadata;
    try {
      await this.insist(() =>
        this.api.post(`${pathOf(pod)}/binding`, { metadata: { name, uid }, target: { name: "stand-in" } }),
      );
    } catch (error) {
      // An earlier try, whose answer was lost, has bound it.
      if (!String(error).includes("is already assigned")) throw error;
    }
  }

  private async write(tended: Tended, status: Pod["status"]) {
    if (!status) return;
    const metadata = { uid: tended.pod.metadata.uid };
    tended.pod = await this.insist(() => this.api.patch(`${pathOf(tended.pod)}/status`, { metadata, status }));
  }

  private remove(pod: Pod) {
    const options = { gracePeriodSeconds: 0, preconditions: { uid: pod.metadata.uid } };
    return this.insist(() => this.api.delete(pathOf(pod), options));
  }

  /** Repeats one write, not its whole step, until the API server takes or refuses it. */
  private async insist<T>(write: () => Promise<T>): Promise<T> {
    for (;;) {
      this.stopped.signal.throwIfAborted();
      try {
        return await write();
      } catch (error) {
        if (error instanceof ApiError && error.status < 500 && error.status !== 429) throw error;
        await delay(100);
      }
    }
  }

  private enqueue(tended: Tended, step: () => Promise<void>): Promise<void> {
    return (tended.work = tended.work.then(step).catch((error) => {
      if (!isGone(error) && error !== this.stopped.signal.reason) this.failure ??= error;
    }));
  }
}

const isGone = (error: unknown) =>
  error instanceof ApiError && (error.status === 404 || error.status === 409 || error.message.includes("metadata.uid"));

const pathOf = ({ metadata }: Pod) => `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;
