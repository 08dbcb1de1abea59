import { RunHost } from "../host/run-host.js";
import type { Reading } from "../ports/metrics.js";
import type { Services } from "../services.js";
import type { Watcher } from "../watcher/index.js";

const STATES = ["Pending", "Running", "Settling", "Parked", "Loading"] as const;

/** What only a leader knows. */
export function readingsOf({ supervisor, pools, api, clock }: Services, watcher: Watcher): Reading[] {
  const now = clock.now();
  const live = new Map<string, number>(STATES.map((state) => [state, 0]));
  let oldestPending = now;
  for (const entry of supervisor.entries()) {
    const host = supervisor.peek(entry);
    const { phase, outcome } = host instanceof RunHost ? host.run.root.status : {};
    const state = outcome ? "Settling" : (phase ?? (host === "loading" ? "Loading" : "Parked"));
    live.set(state, (live.get(state) ?? 0) + 1);
    if (state === "Pending") oldestPending = Math.min(oldestPending, entry.createdAt);
  }
  return [
    ...[...live].map(([state, count]): Reading => ["liveRuns", count, state]),
    ["queueLength", live.get("Pending")!, "pending"],
    ["queueAge", (now - oldestPending) / 1000, "pending"],
    ["queueLength", api.length, "api"],
    ["watchAge", (now - watcher.heardAt) / 1000],
    ...[...pools.configured.values()].flatMap((pool): Reading[] => {
      const { name, size, used, queue } = pool.summary();
      const waiting = queue.reduce((sum, { tokens }) => sum + tokens, 0);
      return [
        ["poolSize", size, name],
        ["poolUsed", used, name],
        ["poolWaiting", waiting, name],
      ];
    }),
  ];
}
