import { text } from "node:stream/consumers";
import { LRUCache } from "lru-cache";
import type { Outputs } from "../machines/execution.js";
import { PermanentError } from "../spec/failure.js";
import { parseJson, stringifyJson, type Json, type JsonObject } from "../spec/json.js";
import { LIMITS } from "../spec/limits.js";
import type { StoredValue } from "../spec/summary.js";
import type { Store } from "./ports/store.js";

/** With no store named, it is looked for in both: the configuration may have changed since it was written. */
export interface Location {
  store?: StoredValue["store"];
  key: string;
}

/** Small enough for the log, or nothing. */
export function inlineOutputs(value: JsonObject): Outputs | undefined {
  const bytes = Buffer.byteLength(stringifyJson(value));
  return bytes <= LIMITS.inlineOutputBytes ? { value, bytes } : undefined;
}

/** What the engine keeps outside the log. It writes to the data store where there is one, and otherwise to NATS. */
export class Values {
  readonly home: StoredValue["store"];
  /** Many nodes may read one large output, which never changes once the log refers to it. */
  private readonly recent = new LRUCache<string, Promise<JsonObject>>({
    max: 1000,
    maxSize: LIMITS.arrayOutputBytes / 2,
    ttl: 60_000,
    ttlAutopurge: true,
  });

  constructor(private readonly stores: { nats: Store; data?: Store }) {
    this.home = stores.data ? "data" : "nats";
  }

  async write(key: string, content: Uint8Array | AsyncIterable<Uint8Array>): Promise<StoredValue> {
    return { store: this.home, key, bytes: await this.stores[this.home]!.write(key, content) };
  }

  writeJson(key: string, value: Json): Promise<StoredValue> {
    return this.write(key, Buffer.from(stringifyJson(value)));
  }

  async find({ store, key }: Location): Promise<AsyncIterable<Uint8Array> | undefined> {
    if (store) return this.stores[store]?.read(key);
    return (await this.stores.data?.read(key)) ?? this.stores.nats.read(key);
  }

  async read(location: Location): Promise<AsyncIterable<Uint8Array>> {
    const content = await this.find(location);
    if (!content) throw new PermanentError("InputMissing", `${location.key} is not in the store`, "system");
    return content;
  }

  async readJson(location: Location): Promise<Json> {
    return parseJson(await text(await this.read(location)));
  }

  async keepOutputs(key: string, value: JsonObject): Promise<Outputs> {
    const content = Buffer.from(stringifyJson(value));
    return content.length <= LIMITS.inlineOutputBytes ? { value, bytes: content.length } : this.write(key, content);
  }

  async readOutputs(outputs: Outputs): Promise<JsonObject> {
    if ("value" in outputs) return outputs.value;
    const known = this.recent.get(outputs.key);
    if (known) return known;
    const reading = this.readJson(outputs) as Promise<JsonObject>;
    this.recent.set(outputs.key, reading, { size: outputs.bytes });
    reading.catch(() => this.recent.delete(outputs.key));
    return reading;
  }
}
