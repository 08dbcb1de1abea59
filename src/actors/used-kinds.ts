import pLimit from "p-limit";
import { INSTALLATION_LABEL, type ResourceKind } from "../spec/kubernetes.js";
import type { Ledger } from "./ledger.js";
import { ClusterError, type Cluster } from "./ports/cluster.js";
import type { Watcher } from "./watcher/index.js";

export interface UsedKind extends ResourceKind {
  namespace: string;
}

const LOOKS_AT_ONCE = 4;

/** A watcher that remembers where runs have made which kinds, so that the sweeps of later engines look there too. */
export class UsedKinds {
  private readonly inThisTerm = new Set<string>();

  constructor(
    private readonly watcher: Watcher,
    private readonly ledger: Ledger<UsedKind>,
  ) {}

  get all(): UsedKind[] {
    return [...this.ledger.entries.values()];
  }

  /** It does not wait for the ledger: after a crash, the run that called is still live and calls again. */
  watch({ apiVersion, kind }: ResourceKind, namespace?: string): void {
    const key = `${apiVersion} ${kind} ${namespace}`;
    if (this.inThisTerm.has(key)) return;
    this.inThisTerm.add(key);
    this.watcher.watch({ apiVersion, kind }, namespace);
    if (namespace !== undefined && !this.ledger.entries.has(key))
      void this.ledger.set(key, { apiVersion, kind, namespace });
  }

  relist(): void {
    this.watcher.relist();
  }

  /** Watches what earlier engines used. A kind that has nothing of ours left, or is no longer served, is forgotten. */
  async recall(cluster: Cluster, installation: string): Promise<void> {
    await pLimit(LOOKS_AT_ONCE).map([...this.ledger.entries], async ([key, used]) => {
      if (this.inThisTerm.has(key)) return;
      const isEmpty = await cluster.list({ ...used, labels: { [INSTALLATION_LABEL]: installation } }).then(
        ({ items, next }) => items.length === 0 && next === undefined,
        (error: unknown) => error instanceof ClusterError && error.status === 404,
      );
      if (!isEmpty) this.watch(used, used.namespace);
      else if (!this.inThisTerm.has(key)) void this.ledger.delete(key);
    });
  }
}
