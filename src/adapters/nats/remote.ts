import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { JetStreamApiCodes } from "@nats-io/jetstream";
import { errors, nuid, type Msg } from "@nats-io/transport-node";
import type { EventSelection, NatsFiles, Receipt, Remote } from "../../actors/ports/remote.js";
import type { PublicEvent } from "../../spec/events.js";
import { parseJson, stringifyJson } from "../../spec/json.js";
import { QueryError, STORE_FULL, type Downloads, type Queries } from "../../spec/queries.js";
import { Connection } from "./connection.js";
import { publishWithId } from "./deduplicated.js";
import { apiCodeOf, faultOf, hasCode, isDenied, isOutOfRoom, isTooLarge, isUnheard } from "./errors.js";
import { eventsInLines, eventStream, follow, type EventSource } from "./events.js";
import { CURSOR_HEADER, ERROR_HEADER, EVERY_NAMESPACE, LONG_POLL_MS } from "./protocol.js";
import { isName, SUBJECTS } from "./subjects.js";

const REQUEST_TIMEOUT_MS = LONG_POLL_MS + 10_000;
const PUBLISH_TRIES = 3;
/** Enough for a server to restart. */
const RECONNECT_WAIT_MS = 10_000;

const QUERIES = [
  "get",
  "list",
  "execution",
  "gate",
  "scene",
  "given",
  "submitted",
  "document",
  "previewRecovery",
  "storeItems",
  "upload",
  "definitions",
  "definition",
  "cacheEntries",
  "evict",
  "remove",
  "cleanup",
  "pools",
  "resizePool",
] satisfies (keyof Queries)[];
const DOWNLOADS = ["logs", "outputs", "file", "export", "commits"] satisfies (keyof Downloads)[];

type Query = { namespace: string };

export async function connectRemote(natsUrl: string, files?: NatsFiles): Promise<Remote> {
  const connection = await Connection.open(natsUrl, "sortie client", files);
  const ask = (operation: string) => async (query: Query) => parseJson(await text(call(connection, operation, query)));
  const download = (operation: string) => (query: Query, signal: AbortSignal) =>
    call(connection, operation, query, signal);
  return {
    queries: Object.fromEntries(QUERIES.map((operation) => [operation, ask(operation)])) as unknown as Queries,
    downloads: Object.fromEntries(
      DOWNLOADS.map((operation) => [operation, download(operation)]),
    ) as unknown as Downloads,
    submit: async (namespace, document, signal) =>
      post(connection, SUBJECTS.submit(checked(namespace)), document, signal),
    control: async (namespace, name, command, signal) =>
      post(connection, SUBJECTS.control(checked(namespace), checked(name)), command, signal),
    events: (selection, signal) => events(connection, selection, signal),
    ping: (namespace) =>
      request(
        connection,
        SUBJECTS.api(namespace === undefined ? EVERY_NAMESPACE : checked(namespace), "ping"),
        "",
      ).then(
        () => true,
        () => false,
      ),
    close: () => connection.close(),
  };
}

function checked(name: string): string {
  if (isName(name)) return name;
  throw new QueryError(
    "Invalid",
    `${JSON.stringify(name)} is not a name: those have at most 63 lower-case letters, digits and dashes`,
  );
}

async function* call(
  connection: Connection,
  operation: string,
  query: Query,
  signal?: AbortSignal,
): AsyncGenerator<Uint8Array> {
  const namespace = query.namespace === EVERY_NAMESPACE ? query.namespace : checked(query.namespace);
  if ("name" in query) checked(query.name as string);
  let cursor = "";
  const cancel = (): void => {
    if (cursor && !connection.nats.isClosed()) connection.nats.publish(SUBJECTS.api(namespace, "cancel"), cursor);
  };
  signal?.addEventListener("abort", cancel);
  try {
    do {
      const reply = await request(
        connection,
        SUBJECTS.api(namespace, cursor ? "next" : operation),
        cursor || stringifyJson(query),
      );
      cursor = reply.headers?.get(CURSOR_HEADER) ?? "";
      if (signal?.aborted) return;
      const code = reply.headers?.get(ERROR_HEADER);
      if (code) throw new QueryError(code as QueryError["code"], reply.string());
      if (reply.data.length > 0) yield reply.data;
    } while (cursor && !signal?.aborted);
  } finally {
    signal?.removeEventListener("abort", cancel);
    cancel();
  }
}

function request(connection: Connection, subject: string, body: string): Promise<Msg> {
  return connection
    .once(() => connection.nats.request(subject, body, { timeout: REQUEST_TIMEOUT_MS }))
    .catch((error: unknown) => {
      throw queryErrorOf(error, `no engine is answering on this NATS, or your account may not ask ${subject}`);
    });
}

/** The id makes a repeat harmless, also of a document with `generateName`. */
async function post(connection: Connection, subject: string, value: unknown, signal?: AbortSignal): Promise<Receipt> {
  const msgID = nuid.next();
  const data = Buffer.from(stringifyJson(value));
  let patience: AbortSignal | undefined;
  for (let tried = 1; ; tried++) {
    try {
      return { sequence: await connection.once(() => publishWithId(connection, subject, data, msgID)) };
    } catch (error) {
      if (isOutOfRoom(error)) throw new QueryError("Unavailable", STORE_FULL);
      if (tried === PUBLISH_TRIES || apiCodeOf(error) !== undefined) throw queryErrorOf(error, NO_STREAMS);
      await sleep(300 * tried);
      patience ??= AbortSignal.timeout(RECONNECT_WAIT_MS);
      await connection.whenUp(signal ? AbortSignal.any([signal, patience]) : patience);
      signal?.throwIfAborted();
    }
  }
}

const NO_STREAMS = "no engine has ever run on this NATS, so it has no inbox";

async function events(
  connection: Connection,
  { namespace, name, from }: EventSelection,
  signal: AbortSignal,
): Promise<AsyncIterable<PublicEvent>> {
  const selection = { namespace: checked(namespace), ...(name !== undefined && { name: checked(name) }) };
  let source = eventStream(connection);
  const end = await source.end().catch(async (error: unknown) => {
    if (!isBeyondReach(error)) throw queryErrorOf(error, NO_STREAMS);
    source = relayedEvents(connection, namespace);
    return source.end();
  });
  const texts = follow(connection, source, { ...selection, from: from === "start" ? 1 : end }, signal, (error) => {
    if (isDenied(error)) throw queryErrorOf(error, "");
  });
  return (async function* (): AsyncGenerator<PublicEvent> {
    for await (const each of texts) yield parseJson(each) as unknown as PublicEvent;
  })();
}

/** A team's account has no JetStream, or one of its own. */
function isBeyondReach(error: unknown): boolean {
  return (
    isUnheard(error) ||
    isDenied(error) ||
    hasCode(error, JetStreamApiCodes.StreamNotFound, JetStreamApiCodes.JetStreamNotEnabledForAccount)
  );
}

/** JetStream's API cannot be narrowed to a namespace: a stream's info lists every subject, and a consumer any target. */
function relayedEvents(connection: Connection, namespace: string): EventSource {
  return {
    end: async () => Number(await text(call(connection, "eventsEnd", { namespace }))),
    read: (query, signal) => eventsInLines(call(connection, "events", query, signal)),
  };
}

function queryErrorOf(error: unknown, unheard: string): QueryError {
  if (isTooLarge(error)) return new QueryError("Invalid", "the request is too large for a NATS message");
  if (error instanceof errors.TimeoutError)
    return new QueryError("Unavailable", "NATS or the engine did not answer in time");
  return new QueryError("Unavailable", isUnheard(error) ? unheard : faultOf(error));
}
