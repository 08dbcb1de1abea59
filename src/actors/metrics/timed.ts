import type { Clock } from "../ports/clock.js";
import { ClusterError, type Cluster } from "../ports/cluster.js";
import type { Journal } from "../ports/journal.js";
import type { Metrics } from "../ports/metrics.js";
import { overriding } from "../ports/overriding.js";

type Meter = { metrics: Metrics; clock: Pick<Clock, "now"> };

export function timedJournal(journal: Journal, { metrics, clock }: Meter): Journal {
  return overriding(journal, {
    async append(log, body, expectedRevision, signal) {
      const began = clock.now();
      const result = await journal.append(log, body, expectedRevision, signal);
      metrics.time("commit", log.startsWith("run.") ? "run" : "other", clock.now() - began);
      return result;
    },
  });
}

const TIMED_CALLS = ["create", "read", "replace", "delete", "release", "amend", "list", "warnings"] as const;

export function timedCluster(cluster: Cluster, { metrics, clock }: Meter): Cluster {
  const timed = TIMED_CALLS.map((name) => {
    const call = cluster[name].bind(cluster) as (...args: unknown[]) => Promise<unknown>;
    const timedCall = async (...args: unknown[]): Promise<unknown> => {
      const began = clock.now();
      try {
        return await call(...args);
      } catch (error) {
        metrics.count("apiErrors", classOf(error instanceof ClusterError ? error.status : 0));
        throw error;
      } finally {
        metrics.time("api", name, clock.now() - began);
      }
    };
    return [name, timedCall];
  });
  return overriding(cluster, Object.fromEntries(timed) as Partial<Cluster>);
}

function classOf(status: number): string {
  if (status === 0) return "unanswered";
  if (status === 429) return "throttled";
  return status >= 500 ? "server" : "refused";
}
