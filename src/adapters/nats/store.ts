import { buffer } from "node:stream/consumers";
import type { ObjectStore } from "nats";
import type { Store } from "../../actors/ports/store.js";
import type { Connection } from "./connection.js";
import { VALUES_BUCKET } from "./subjects.js";

/** For what is too large for the log where there is no data store. All of it is small enough to hold in memory. */
export class NatsStore implements Store {
  private constructor(private readonly objects: ObjectStore) {}

  static async open(connection: Connection): Promise<NatsStore> {
    return new NatsStore(await connection.jetStream.views.os(VALUES_BUCKET));
  }

  async write(key: string, content: Uint8Array | AsyncIterable<Uint8Array>): Promise<number> {
    const bytes = content instanceof Uint8Array ? content : await buffer(content);
    await this.objects.putBlob({ name: key }, bytes);
    return bytes.length;
  }

  async read(key: string): Promise<AsyncIterable<Uint8Array> | undefined> {
    const result = await this.objects.get(key);
    // The stream fails with the same error.
    result?.error.catch(() => undefined);
    return result?.data as AsyncIterable<Uint8Array> | undefined;
  }
}
