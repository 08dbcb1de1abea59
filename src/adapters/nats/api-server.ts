import { randomUUID } from "node:crypto";
import { headers, type Msg } from "@nats-io/transport-node";
import { LRUCache } from "lru-cache";
import { PermanentError } from "../../spec/failure.js";
import { isJsonObject, parseJson, stringifyJson, type Json, type JsonObject } from "../../spec/json.js";
import { QueryError, type Api, type Downloads, type Queries } from "../../spec/queries.js";
import type { Connection } from "./connection.js";
import { faultOf, isFromNats } from "./errors.js";
import { eventLines, eventStream, type EventsQuery } from "./events.js";
import { CURSOR_HEADER, ERROR_HEADER, EVERY_NAMESPACE } from "./protocol.js";
import { isName, SUBJECTS } from "./subjects.js";
import { Transfer, TRANSFER_GONE } from "./transfer.js";

const MOST_TRANSFERS = 2000;
/** For a client that went without a word. A pager may hold one still for a good while. */
const ABANDONED_MS = 10 * 60_000;
/** These concern every team, so they are never served under one team's subject. */
const GLOBAL_OPERATIONS = new Set(["pools", "resizePool"]);

/** NATS does not check a reply's subject, so an answer sent to one of these would act with the engine's rights. */
const ACTING_SUBJECT = /^(sortie\.|\$)/;

type Operation<Result> = (query: JsonObject, signal: AbortSignal) => Result;

/** Answers `sortie.get` and the internal API until the signal is aborted. */
export async function serveApi(connection: Connection, engine: Api, signal: AbortSignal): Promise<void> {
  const { nats } = connection;
  const api = {
    queries: { ...engine.queries, eventsEnd: () => eventStream(connection).end() },
    downloads: {
      ...engine.downloads,
      events: (query: EventsQuery, until: AbortSignal) => eventLines(connection, query, until),
    },
  };
  const transfers = new LRUCache<string, Transfer>({
    max: MOST_TRANSFERS,
    ttl: ABANDONED_MS,
    ttlAutopurge: true,
    updateAgeOnGet: true,
    dispose: (transfer) => transfer.cancel(),
  });

  async function answerCall(message: Msg): Promise<void> {
    const [, , namespace, operation] = message.subject.split(".") as [string, string, string, string];
    const isFollowUp = operation === "next" || operation === "cancel";
    const cursor = isFollowUp ? message.string() : randomUUID();
    const key = `${namespace} ${cursor}`;
    const marks = headers();
    try {
      if (operation === "cancel") return void transfers.delete(key);
      const transfer = isFollowUp
        ? transfers.get(key)
        : new Transfer((cancelled) => call(api, namespace, operation, message, cancelled));
      if (!transfer) throw TRANSFER_GONE;
      const { chunk, done } = await transfer.next();
      if (done) {
        transfers.delete(key);
      } else {
        if (!isFollowUp) transfers.set(key, transfer);
        marks.set(CURSOR_HEADER, cursor);
      }
      message.respond(chunk, done ? undefined : { headers: marks });
    } catch (error) {
      transfers.delete(key);
      marks.set(ERROR_HEADER, codeOf(error, signal));
      message.respond(faultOf(error), { headers: marks });
    }
  }

  async function answerGet(message: Msg): Promise<void> {
    const [, , namespace, name] = message.subject.split(".");
    try {
      if (!isName(namespace) || !isName(name))
        throw new QueryError("NotFound", "a namespace and a run's name are DNS labels");
      message.respond(stringifyJson(await api.queries.get({ namespace, name })));
    } catch (error) {
      message.respond(stringifyJson({ error: { code: codeOf(error, signal), message: faultOf(error) } }));
    }
  }

  const subscriptions = Object.entries({
    [SUBJECTS.api("*", "*")]: answerCall,
    [SUBJECTS.get("*", "*")]: answerGet,
  }).map(([subject, answer]) =>
    nats.subscribe(subject, {
      callback: (error, message) => {
        // An answer fails only when the connection has closed, and then nobody can be told.
        if (!error && !ACTING_SUBJECT.test(message.reply ?? "")) answer(message).catch(() => undefined);
      },
    }),
  );
  signal.addEventListener("abort", () => {
    for (const subscription of subscriptions) subscription.unsubscribe();
    transfers.clear();
  });
  await nats.flush();
}

async function* call(
  api: Api,
  namespace: string,
  operation: string,
  message: Msg,
  signal: AbortSignal,
): AsyncGenerator<Uint8Array> {
  if (operation === "ping") return;
  const query = queryOf(namespace, operation, message);
  if (Object.hasOwn(api.downloads, operation)) {
    yield* (api.downloads[operation as keyof Downloads] as unknown as Operation<AsyncIterable<Uint8Array>>)(
      query,
      signal,
    );
  } else if (Object.hasOwn(api.queries, operation)) {
    yield Buffer.from(
      stringifyJson(
        await (api.queries[operation as keyof Queries] as unknown as Operation<Promise<unknown>>)(query, signal),
      ),
    );
  } else {
    throw new QueryError("Invalid", `the engine has no operation "${operation}"; it may be older than this client`);
  }
}

/** The namespace is always the subject's, which is what permissions see. */
function queryOf(namespace: string, operation: string, message: Msg): JsonObject {
  const isGlobal = namespace === EVERY_NAMESPACE;
  const isAllowed = GLOBAL_OPERATIONS.has(operation)
    ? isGlobal
    : isName(namespace) || (isGlobal && (operation === "list" || operation === "cleanup"));
  if (!isAllowed) throw new QueryError("Invalid", `"${namespace}" is not a namespace for ${operation}`);
  const query = parseQuery(message.string());
  if (!isJsonObject(query)) throw new QueryError("Invalid", "a query is a JSON object");
  if ("name" in query && !isName(query.name)) throw new QueryError("Invalid", "a name is a DNS label");
  return { ...query, namespace };
}

function parseQuery(text: string): Json | undefined {
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}

function codeOf(error: unknown, term: AbortSignal): QueryError["code"] {
  if (error instanceof QueryError) return error.code;
  if (error instanceof PermanentError) return "Invalid";
  return term.aborted || isFromNats(error) ? "Unavailable" : "Internal";
}
