import type { PoolConfig } from "../../spec/config.js";
import type { Claim } from "./machine.js";

export interface Request extends Claim {
  key: string;
  priority: number;
}

/** One run's requests of one priority, oldest first. */
type Line = Set<Request>;

interface Tenant {
  namespace: string;
  weight: number;
  cap: number;
  /** By priority, then by run. A run that has been served goes to the back. */
  lines: Map<number, Map<string, Line>>;
  /** The keys of `lines`, the highest last. An expression can give each shard a priority of its own. */
  priorities: number[];
  /** Tokens served over weight. It shares a pool out in time where there are too few tokens to share at once. */
  served: number;
}

/**
 * Whose turn it is: the namespace that holds the least for its weight, then the highest priority in it, then each run
 * in turn. Nothing overtakes a request that is waiting for room, so small requests cannot starve a large one.
 */
export class FairQueue {
  private readonly tenants = new Map<string, Tenant>();
  /** Keeps the turn while free tokens add up to what it needs. */
  private saving: Tenant | undefined;
  private lastServed = 0;

  constructor(private readonly shares: PoolConfig["namespaces"] = {}) {}

  capOf(namespace: string): number {
    return this.shareOf(namespace).cap ?? Infinity;
  }

  add(request: Request): void {
    const { namespace, priority, run } = request;
    const tenant = getOrAdd(this.tenants, namespace, () => ({
      namespace,
      weight: this.shareOf(namespace).weight ?? 1,
      cap: this.capOf(namespace),
      lines: new Map(),
      priorities: [],
      served: 0,
    }));
    // Time spent idle earns nothing.
    if (tenant.lines.size === 0) tenant.served = Math.max(tenant.served, this.lastServed);
    if (!tenant.lines.has(priority)) tenant.priorities.splice(placeOf(priority, tenant.priorities), 0, priority);
    const runs = getOrAdd(tenant.lines, priority, () => new Map<string, Line>());
    getOrAdd(runs, run, () => new Set<Request>()).add(request);
  }

  remove(request: Request): void {
    const tenant = this.tenants.get(request.namespace)!;
    const runs = tenant.lines.get(request.priority)!;
    const line = runs.get(request.run)!;
    line.delete(request);
    if (line.size === 0) runs.delete(request.run);
    if (runs.size > 0) return;
    tenant.lines.delete(request.priority);
    tenant.priorities.splice(placeOf(request.priority, tenant.priorities), 1);
    if (tenant.lines.size === 0 && this.saving === tenant) this.saving = undefined;
  }

  /** The request whose turn it is. Call `serve` or `saveFor` with it. */
  peek(usedBy: ReadonlyMap<string, number>, respectCaps = true): Request | undefined {
    let best: { request: Request; load: number; served: number } | undefined;
    for (const tenant of this.tenants.values()) {
      if (tenant.lines.size === 0) continue;
      const request = first(first(tenant.lines.get(tenant.priorities.at(-1)!)!.values()));
      const used = usedBy.get(tenant.namespace) ?? 0;
      if (respectCaps && used + request.tokens > tenant.cap) continue;
      if (tenant === this.saving) return request;
      const load = used / tenant.weight;
      if (!best || load < best.load || (load === best.load && tenant.served < best.served)) {
        best = { request, load, served: tenant.served };
      }
    }
    return best?.request;
  }

  saveFor(request: Request): void {
    this.saving = this.tenants.get(request.namespace);
  }

  serve(request: Request): void {
    const tenant = this.tenants.get(request.namespace)!;
    const runs = tenant.lines.get(request.priority)!;
    const line = runs.get(request.run)!;
    runs.delete(request.run);
    runs.set(request.run, line);
    this.remove(request);
    this.saving = undefined;
    this.lastServed = Math.max(this.lastServed, tenant.served);
    tenant.served += request.tokens / tenant.weight;
  }

  /** The order in which they would be served if nothing else came or went. */
  *order(usedBy: ReadonlyMap<string, number>): Generator<Request> {
    const copy = new FairQueue(this.shares);
    for (const tenant of this.tenants.values()) {
      for (const runs of tenant.lines.values())
        for (const line of runs.values()) for (const request of line) copy.add(request);
      const twin = copy.tenants.get(tenant.namespace);
      if (twin) twin.served = tenant.served;
      if (tenant === this.saving) copy.saving = twin;
    }
    const used = new Map(usedBy);
    for (let next; (next = copy.peek(used) ?? copy.peek(used, false));) {
      copy.serve(next);
      used.set(next.namespace, (used.get(next.namespace) ?? 0) + next.tokens);
      yield next;
    }
  }

  private shareOf(namespace: string): { weight?: number; cap?: number } {
    return this.shares && Object.hasOwn(this.shares, namespace) ? this.shares[namespace]! : {};
  }
}

/** Where it is, or would go, among ascending numbers. */
function placeOf(value: number, sorted: number[]): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle]! < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

function first<Value>(values: Iterable<Value>): Value {
  const [value] = values;
  return value!;
}

function getOrAdd<Key, Value>(map: Map<Key, Value>, key: Key, make: () => NoInfer<Value>): Value {
  if (!map.has(key)) map.set(key, make());
  return map.get(key)!;
}
