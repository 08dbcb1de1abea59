import { EventEmitter, once } from "node:events";
import type { Clock } from "../../src/actors/ports/clock.js";
import { ClusterError } from "../../src/actors/ports/cluster.js";
import type {
  Amendment,
  Cluster,
  ExactRef,
  LogOptions,
  ResourceRef,
  Selection,
} from "../../src/actors/ports/cluster.js";
import { systemClock } from "../../src/adapters/clock.js";
import { FINALIZER, POD, type Pod, type Resource, type ResourceKind } from "../../src/spec/kubernetes.js";
import { FakeApi, refOf } from "./fake-api.js";
import { FakeDeployments, isPipelines } from "./fake-deployments.js";
import { hasEnded, occupiesNode, PodCensus, statusFor, stoppedStatus, succeedAtOnce, timestamp } from "./fates.js";
import type { Decide, Fate } from "./fates.js";

export type Method = Exclude<keyof Cluster, "close">;

/** Stands around a call. It may wait before or after `proceed`, and throw instead of it or after it. */
export type Interceptor = (call: { method: Method; target: any }, proceed: () => unknown) => unknown;

export { refOf };

/** A cluster in memory, with its kubelet. It takes any kind and any namespace, and its only time is the clock's. */
export class FakeCluster implements Cluster {
  readonly calls = {
    create: 0,
    replace: 0,
    read: 0,
    delete: 0,
    release: 0,
    amend: 0,
    list: 0,
    watch: 0,
    logs: 0,
    warnings: 0,
    kinds: 0,
  };
  readonly seen = new PodCensus();
  readonly deployments: FakeDeployments;
  decide: Decide;
  /** Around every call, but for one that `once` has claimed. For `watch`, around its opening. */
  intercept?: Interceptor;

  private readonly clock: Clock;
  private readonly api: FakeApi;
  private readonly claims: { method: Method; interceptor: Interceptor }[] = [];
  /** By uid. */
  private readonly fates = new Map<string, Fate>();
  private readonly endings = new EventEmitter().setMaxListeners(0);
  private uids = 0;

  constructor(options: { clock?: Clock; decide?: Decide; pageSize?: number } = {}) {
    this.clock = options.clock ?? systemClock;
    this.decide = options.decide ?? succeedAtOnce;
    this.api = new FakeApi(this.clock, options.pageSize ?? 500);
    this.deployments = new FakeDeployments(this, this.api, this.clock);
  }

  create(resource: Resource) {
    return this.call("create", resource, () => this.add(resource));
  }

  replace(resource: Resource) {
    return this.call("replace", resource, () => {
      const current = this.api.get(refOf(resource));
      if (!current) throw new ClusterError(404, "not found");
      if (current.metadata.resourceVersion !== resource.metadata.resourceVersion)
        throw new ClusterError(409, "the object has been modified");
      return this.update(refOf(current), () => ({ ...resource, status: current.status }))!;
    });
  }

  kinds() {
    return this.call("kinds", undefined, () => this.api.allKinds());
  }

  read(ref: ResourceRef) {
    return this.call("read", ref, () => this.api.get(ref));
  }

  delete(ref: ExactRef) {
    return this.call("delete", ref, () => this.remove(ref));
  }

  async release(ref: ExactRef) {
    await this.call("release", ref, () => {
      if (!this.exactly(ref)?.metadata.finalizers?.includes(FINALIZER)) return;
      this.update(ref, ({ metadata, ...rest }) => ({
        ...rest,
        metadata: { ...metadata, finalizers: metadata.finalizers!.filter((each) => each !== FINALIZER) },
      }));
    });
  }

  amend(ref: ResourceRef, version: string, change: Amendment) {
    return this.call("amend", { ...ref, change }, () => {
      const current = this.api.get(ref);
      if (!current) throw new ClusterError(404, `${ref.kind} "${ref.name}" not found`);
      if (current.metadata.resourceVersion !== version) throw new ClusterError(409, "the object has been modified");
      return this.update(refOf(current), () =>
        "status" in change ? { ...current, ...change } : { ...current, metadata: { ...current.metadata, ...change } },
      )!;
    });
  }

  list(selection: Selection, next?: string) {
    return this.call("list", selection, () => this.api.list(selection, next));
  }

  async *watch(selection: Selection, version: string, signal: AbortSignal) {
    yield* await this.call("watch", selection, () => this.api.watch(selection, version, signal));
  }

  logs(ref: ResourceRef, options: LogOptions) {
    return this.call("logs", ref, () => {
      const pod = this.api.get(ref) as Pod | undefined;
      const { containerStatuses = [], initContainerStatuses = [] } = pod?.status ?? {};
      const state = [...containerStatuses, ...initContainerStatuses].find(
        (each) => each.name === options.container,
      )?.state;
      return pod && state && !state.waiting ? this.streamLogs(refOf(pod), options) : undefined;
    });
  }

  warnings(ref: ExactRef) {
    return this.call("warnings", ref, () => this.fates.get(ref.uid)?.warnings ?? []);
  }

  async close() {
    this.api.interruptWatches("ended");
  }

  // What the rest of the world does. None of it is counted or intercepted.

  all(kind: ResourceKind): Resource[] {
    return this.api.all(kind);
  }

  pods(): Pod[] {
    return this.api.all(POD) as Pod[];
  }

  add(resource: Resource): Resource {
    const ref = { ...refOf(resource), uid: `uid-${++this.uids}` };
    if (!/^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/.test(ref.name ?? "")) {
      throw new ClusterError(422, `${ref.kind} "${ref.name}" is invalid: metadata.name: Invalid value`);
    }
    if (this.api.get(ref)) throw new ClusterError(409, `${ref.kind} "${ref.name}" already exists`);
    const metadata = { ...resource.metadata, uid: ref.uid, creationTimestamp: timestamp(this.clock.now()) };
    if (isPipelines(resource)) metadata.generation = 1;
    if (!isPod(resource)) return this.api.put({ ...resource, metadata });
    const pod = this.api.put({ ...resource, metadata, status: { phase: "Pending" } }) as Pod;
    this.seen.add(pod);
    this.clock.soon(() => {
      const metadata = this.exactly(ref)?.metadata;
      if (metadata && !metadata.deletionTimestamp) this.tell(pod, this.decide(pod));
    });
    return pod;
  }

  /** Replaces it with a changed copy, such as a Job with its status. */
  update<R extends Resource>(ref: ExactRef, change: (current: R) => R): R | undefined {
    const current = this.exactly(ref) as R | undefined;
    if (!current) return undefined;
    let changed = change(current);
    const { generation } = current.metadata;
    if (generation && !isPod(current) && JSON.stringify(changed.spec) !== JSON.stringify(current.spec))
      changed = { ...changed, metadata: { ...changed.metadata, generation: generation + 1 } };
    const next = this.api.put(changed) as R;
    const isGone = !this.exactly(ref);
    if (isGone) this.fates.delete(ref.uid);
    if (isGone || hasEnded(next as Resource as Pod)) this.endings.emit(ref.uid);
    return next;
  }

  /** As `kubectl delete`. */
  remove(ref: ExactRef): Resource | undefined {
    const found = this.exactly(ref);
    if (!found || found.metadata.deletionTimestamp) return found;
    const current = isPipelines(found)
      ? { ...found, metadata: { ...found.metadata, finalizers: ["foregroundDeletion"] } }
      : found;
    const isOnNode = isPod(current) && current.spec.nodeName !== undefined && !hasEnded(current);
    if (isOnNode) this.clock.soon(() => this.stopContainers(ref));
    this.update(ref, () => this.deleted(current, isOnNode ? (current.spec.terminationGracePeriodSeconds ?? 30) : 0));
    return this.exactly(ref);
  }

  /** As a forced deletion with every finalizer stripped. */
  vanish(ref: ExactRef) {
    this.update(ref, (each) => this.deleted({ ...each, metadata: { ...each.metadata, finalizers: [] } }, 0));
  }

  /** Gives a pod another fate, unless it has ended. */
  tell(which: Resource, fate: Fate) {
    const ref = refOf(which);
    const pod = this.exactly(ref) as Pod | undefined;
    if (!pod || hasEnded(pod)) return;
    this.fates.set(ref.uid, { ...this.fates.get(ref.uid), ...fate });
    void fate.next?.then((next) => this.tell(pod, next));
    const status = statusFor(pod, fate, this.clock.now());
    if (!status) return;
    const spec = occupiesNode(fate) ? { ...pod.spec, nodeName: "stand-in" } : pod.spec;
    this.update(ref, () => ({ ...pod, spec, status }));
    if (pod.metadata.deletionTimestamp) this.stopContainers(ref);
    if (fate.type === "preempt") this.remove(ref);
  }

  // Faults.

  /** Stands around the next call of that method. */
  once(method: Method, interceptor: Interceptor) {
    this.claims.push({ method, interceptor });
  }

  failNext(method: Method, error = new ClusterError(500, "etcdserver: request timed out")) {
    this.once(method, () => Promise.reject(error));
  }

  /** The call takes effect, and the caller never learns that. */
  loseNextAnswer(method: Method) {
    this.once(method, async (_, proceed) => {
      await proceed();
      throw new ClusterError(0, "socket hang up");
    });
  }

  /** Resolves when the call arrives, with the function that lets it take effect. */
  holdNext(method: Method): Promise<() => void> {
    return new Promise((arrived) => this.once(method, (_, proceed) => new Promise<void>(arrived).then(proceed)));
  }

  get openWatches() {
    return this.api.openWatches;
  }

  /** The open watches fail with 410, as do all versions and continue tokens given out so far. */
  expireWatches() {
    this.api.compact();
    this.api.interruptWatches(new ClusterError(410, "too old resource version"));
  }

  /** The open watches stay open and say nothing more. New ones work. */
  muteWatches() {
    this.api.interruptWatches("mute");
  }

  breakWatches(error = new ClusterError(0, "read ECONNRESET")) {
    this.api.interruptWatches(error);
  }

  private async call<T>(method: Method, target: unknown, proceed: () => T): Promise<T> {
    this.calls[method]++;
    const claimed = this.claims.findIndex((each) => each.method === method);
    const interceptor = claimed < 0 ? this.intercept : this.claims.splice(claimed, 1)[0]!.interceptor;
    return interceptor ? (interceptor({ method, target }, proceed) as T) : proceed();
  }

  private exactly(ref: ExactRef): Resource | undefined {
    const resource = this.api.get(ref);
    return resource?.metadata.uid === ref.uid ? resource : undefined;
  }

  /** A shorter grace period keeps the moment at which deletion was first asked for. */
  private deleted<R extends Resource>(resource: R, graceSeconds: number): R {
    const { deletionTimestamp: due, deletionGracePeriodSeconds = 0 } = resource.metadata;
    const askedAt = due ? Date.parse(due) - deletionGracePeriodSeconds * 1000 : this.clock.now();
    const deletionTimestamp = timestamp(askedAt + graceSeconds * 1000);
    return {
      ...resource,
      metadata: { ...resource.metadata, deletionTimestamp, deletionGracePeriodSeconds: graceSeconds },
    };
  }

  private stopContainers(ref: ExactRef) {
    const pod = this.exactly(ref) as Pod | undefined;
    if (!pod) return;
    if (!hasEnded(pod)) {
      const status = stoppedStatus(pod, this.fates.get(ref.uid) ?? { type: "ignore" }, this.clock.now());
      if (!status) return;
      this.update(ref, () => ({ ...pod, status }));
    }
    this.update(ref, (each) => this.deleted(each, 0));
  }

  private streamLogs(ref: ExactRef, { follow, tailLines = Infinity, signal }: LogOptions): AsyncIterable<Uint8Array> {
    const lines = (this.fates.get(ref.uid)?.logs ?? "").split(/(?<=\n)/);
    const isLive = follow && !hasEnded(this.exactly(ref) as Pod);
    const ended = isLive ? once(this.endings, ref.uid, { signal }).catch(() => {}) : undefined;
    return (async function* () {
      yield Buffer.from(lines.slice(Math.max(lines.length - tailLines, 0)).join(""));
      await ended;
    })();
  }
}

const isPod = (resource: Resource): resource is Pod => resource.kind === "Pod" && resource.apiVersion === "v1";
