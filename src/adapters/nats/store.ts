import { createHash } from "node:crypto";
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
    const object = { name: nameOf(key), description: createHash("sha256").update(bytes).digest("hex") };
    // A repeated write would drop the chunks under anyone who is reading the first.
    if ((await this.objects.info(object.name))?.description !== object.description)
      await this.objects.putBlob(object, bytes);
    return bytes.length;
  }

  async read(key: string): Promise<AsyncIterable<Uint8Array> | undefined> {
    const result = await this.objects.get(nameOf(key));
    // The stream fails with the same error.
    result?.error.catch(() => undefined);
    return result?.data as AsyncIterable<Uint8Array> | undefined;
  }
}

/** The client takes only Latin-1 names. */
function nameOf(key: string): string {
  return encodeURI(key);
}
