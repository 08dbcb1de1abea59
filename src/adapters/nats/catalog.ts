import type { Catalog } from "../../actors/ports/catalog.js";
import type { Connection } from "./connection.js";
import { scan, storedMessage } from "./streams.js";
import { STREAMS, SUBJECTS } from "./subjects.js";

/** A stream that keeps the last message of each subject. NATS' own key-value client may read a stale replica. */
export class NatsCatalog implements Catalog {
  constructor(
    private readonly connection: Connection,
    private readonly onRefusal: (error: unknown) => never,
  ) {}

  async get(key: string): Promise<string | undefined> {
    return (await storedMessage(this.connection, STREAMS.catalog, { last_by_subj: SUBJECTS.catalog(key) }))?.string();
  }

  async put(key: string, text: string): Promise<void> {
    await this.connection.jetStream.publish(SUBJECTS.catalog(key), text).catch(this.onRefusal);
  }

  async delete(key: string): Promise<void> {
    await this.connection.manager.streams.purge(STREAMS.catalog, { filter: SUBJECTS.catalog(key) });
  }

  async *list(prefix: string): AsyncIterable<string> {
    for await (const { text } of this.entries(prefix)) yield text;
  }

  async *entries(prefix: string): AsyncIterable<{ key: string; text: string }> {
    for await (const message of scan(this.connection, STREAMS.catalog, SUBJECTS.catalog(`${prefix}.*`), 1))
      yield { key: message.subject.slice(SUBJECTS.catalog("").length), text: message.string() };
  }
}
