import type { Clock } from "../ports/clock.js";
import { ClusterError, type Cluster } from "../ports/cluster.js";
import type { Journal } from "../ports/journal.js";
import type { Metrics } from "../ports/metrics.js";

type Meter = { metrics: Metrics; clock: Pick<Clock, "now"> };

export function timedJournal(journal: Journal, { metrics, clock }: Meter): Journal {
  return {
    read: (log, from) => journal.read(log, from),
    follow: (...args) => journal.follow(...args),
    last: (log) => journal.last(log),
    trim: (log, revision) => journal.trim(log, revision),
    async append(log, body, expectedRevision, signal) {
      const began = clock.now();
      const result = await journal.append(log, body, expectedRevision, signal);
      metrics.time("commit", log.startsWith("run.") ? "run" : "other", clock.now() - began);
      return result;
    },
  };
}

const TIMED_CALLS = ["create", "read", "delete", "release", "list", "warnings"] as const;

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
  return {
    ...(Object.fromEntries(timed) as Pick<Cluster, (typeof TIMED_CALLS)[number]>),
    watch: (selection, version, signal) => cluster.watch(selection, version, signal),
    logs: (pod, options) => cluster.logs(pod, options),
    close: () => cluster.close(),
  };
}

function classOf(status: number): string {
  if (status === 0) return "unanswered";
  if (status === 429) return "throttled";
  return status >= 500 ? "server" : "refused";
}
