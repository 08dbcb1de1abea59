import { AckPolicy, type JsMsg } from "@nats-io/jetstream";
import { nanos, nuid } from "@nats-io/transport-node";
import type { Inbox, InboxMessage } from "../../actors/ports/inbox.js";
import type { Sender } from "../../actors/ports/sender.js";
import type { Connection } from "./connection.js";
import { publishWithId } from "./deduplicated.js";
import { pull } from "./streams.js";
import { STREAMS } from "./subjects.js";

const MOST_UNACKNOWLEDGED = 512;

/**
 * A consumer would deliver again, after a wait, out of order. The stream keeps just what is unacknowledged, so a new
 * consumer after each fault gives all of that at once and in order.
 */
export class NatsInbox implements Inbox, Sender {
  constructor(
    private readonly connection: Connection,
    private readonly onError: (error: Error) => void,
  ) {}

  async send(address: string[], body: Uint8Array, msgID: string, signal: AbortSignal): Promise<void> {
    const { connection } = this;
    const subject = ["sortie", ...address].join(".");
    await connection.persist(signal, () => publishWithId(connection, subject, body, msgID), this.onError);
  }

  consume(onMessage: (message: InboxMessage) => void, signal: AbortSignal): void {
    const { connection } = this;
    const config = {
      ack_policy: AckPolicy.Explicit,
      ack_wait: nanos(3_600_000),
      max_ack_pending: MOST_UNACKNOWLEDGED,
      mem_storage: true,
    };
    const deliver = async (): Promise<void> => {
      const { consumers } = connection.manager;
      for (const { name } of await consumers.list(STREAMS.inbox).next()) await consumers.delete(STREAMS.inbox, name);
      // Under one name, a deposed leader and its successor would each get some of the messages.
      const named = { ...config, durable_name: `engine-${nuid.next()}` };
      for await (const message of pull(connection, STREAMS.inbox, named, signal)) onMessage(inboxMessageOf(message));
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
