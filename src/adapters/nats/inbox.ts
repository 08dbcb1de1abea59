import { AckPolicy, nanos, type JsMsg } from "nats";
import type { Inbox, InboxMessage } from "../../actors/ports/inbox.js";
import { apiCodeOf, type Connection } from "./connection.js";
import { pull } from "./streams.js";
import { STREAMS } from "./subjects.js";

const CONSUMER = "engine";
const CONSUMER_NOT_FOUND = 10014;
const MOST_UNACKNOWLEDGED = 512;

/**
 * A consumer would deliver again, after a wait, out of order. The stream keeps just what is unacknowledged, so a new
 * consumer after each fault gives all of that at once and in order.
 */
export class NatsInbox implements Inbox {
  constructor(
    private readonly connection: Connection,
    private readonly onError: (error: Error) => void,
  ) {}

  consume(onMessage: (message: InboxMessage) => void, signal: AbortSignal): void {
    const { connection } = this;
    const config = {
      durable_name: CONSUMER,
      ack_policy: AckPolicy.Explicit,
      ack_wait: nanos(3_600_000),
      max_ack_pending: MOST_UNACKNOWLEDGED,
      mem_storage: true,
    };
    const deliver = async (): Promise<void> => {
      await connection.manager.consumers.delete(STREAMS.inbox, CONSUMER).catch((error: unknown) => {
        if (apiCodeOf(error) !== CONSUMER_NOT_FOUND) throw error;
      });
      for await (const message of pull(connection, STREAMS.inbox, config, signal)) onMessage(inboxMessageOf(message));
    };
    connection.persist(signal, deliver, this.onError).catch(() => undefined);
  }
}

function inboxMessageOf(message: JsMsg): InboxMessage {
  return {
    address: message.subject.split(".").slice(1),
    body: message.data,
    sequence: message.seq,
    storedAt: String(message.info.timestampNanos),
    id: idOf(message),
    acknowledge: () => message.ack(),
  };
}

/** The client parses headers on first use, and throws on a malformed one, which must not block the inbox. */
function idOf(message: JsMsg): string | undefined {
  try {
    return message.headers?.get("Nats-Msg-Id") || undefined;
  } catch {
    return undefined;
  }
}
