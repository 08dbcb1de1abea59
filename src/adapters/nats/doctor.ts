import { JetStreamApiCodes, type StreamInfo } from "@nats-io/jetstream";
import type { NatsFiles } from "../../actors/ports/remote.js";
import { finding, type Finding } from "../../spec/finding.js";
import { messageOf } from "../../spec/text.js";
import { FULL_SHARE, usageOf } from "./capacity.js";
import { Connection } from "./connection.js";
import { faultOf, hasCode } from "./errors.js";
import { currentReplicas } from "./health.js";
import { EVERY_NAMESPACE } from "./protocol.js";
import { objectionToServer, REPLICAS } from "./provision.js";
import { STREAMS, SUBJECTS } from "./subjects.js";

const WARNING_SHARE = 0.7;
const TIMEOUT_MS = 5000;

export interface NatsUnderCheck {
  url: string;
  files?: NatsFiles;
  /** A server's monitoring address. It tells what no client is told. */
  monitor?: string;
  /** It is the one that `sortie up` runs. */
  isManaged: boolean;
}

interface ServerFacts {
  config?: { sync_always?: boolean; max_storage: number };
  storage: number;
}

/** It changes nothing. */
export async function checkNats({ url, files, monitor, isManaged }: NatsUnderCheck): Promise<Finding[]> {
  const connection = await Connection.open(url, "sortie doctor", files);
  const findings: Finding[] = [];
  try {
    const objection = objectionToServer(connection);
    const version = `nats-server ${connection.nats.info!.version}`;
    findings.push(finding("NATS version", version, objection !== undefined && ["problem", objection]));
    if (objection !== undefined) return findings;
    const [streams, server] = await Promise.all([streamsOn(connection), monitor ? factsAt(monitor) : undefined]);
    findings.push(replicas(streams, isManaged), limits(streams), fsync(server, isManaged));
    findings.push(await space(connection, streams, typeof server === "string" ? undefined : server, isManaged));
    findings.push(await engine(connection));
  } catch (error) {
    const fix = "Use the engine's own credentials, and see that most of the NATS servers are up.";
    findings.push(finding("JetStream", `it does not answer (${faultOf(error)})`, ["problem", fix]));
  } finally {
    await connection.close();
  }
  return findings;
}

async function streamsOn({ manager }: Connection): Promise<StreamInfo[]> {
  const absent = (error: unknown): [] | Promise<never> =>
    hasCode(error, JetStreamApiCodes.StreamNotFound) ? [] : Promise.reject(error);
  return (await Promise.all(Object.values(STREAMS).map((name) => manager.streams.info(name).catch(absent)))).flat();
}

/** Or why there are none. */
async function factsAt(monitor: string): Promise<ServerFacts | string> {
  try {
    const response = await fetch(new URL("/jsz", monitor), { signal: AbortSignal.timeout(TIMEOUT_MS) });
    const facts = (await response.json()) as ServerFacts;
    return facts.config ? facts : "it is not JetStream's monitoring address";
  } catch (error) {
    return `its monitoring address does not answer (${messageOf((error as Error).cause ?? error)})`;
  }
}

function replicas(streams: StreamInfo[], isManaged: boolean): Finding {
  const check = "NATS replicas";
  const missing = Object.values(STREAMS).filter((name) => !streams.some(({ config }) => config.name === name));
  if (missing.length > 0)
    return finding(check, `there is no ${missing.join(", ")}`, ["problem", "Start an engine, which makes them."]);
  const behind = streams.filter((each) => currentReplicas(each) < each.config.num_replicas);
  if (behind.length > 0) {
    const fix = "Bring back the servers that `nats stream report` shows as offline.";
    return finding(check, `a replica of ${namesOf(behind)} is offline or far behind`, ["problem", fix]);
  }
  const fewest = Math.min(...streams.map(({ config }) => config.num_replicas));
  const fix = "Run three NATS servers as a cluster, and restart the engine, which raises the replicas.";
  return finding(check, `${fewest} of each stream`, fewest < REPLICAS && !isManaged && ["warning", fix]);
}

/** A limit on a stream drops what a live run needs. Events are only for their readers. */
function limits(streams: StreamInfo[]): Finding {
  const lossy = streams.filter(({ config }) => {
    const dropsOld = (config.discard as string) === "old" && (config.max_bytes > 0 || config.max_msgs > 0);
    return config.name !== STREAMS.events && (config.max_age > 0 || dropsOld || (config.storage as string) !== "file");
  });
  if (lossy.length === 0) return finding("NATS streams", "none drops what it holds");
  const fix = "Keep them on disk with no limit on age, size or count, and set `retention` in the configuration.";
  return finding("NATS streams", `${namesOf(lossy)} can drop what it holds`, ["problem", fix]);
}

function fsync(server: ServerFacts | string | undefined, isManaged: boolean): Finding {
  const check = "NATS fsync";
  const setting = "`sync_interval: always` in each server's `jetstream` block.";
  if (isManaged || (typeof server === "object" && server.config!.sync_always))
    return finding(check, "before each acknowledgement");
  if (typeof server === "object")
    return finding(check, "a power cut can lose acknowledged work", ["warning", `Set ${setting}`]);
  const fix = `Give --nats-monitor http://HOST:8222, or look for ${setting}`;
  return finding(check, server ?? "a server does not tell its clients", ["unknown", fix]);
}

async function space(
  connection: Connection,
  streams: StreamInfo[],
  server: ServerFacts | undefined,
  isManaged: boolean,
): Promise<Finding> {
  const check = "NATS space";
  const cure = "Delete runs, shorten `retention`, or give NATS more storage.";
  const account = await usageOf(connection, streams[0]?.config.num_replicas ?? 1);
  const [fullest] = [account, { bytes: server?.storage ?? 0, limit: server?.config!.max_storage }]
    .flatMap(({ bytes, limit }) => (limit ? [{ bytes, limit, share: bytes / limit }] : []))
    .sort((a, b) => b.share - a.share);
  if (!fullest) {
    const fix = "Give the account a `max_file` below the servers' `max_file_store`, so that the engine knows it.";
    return finding(check, `${mebibytes(account.bytes)} used, of no known limit`, !isManaged && ["unknown", fix]);
  }
  const { bytes, limit, share } = fullest;
  const status = share > FULL_SHARE ? "problem" : "warning";
  return finding(check, `${mebibytes(bytes)} used of ${mebibytes(limit)}`, share > WARNING_SHARE && [status, cure]);
}

function engine({ nats }: Connection): Promise<Finding> {
  return nats.request(SUBJECTS.api(EVERY_NAMESPACE, "ping"), "", { timeout: TIMEOUT_MS }).then(
    () => finding("Engine", "a leader answers"),
    () => finding("Engine", "no leader answers", ["problem", "Start one with `sortie serve`, or read its log."]),
  );
}

function namesOf(streams: StreamInfo[]): string {
  return streams.map(({ config }) => config.name).join(", ");
}

function mebibytes(bytes: number): string {
  return `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}
