import { createHash } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { Objm, type ObjectInfo, type ObjectStore } from "@nats-io/obj";
import type { Store } from "../../actors/ports/store.js";
import type { Connection } from "./connection.js";
import { scan } from "./streams.js";
import { STREAMS, VALUES_BUCKET } from "./subjects.js";

/** Between the servers of a cluster. */
const CLOCK_SKEW_MS = 60_000;

/** For what is too large for the log where there is no data store. All of it is small enough to hold in memory. */
export class NatsStore implements Store {
  private constructor(
    private readonly connection: Connection,
    private readonly objects: ObjectStore,
    private readonly onRefusal: (error: unknown) => never,
  ) {}

  static async open(connection: Connection, onRefusal: (error: unknown) => never): Promise<NatsStore> {
    return new NatsStore(connection, await new Objm(connection.jetStream).open(VALUES_BUCKET, false), onRefusal);
  }

  async write(key: string, content: Uint8Array | AsyncIterable<Uint8Array>): Promise<number> {
    const bytes = content instanceof Uint8Array ? content : await buffer(content);
    const object = { name: nameOf(key), description: createHash("sha256").update(bytes).digest("hex") };
    // A repeated write would drop the chunks under anyone who is reading the first.
    if ((await this.objects.info(object.name))?.description !== object.description)
      await this.objects.putBlob(object, bytes).catch(this.onRefusal);
    return bytes.length;
  }

  async read(key: string): Promise<AsyncIterable<Uint8Array> | undefined> {
    const info = await this.objects.info(nameOf(key));
    return info && !info.deleted ? this.chunksOf(info) : undefined;
  }

  /** The client's own deletion would leave a marker for ever, and need room for it. */
  async remove(keys: string[], writtenBefore = Infinity): Promise<void> {
    const { connection } = this;
    const names = new Set(keys.map(nameOf));
    for await (const message of scan(connection, STREAMS.values, `$O.${VALUES_BUCKET}.M.>`, 1)) {
      if (message.info.timestampNanos / 1e6 > writtenBefore + CLOCK_SKEW_MS) return;
      const { name, nuid } = message.json<ObjectInfo>();
      if (![...name.matchAll(/\/|$/g)].some(({ index }) => names.has(name.slice(0, index)))) continue;
      await connection.manager.streams.purge(STREAMS.values, { filter: chunkSubject(nuid) });
      await connection.manager.streams.deleteMessage(STREAMS.values, message.seq, false);
    }
  }

  /** The client's own reader may be placed on a server that has died, and then times out. */
  private async *chunksOf({ name, nuid, description }: ObjectInfo): AsyncGenerator<Uint8Array> {
    const digest = createHash("sha256");
    for await (const { data } of scan(this.connection, STREAMS.values, chunkSubject(nuid), 1)) {
      digest.update(data);
      yield data;
    }
    if (digest.digest("hex") !== description) throw new Error(`NATS did not give ${name} as it was written`);
  }
}

function chunkSubject(nuid: string): string {
  return `$O.${VALUES_BUCKET}.C.${nuid}`;
}

/** The client takes only Latin-1 names. */
function nameOf(key: string): string {
  return encodeURI(key);
}
