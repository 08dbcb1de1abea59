import type { Connection } from "./connection.js";
import { hasCode } from "./errors.js";

const ID_IN_PROCESS = 10158;

/** A cluster has taken an earlier message with this id, and has not stored it. It may yet, or it may have lost it. */
export class InDoubt extends Error {
  override name = "InDoubt";

  constructor() {
    super("NATS lost its leader on the way, and cannot say yet whether it has stored the message");
  }
}

/**
 * Publishes under a `Nats-Msg-Id`, and gives the sequence at which it is stored. A cluster of 2.10 remembers the id of
 * a message that an election has dropped, and for two minutes acknowledges each repeat with the sequence 0.
 */
export async function publishWithId(
  { jetStream }: Pick<Connection, "jetStream">,
  subject: string,
  data: Uint8Array,
  msgID: string,
): Promise<number> {
  try {
    const { seq } = await jetStream.publish(subject, data, { msgID });
    if (seq > 0) return seq;
  } catch (error) {
    if (!hasCode(error, ID_IN_PROCESS)) throw error;
  }
  throw new InDoubt();
}
