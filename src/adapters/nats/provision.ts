import { setTimeout as sleep } from "node:timers/promises";
import { DiscardPolicy, JetStreamApiCodes, RetentionPolicy, type StreamConfig } from "@nats-io/jetstream";
import { ENTRY_BYTES } from "../../actors/ports/journal.js";
import type { Logger } from "../../actors/ports/logger.js";
import type { Connection } from "./connection.js";
import { apiCodeOf, faultOf, hasCode, isDenied } from "./errors.js";
import { STREAMS, SUBJECTS, VALUES_BUCKET } from "./subjects.js";

export const REPLICAS = 3;
const NOT_CLUSTERED = 10074;
const TOO_FEW_PEERS = new Set([10005, 10023]);
/** The cluster has no leader yet, or another engine is making the same stream. */
const PASSING = new Set([10008, 10009, 10058, 10118]);

/** How long a cluster that answers gets to find its third server. */
const FORMING_MS = 10_000;
const RETRY_MS = 250;
const RAISE_MS = 5000;

/** None has a limit, and when the server's store is full they refuse what is new and keep what they have. */
const CONFIGS: (Partial<StreamConfig> & { name: string })[] = [
  {
    name: STREAMS.inbox,
    subjects: [SUBJECTS.submit(">"), "sortie.control.>"],
    retention: RetentionPolicy.Workqueue,
    discard: DiscardPolicy.New,
  },
  { name: STREAMS.events, subjects: ["sortie.events.>"], discard: DiscardPolicy.New },
  { name: STREAMS.log, subjects: [SUBJECTS.log(">")], discard: DiscardPolicy.New },
  { name: STREAMS.summaries, subjects: [SUBJECTS.summary("*", "*")], max_msgs_per_subject: 1 },
  { name: STREAMS.catalog, subjects: [SUBJECTS.catalog(">")], max_msgs_per_subject: 1 },
  { name: STREAMS.reserve, subjects: [SUBJECTS.reserve("*")], max_msgs_per_subject: 1 },
  {
    name: STREAMS.values,
    subjects: [`$O.${VALUES_BUCKET}.C.>`, `$O.${VALUES_BUCKET}.M.>`],
    discard: DiscardPolicy.New,
    allow_rollup_hdrs: true,
    allow_direct: true,
  },
];

export function objectionToServer({ nats }: Connection): string | undefined {
  const { version, jetstream, max_payload: payload } = nats.info!;
  const [major = 0, minor = 0] = version.split(".").map(Number);
  if (major * 1000 + minor < 2010) return `nats-server ${version} is too old: Sortie needs 2.10 or later`;
  if (!jetstream) return "this nats-server has no JetStream: start it with --jetstream";
  if (payload > ENTRY_BYTES) return undefined;
  return `this nats-server's max_payload is ${payload} bytes: Sortie needs the default of 1 MiB`;
}

/**
 * Makes the streams that are missing, and waits for a cluster that is still forming. On a cluster, it then raises each
 * to three replicas as soon as there are three servers. All else is left as the operator has set it.
 */
export async function provision(connection: Connection, logger: Logger): Promise<void> {
  let replicas = connection.nats.info!.cluster ? REPLICAS : 1;
  let shortSince: number | undefined;
  for (let tries = 0; ; tries++) {
    try {
      const streams = await Promise.all(CONFIGS.map((config) => ensure(connection, config, replicas)));
      const short = streams.filter((each) => replicas > 1 && each.num_replicas < REPLICAS).map(({ name }) => name);
      if (short.length > 0) void raise(connection, short, logger);
      return;
    } catch (error) {
      const code = apiCodeOf(error) ?? 0;
      if (code === NOT_CLUSTERED) replicas = 1;
      else if (replicas === 1 || connection.nats.isClosed() || !isPassing(error)) throw error;
      if (TOO_FEW_PEERS.has(code) && Date.now() - (shortSince ??= Date.now()) > FORMING_MS) replicas = REPLICAS - 1;
      if (tries % 20 === 0) logger.warn({ error: faultOf(error) }, "waiting for the NATS cluster to form");
      await sleep(RETRY_MS);
    }
  }
}

function isPassing(error: unknown): boolean {
  const code = apiCodeOf(error);
  return code === undefined ? !isDenied(error) : PASSING.has(code) || TOO_FEW_PEERS.has(code);
}

async function ensure(connection: Connection, config: (typeof CONFIGS)[0], replicas: number): Promise<StreamConfig> {
  const { streams } = connection.manager;
  const info = await streams.info(config.name).catch((error: unknown) => {
    if (!hasCode(error, JetStreamApiCodes.StreamNotFound)) throw error;
    return streams.add({ ...config, num_replicas: replicas });
  });
  return info.config;
}

async function raise({ manager, nats }: Connection, names: string[], logger: Logger): Promise<void> {
  logger.warn({ streams: names }, "these streams have fewer than three replicas until NATS has three servers");
  while (!nats.isClosed()) {
    try {
      for (const name of names) await manager.streams.update(name, { num_replicas: REPLICAS });
      return logger.info({ streams: names }, "these streams have three replicas now");
    } catch {
      await sleep(RAISE_MS, undefined, { ref: false });
    }
  }
}
