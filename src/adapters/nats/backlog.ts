import { JetStreamApiCodes } from "@nats-io/jetstream";
import type { Backlog, Backlogs } from "../../actors/ports/backlog.js";
import type { Connection } from "./connection.js";
import { hasCode } from "./errors.js";

export class NatsBacklogs implements Backlogs {
  constructor(private readonly connection: Connection) {}

  async read(stream: string, consumer: string): Promise<Backlog | undefined> {
    const { connection } = this;
    try {
      const info = await connection.once(() => connection.manager.consumers.info(stream, consumer));
      return {
        pending: info.num_pending,
        unacknowledged: info.num_ack_pending,
        delivered: info.delivered.consumer_seq,
      };
    } catch (error) {
      if (hasCode(error, JetStreamApiCodes.StreamNotFound, JetStreamApiCodes.ConsumerNotFound)) return undefined;
      throw error;
    }
  }
}
