import type { PoolConfig } from "../../spec/config.js";
import type { Claim } from "./machine.js";
import { countUpTo } from "../../spec/sorted.js";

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

/** A tenant that waits, with its requests in their order. */
interface Contender {
  tenant: Tenant;
  request: Request;
  later: Iterator<Request>;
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
    const tenant = this.tenants.getOrInsertComputed(namespace, () => ({
      namespace,
      weight: this.shareOf(namespace).weight ?? 1,
      cap: this.capOf(namespace),
      lines: new Map(),
      priorities: [],
      served: 0,
    }));
    // Time spent idle earns nothing.
    if (tenant.lines.size === 0) tenant.served = Math.max(tenant.served, this.lastServed);
    if (!tenant.lines.has(priority)) tenant.priorities.splice(countUpTo(tenant.priorities, priority), 0, priority);
    const runs = tenant.lines.getOrInsertComputed(priority, () => new Map<string, Line>());
    runs.getOrInsertComputed(run, () => new Set<Request>()).add(request);
  }

  remove(request: Request): void {
    const tenant = this.tenants.get(request.namespace)!;
    const runs = tenant.lines.get(request.priority)!;
    const line = runs.get(request.run)!;
    line.delete(request);
    if (line.size === 0) runs.delete(request.run);
    if (runs.size > 0) return;
    tenant.lines.delete(request.priority);
    tenant.priorities.splice(countUpTo(tenant.priorities, request.priority) - 1, 1);
    if (tenant.lines.size === 0 && this.saving === tenant) this.saving = undefined;
  }

  /** The request whose turn it is. Call `serve` or `saveFor` with it. */
  peek(usedBy: ReadonlyMap<string, number>): Request | undefined {
    return choose(this.contenders(), usedBy, this.saving, true)?.request;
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

  /** The order in which they would be served if nothing else came or went. Only what is read of it costs anything. */
  *order(usedBy: ReadonlyMap<string, number>): Generator<Request> {
    const contenders = this.contenders();
    const used = new Map(usedBy);
    for (let { saving } = this; contenders.length > 0; saving = undefined) {
      const next = choose(contenders, used, saving, true) ?? choose(contenders, used, saving, false)!;
      const { request, tenant } = next;
      yield request;
      used.set(tenant.namespace, (used.get(tenant.namespace) ?? 0) + request.tokens);
      next.served += request.tokens / tenant.weight;
      const { done, value } = next.later.next();
      if (done) contenders.splice(contenders.indexOf(next), 1);
      else next.request = value;
    }
  }

  private contenders(): Contender[] {
    const contenders: Contender[] = [];
    for (const tenant of this.tenants.values()) {
      if (tenant.lines.size === 0) continue;
      const later = turnsOf(tenant);
      contenders.push({ tenant, request: later.next().value as Request, later, served: tenant.served });
    }
    return contenders;
  }

  private shareOf(namespace: string): { weight?: number; cap?: number } {
    return this.shares && Object.hasOwn(this.shares, namespace) ? this.shares[namespace]! : {};
  }
}

function choose(
  contenders: Contender[],
  usedBy: ReadonlyMap<string, number>,
  saving: Tenant | undefined,
  respectCaps: boolean,
): Contender | undefined {
  let best: Contender | undefined;
  let least = Infinity;
  for (const each of contenders) {
    const used = usedBy.get(each.tenant.namespace) ?? 0;
    if (respectCaps && used + each.request.tokens > each.tenant.cap) continue;
    if (each.tenant === saving) return each;
    const load = used / each.tenant.weight;
    if (!best || load < least || (load === least && each.served < best.served)) [best, least] = [each, load];
  }
  return best;
}

function* turnsOf({ priorities, lines }: Tenant): Generator<Request> {
  for (let at = priorities.length - 1; at >= 0; at--) {
    const again: Iterator<Request>[] = [];
    // The first round opens each line. An array's iteration reaches what is added on the way.
    for (const round of [lines.get(priorities[at]!)!.values(), again]) {
      for (const line of round) {
        const rest = line instanceof Set ? line.values() : line;
        const { done, value } = rest.next();
        if (done) continue;
        yield value;
        again.push(rest);
      }
    }
  }
}
