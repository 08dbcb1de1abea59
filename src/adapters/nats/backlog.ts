import type { Backlog, Backlogs } from "../../actors/ports/backlog.js";
import type { Connection } from "./connection.js";
import { apiCodeOf } from "./errors.js";

const STREAM_OR_CONSUMER_NOT_FOUND = [10059, 10014];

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
      if (STREAM_OR_CONSUMER_NOT_FOUND.includes(apiCodeOf(error)!)) return undefined;
      throw error;
    }
  }
}
