import { setTimeout as sleep } from "node:timers/promises";
import type { StreamInfo } from "@nats-io/jetstream";
import type { Reading } from "../../actors/ports/metrics.js";
import { usageOf } from "./capacity.js";
import type { Connection } from "./connection.js";
import { STREAMS } from "./subjects.js";

/** Without a quorum nothing answers, and a probe or a scrape should say so rather than time out itself. */
const PATIENCE_MS = 900;

function inTime<Result>(connection: Connection, call: () => Promise<Result>): Promise<Result | undefined> {
  return Promise.race([connection.once(call).catch(() => undefined), sleep(PATIENCE_MS, undefined, { ref: false })]);
}

/** Whether the log has a leader, which is what both a leader and a standby need of NATS. */
export async function isServing(connection: Connection): Promise<boolean> {
  const info = await inTime(connection, () => connection.manager.streams.info(STREAMS.log));
  return info !== undefined && currentReplicas(info) > info.config.num_replicas / 2;
}

export function currentReplicas({ cluster }: StreamInfo): number {
  if (!cluster?.replicas) return 1;
  return cluster.leader ? 1 + cluster.replicas.filter(({ offline, lag }) => !offline && (lag ?? 0) < 1000).length : 0;
}

export async function natsReadings(connection: Connection): Promise<Reading[]> {
  const { streams } = connection.manager;
  const read = async (): Promise<Reading[]> => {
    const [log, { state: inbox }] = await Promise.all([streams.info(STREAMS.log), streams.info(STREAMS.inbox)]);
    const { bytes, limit } = await usageOf(connection, log.config.num_replicas);
    return [
      ["natsUp", 1],
      ["natsBytes", bytes],
      ...(limit === undefined ? [] : [["natsLimit", limit] satisfies Reading]),
      ["natsReplicas", log.config.num_replicas, "wanted"],
      ["natsReplicas", currentReplicas(log), "current"],
      ["queueLength", inbox.messages, "inbox"],
      ["queueAge", inbox.messages === 0 ? 0 : Math.max(Date.now() - Date.parse(inbox.first_ts), 0) / 1000, "inbox"],
    ];
  };
  return (await inTime(connection, read)) ?? [["natsUp", 0]];
}
