import type { Clock } from "../../src/actors/ports/clock.js";
import { ClusterError, WATCH_QUIET_MS } from "../../src/actors/ports/cluster.js";
import type { Change, ExactRef, Page, ResourceRef, Selection } from "../../src/actors/ports/cluster.js";
import type { Pod, Resource, ResourceKind } from "../../src/spec/kubernetes.js";

const HISTORY = 20_000;

type Sighting = Extract<Change, { resource: Resource }>;

interface OpenWatch {
  matches: (resource: Resource) => boolean;
  pending: Change[];
  state: "open" | "mute" | "ended" | ClusterError;
  wake?: () => void;
}

/** The fake cluster's storage: versions, pages and watches. A stored resource is never changed, only replaced. */
export class FakeApi {
  private readonly kinds = new Map<string, Map<string, Map<string, Resource>>>();
  private readonly watches = new Set<OpenWatch>();
  private readonly continuations = new Map<string, { items: Resource[]; from: number; version: string }>();
  /** The latest changes: the last one made `version`. */
  private history: Sighting[] = [];
  private version = 1;
  private lists = 0;

  onChange?: (resource: Resource) => void;

  constructor(
    private readonly clock: Clock,
    private readonly pageSize: number,
  ) {}

  get(ref: ResourceRef): Resource | undefined {
    return this.table(ref).get(`${ref.namespace}/${ref.name}`);
  }

  all(kind: ResourceKind): Resource[] {
    return [...this.table(kind).values()];
  }

  /** Removes it instead, once its deletion waits for nothing. */
  put(next: Resource): Resource {
    const { namespace, name, deletionTimestamp, deletionGracePeriodSeconds, finalizers } = next.metadata;
    const resource = { ...next, metadata: { ...next.metadata, resourceVersion: String(++this.version) } };
    const isGone = deletionTimestamp !== undefined && !deletionGracePeriodSeconds && !finalizers?.length;
    if (isGone) this.table(resource).delete(`${namespace}/${name}`);
    else this.table(resource).set(`${namespace}/${name}`, resource);

    const change: Sighting = { type: isGone ? "deleted" : "changed", resource };
    if (this.history.push(change) > 2 * HISTORY) this.history = this.history.slice(HISTORY);
    for (const watch of this.watches) {
      if (watch.state !== "open" || !watch.matches(resource)) continue;
      if (watch.pending.push(change) === 1) this.clock.soon(() => watch.wake?.());
    }
    this.onChange?.(resource);
    return resource;
  }

  allKinds(): ResourceKind[] {
    return [...this.kinds].flatMap(([apiVersion, kinds]) => [...kinds.keys()].map((kind) => ({ apiVersion, kind })));
  }

  list(selection: Selection, token?: string): Page {
    const rest =
      token === undefined
        ? { items: this.all(selection).filter(matcher(selection)), from: 0, version: String(this.version) }
        : this.continuations.get(token);
    if (!rest) throw new ClusterError(410, "The provided continue parameter is too old");
    this.continuations.delete(token ?? "");
    const to = rest.from + this.pageSize;
    const page = { items: rest.items.slice(rest.from, to), version: rest.version };
    if (to >= rest.items.length) return page;
    const next = String(++this.lists);
    this.continuations.set(next, { ...rest, from: to });
    return { ...page, next };
  }

  async *watch(selection: Selection, version: string, signal: AbortSignal): AsyncIterable<Change[]> {
    const missed = this.version - Number(version);
    if (missed > this.history.length) throw new ClusterError(410, `too old resource version: ${version}`);
    const matches = matcher(selection);
    const pending = this.history.slice(this.history.length - missed).filter((each) => matches(each.resource));
    const watch: OpenWatch = { matches, pending, state: "open" };
    const wake = () => watch.wake?.();
    const cancelTimeout = this.clock.at(this.clock.now() + WATCH_QUIET_MS, () => {
      if (watch.state !== "open") return;
      watch.pending.push({ type: "bookmark", version: String(this.version) });
      watch.state = "ended";
      wake();
    });
    this.watches.add(watch);
    signal.addEventListener("abort", wake);
    try {
      while (!signal.aborted) {
        if (watch.state instanceof ClusterError) throw watch.state;
        if (watch.pending.length > 0) yield watch.pending.splice(0);
        else if (watch.state === "ended") return;
        else await new Promise<void>((resolve) => (watch.wake = resolve));
      }
    } finally {
      cancelTimeout();
      this.watches.delete(watch);
      signal.removeEventListener("abort", wake);
    }
  }

  get openWatches(): number {
    return this.watches.size;
  }

  /** What they had not yet delivered is lost. */
  interruptWatches(state: Exclude<OpenWatch["state"], "open">) {
    for (const watch of this.watches) {
      watch.pending = [];
      watch.state = state;
      watch.wake?.();
    }
  }

  /** Makes every version and continue token given out so far too old. */
  compact() {
    this.version++;
    this.history = [];
    this.continuations.clear();
  }

  private table({ apiVersion, kind }: ResourceKind): Map<string, Resource> {
    const kinds = this.kinds.get(apiVersion) ?? this.kinds.set(apiVersion, new Map()).get(apiVersion)!;
    return kinds.get(kind) ?? kinds.set(kind, new Map()).get(kind)!;
  }
}

function matcher({ apiVersion, kind, namespace, labels, ended }: Selection) {
  const wanted = Object.entries(labels);
  return (resource: Resource) =>
    resource.kind === kind &&
    resource.apiVersion === apiVersion &&
    (namespace === undefined || resource.metadata.namespace === namespace) &&
    (!ended || !["Pending", "Running"].includes((resource as Pod).status?.phase ?? "Pending")) &&
    wanted.every(([key, value]) =>
      value === true ? resource.metadata.labels?.[key] !== undefined : resource.metadata.labels?.[key] === value,
    );
}

export function refOf({ apiVersion, kind, metadata }: Resource): ExactRef {
  return { apiVersion, kind, namespace: metadata.namespace!, name: metadata.name!, uid: metadata.uid! };
}
