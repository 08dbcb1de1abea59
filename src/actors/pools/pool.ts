import { createActor, type Actor } from "xstate";
import { FairQueue, type Request } from "../../machines/pool/fair-queue.js";
import { poolMachine, type Claim, type PoolContext } from "../../machines/pool/machine.js";
import type { PoolConfig } from "../../spec/config.js";
import { PermanentError } from "../../spec/failure.js";
import { OTHERS, type PoolSummary, type TokenShare, type Waiting } from "../../spec/summary.js";
import { Ledger, type LedgerPorts } from "../ledger.js";

/** A size that was set live. It holds for as long as the configured size is the one that it replaced. */
interface Resize {
  size: number;
  configured: number;
}

/** A token's key has slashes, so it cannot be this. */
const RESIZE_KEY = "size";
const HOLDERS_SHOWN = 10;

interface DatedRequest extends Request {
  /** When its attempt joined the queue, as its run's log has it. */
  since: number;
}

interface Waiter extends DatedRequest {
  settle(outcome: Promise<boolean>): void;
}

/**
 * One pool. Its log holds who has tokens, and a grant is told to nobody before it is committed. The queue is not
 * logged: the runs' own logs say who is waiting, and they ask again after a restart.
 */
export class Pool {
  private readonly actor: Actor<typeof poolMachine>;
  private readonly queue: FairQueue;
  private readonly waiters = new Map<string, Waiter>();
  private granting = false;
  /** As far as anybody has asked since the last change. */
  private standings?: { order: Iterator<Request>; positions: Map<string, number>; holders: Map<string, TokenShare[]> };

  private constructor(
    readonly name: string,
    private readonly config: PoolConfig,
    private readonly ledger: Ledger<Claim | Resize>,
  ) {
    const resize = ledger.entries.get(RESIZE_KEY) as Resize | undefined;
    if (resize && resize.configured !== config.size) void ledger.delete(RESIZE_KEY);
    const size = resize?.configured === config.size ? resize.size : config.size;
    this.actor = createActor(poolMachine, { input: { size, held: this.held() } }).start();
    this.queue = new FairQueue(config.namespaces);
  }

  static async open(name: string, config: PoolConfig, ports: LedgerPorts): Promise<Pool> {
    return new Pool(name, config, await Ledger.open(`pool.${name}`, ports));
  }

  /** Called once the live runs have asked again, so that the order in which they were loaded counts for nothing. */
  startGranting(): void {
    const oldestFirst = [...this.waiters.values()].sort((a, b) => a.since - b.since);
    for (const waiter of oldestFirst) this.queue.remove(waiter);
    for (const waiter of oldestFirst) this.queue.add(waiter);
    this.granting = true;
    this.grant();
  }

  /** True once the tokens are held, false if the signal came first. Asking again for what is held is no new request. */
  async acquire(request: DatedRequest, signal: AbortSignal): Promise<boolean> {
    if (signal.aborted) return false;
    if (this.ledger.entries.has(request.key)) return this.ledger.committed().then(() => true);
    const refusal = this.refusalOf(request);
    if (refusal) throw refusal;
    return new Promise((resolve) => {
      const withdraw = (): void => {
        this.queue.remove(waiter);
        waiter.settle(Promise.resolve(false));
        this.grant();
      };
      const waiter: Waiter = {
        ...request,
        settle: (outcome) => {
          signal.removeEventListener("abort", withdraw);
          this.waiters.delete(request.key);
          resolve(outcome);
        },
      };
      signal.addEventListener("abort", withdraw);
      this.waiters.set(request.key, waiter);
      this.queue.add(waiter);
      this.grant();
    });
  }

  /** Whether or not the tokens were ever granted. */
  release(key: string): Promise<void> {
    const claim = this.ledger.entries.get(key) as Claim | undefined;
    const released = this.ledger.delete(key);
    if (claim) this.actor.send({ type: "released", claim });
    this.grant();
    return released;
  }

  resize(size: number): Promise<void> {
    const resized = this.ledger.set(RESIZE_KEY, { size, configured: this.config.size });
    this.actor.send({ type: "resized", size });
    for (const waiter of this.waiters.values()) {
      const refusal = this.refusalOf(waiter);
      if (!refusal) continue;
      this.queue.remove(waiter);
      waiter.settle(resized.then(() => Promise.reject(refusal)));
    }
    this.grant();
    return resized;
  }

  summary(): PoolSummary {
    const { size, used, usedBy } = this.context;
    return { name: this.name, size, used, holders: sharesOf(this.held()), queue: sharesOf(this.queue.order(usedBy)) };
  }

  standingOf(key: string, namespace: string): Waiting["pool"] {
    if (!this.waiters.has(key)) return undefined;
    const { order, positions, holders } = (this.standings ??= {
      order: this.queue.order(this.context.usedBy),
      positions: new Map<string, number>(),
      holders: new Map<string, TokenShare[]>(),
    });
    while (!positions.has(key)) positions.set((order.next().value as Request).key, positions.size + 1);
    return {
      name: this.name,
      size: this.context.size,
      position: positions.get(key)!,
      holders: holders.getOrInsertComputed(namespace, () => this.holdersSeenFrom(namespace)),
    };
  }

  private holdersSeenFrom(namespace: string): TokenShare[] {
    const seen = this.held().map((claim) => (claim.namespace === namespace ? claim : { ...claim, ...OTHERS }));
    return sharesOf(seen)
      .sort((a, b) => b.tokens - a.tokens)
      .slice(0, HOLDERS_SHOWN);
  }

  private get context(): PoolContext {
    return this.actor.getSnapshot().context;
  }

  private held(): Claim[] {
    return [...this.ledger.entries.values()].filter((entry) => "tokens" in entry);
  }

  /** A pool of size 0 is closed, not too small: its requests wait. */
  private refusalOf({ namespace, tokens }: Request): PermanentError | undefined {
    const size = this.context.size || Infinity;
    const cap = this.queue.capOf(namespace);
    if (tokens <= Math.min(size, cap)) return undefined;
    const bound = tokens > size ? `has ${size} in all` : `gives the namespace ${namespace} at most ${cap}`;
    return new PermanentError(
      "PoolTooSmall",
      `it asks for ${tokens} of the tokens of pool ${this.name}, which ${bound}`,
    );
  }

  /** Follows every change. */
  private grant(): void {
    this.standings = undefined;
    while (this.granting && this.actor.getSnapshot().matches("Available")) {
      const waiter = this.queue.peek(this.context.usedBy) as Waiter | undefined;
      if (!waiter) return;
      const { key, namespace, run, tokens } = waiter;
      const event = { type: "granted", claim: { namespace, run, tokens } } as const;
      if (!this.actor.getSnapshot().can(event)) return this.queue.saveFor(waiter);
      this.actor.send(event);
      this.queue.serve(waiter);
      waiter.settle(this.ledger.set(key, event.claim).then(() => true));
    }
  }
}

function sharesOf(claims: Iterable<Claim>): TokenShare[] {
  const shares = new Map<string, TokenShare>();
  for (const { namespace, run, tokens } of claims) {
    const share = shares.get(`${namespace}/${run}`) ?? { namespace, run, tasks: 0, tokens: 0 };
    shares.set(`${namespace}/${run}`, { ...share, tasks: share.tasks + 1, tokens: share.tokens + tokens });
  }
  return [...shares.values()];
}
