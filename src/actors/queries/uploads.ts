import { createHash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { REFERENCE_PREFIX } from "../../spec/files.js";
import { QueryError, type Queries, type UploadQuery } from "../../spec/queries.js";
import { messageOf } from "../../spec/text.js";
import type { Services } from "../services.js";

const MOST_UPLOADS = 200;
const ABANDONED_MS = 60_000;

/** What a path holds follows from the digest that it starts with, so a file that is there is never written again. */
export function uploadsTo({ dataStore, retention }: Pick<Services, "dataStore" | "retention">): Queries["upload"] {
  const open = new LRUCache<string, Upload>({
    max: MOST_UPLOADS,
    ttl: ABANDONED_MS,
    ttlAutopurge: true,
    updateAgeOnGet: true,
    dispose: (upload) => upload.cancel(),
  });

  return async (query) => {
    if (!dataStore)
      throw new QueryError("Invalid", "files need a data store; set `store` in the engine's configuration");
    const key = keyOf(query);
    const id = `${query.id} ${key}`;
    const stored = { reference: REFERENCE_PREFIX + key };
    if (query.offset === 0) {
      await retention.data.use(key.split("/", 3).join("/"), { loose: true });
      if (query.path.endsWith("/")) return dataStore.makeDirectory(key).then(() => stored);
      if (await dataStore.has(key)) return stored;
      open.set(id, new Upload((pieces) => dataStore.write(key, pieces, { executable: query.executable === true })));
    }
    const upload = open.get(id);
    if (upload?.offset !== query.offset)
      throw new QueryError("Unavailable", "the engine restarted, or the upload stood still for too long");
    try {
      await upload.take(query);
    } catch (error) {
      open.delete(id);
      throw error instanceof QueryError ? error : new QueryError("Invalid", messageOf(error));
    }
    if (!query.last) return {};
    open.delete(id);
    return stored;
  };
}

function keyOf({ namespace, path, base64 }: UploadQuery): string {
  const plain = base64 === "" ? path.replace(/\/$/, "") : path;
  if (/^[0-9a-f]{32}(\/(?!\.\.?(\/|$)|@(work|checkpoint)(\/|$))[^/\0]+)+$/.test(plain))
    return `${namespace}/_uploads/${plain}`;
  throw new QueryError("Invalid", `${JSON.stringify(path)} cannot name a stored file`);
}

/** One write to the store, fed by requests. It holds one piece at a time. */
class Upload {
  offset = 0;
  private readonly hash = createHash("sha256");
  private readonly written: Promise<unknown>;
  private next = Promise.withResolvers<Uint8Array | "end" | Error>();
  private taken = Promise.withResolvers<void>();

  constructor(write: (pieces: AsyncIterable<Uint8Array>) => Promise<unknown>) {
    this.written = write(this.pieces());
    this.written.catch(() => undefined);
  }

  async take({ base64, last, sha256 }: UploadQuery): Promise<void> {
    const piece = Buffer.from(base64, "base64");
    this.offset += piece.length;
    this.hash.update(piece);
    this.taken = Promise.withResolvers();
    this.next.resolve(piece);
    await Promise.race([this.taken.promise, this.written]);
    if (!last) return;
    if (this.hash.digest("hex") !== sha256) throw new QueryError("Invalid", "the file changed while it was uploaded");
    this.next.resolve("end");
    await this.written;
  }

  cancel(): void {
    this.next.resolve(new Error("the upload was given up"));
  }

  private async *pieces(): AsyncGenerator<Uint8Array> {
    for (let piece = await this.next.promise; piece !== "end"; piece = await this.next.promise) {
      if (piece instanceof Error) throw piece;
      this.next = Promise.withResolvers();
      yield piece;
      this.taken.resolve();
    }
  }
}
