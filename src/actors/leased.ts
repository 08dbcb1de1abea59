import type { Lease } from "./lease.js";
import type { Cluster } from "./ports/cluster.js";
import { overriding } from "./ports/overriding.js";

const WRITES = ["create", "replace", "delete", "release", "amend"] as const;

/**
 * The cluster, with each write held back while the lease has lapsed. The queue looks only before a piece of work, and a
 * replica that froze between that work's read and its create would otherwise start a pod for a second time.
 */
export function leasedCluster(cluster: Cluster, lease: Pick<Lease, "isHeld" | "held">): Cluster {
  const leased = WRITES.map((name) => {
    const write = cluster[name].bind(cluster) as (...args: unknown[]) => Promise<unknown>;
    return [name, (...args: unknown[]) => (lease.isHeld ? write(...args) : lease.held().then(() => write(...args)))];
  });
  return overriding(cluster, Object.fromEntries(leased) as Partial<Cluster>);
}
