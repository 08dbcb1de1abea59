import type { Outputs } from "../../machines/execution.js";
import { PermanentError } from "../../spec/failure.js";
import { REFERENCE_PREFIX } from "../../spec/files.js";
import { isJsonObject, parseJson, stringifyJson, type Json } from "../../spec/json.js";
import type { CacheEntry, CacheSummary } from "../../spec/summary.js";
import type { Catalog } from "../ports/catalog.js";
import type { Clock } from "../ports/clock.js";
import type { DataStore } from "../ports/store.js";
import type { Values } from "../values.js";

export interface StoredEntry extends CacheEntry {
  outputs: Outputs;
}

export type Lookup = { summary: CacheSummary; outputs?: Outputs };

/** Results by what they were computed from, for each namespace. */
export class Cache {
  /** A run that follows another's result at once must not miss what is still being written. */
  private readonly writing = new Map<string, StoredEntry>();

  constructor(
    private readonly ports: {
      catalog: Catalog;
      clock: Clock;
      values: Values;
      dataStore?: DataStore;
      lifetimeMs: number;
    },
  ) {}

  async lookUp(namespace: string, key: string, maxAgeMs = Infinity): Promise<Lookup> {
    const id = idOf(namespace, key);
    const entry = this.writing.get(id) ?? entryOf(await this.ports.catalog.get(id));
    if (!entry) return { summary: { key, status: "miss", reason: "NoEntry" } };
    const source = { key, run: entry.run, node: entry.node, storedAt: entry.storedAt };
    if (this.ports.clock.now() - Date.parse(entry.storedAt) > Math.min(maxAgeMs, this.ports.lifetimeMs))
      return { summary: { ...source, status: "miss", reason: "Expired" } };
    if (!(await this.isWhole(namespace, entry.outputs)))
      return { summary: { ...source, status: "miss", reason: "FilesGone" } };
    return { summary: { ...source, status: "hit" }, outputs: entry.outputs };
  }

  async store(namespace: string, entry: StoredEntry): Promise<void> {
    const id = idOf(namespace, entry.key);
    this.writing.set(id, entry);
    await this.ports.catalog.put(id, stringifyJson(entry)).finally(() => this.writing.delete(id));
  }

  async *list(namespace: string): AsyncGenerator<CacheEntry> {
    for await (const text of this.ports.catalog.list(`cache.${namespace}`)) {
      const { outputs: _outputs, ...entry } = entryOf(text)!;
      yield entry;
    }
  }

  evict(namespace: string, key: string): Promise<void> {
    return this.ports.catalog.delete(idOf(namespace, key));
  }

  private async isWhole(namespace: string, outputs: Outputs): Promise<boolean> {
    const { values, dataStore } = this.ports;
    try {
      const prefix = `${REFERENCE_PREFIX}${namespace}/`;
      const value = "value" in outputs ? outputs.value : await values.readJson(outputs);
      for (const reference of new Set(textsIn(value))) {
        if (reference.startsWith(prefix) && !(await dataStore?.has(reference.slice(REFERENCE_PREFIX.length))))
          return false;
      }
      return true;
    } catch (error) {
      if (error instanceof PermanentError) return false;
      throw error;
    }
  }
}

function idOf(namespace: string, key: string): string {
  return `cache.${namespace}.${key}`;
}

function entryOf(text: string | undefined): StoredEntry | undefined {
  return text === undefined ? undefined : (parseJson(text) as unknown as StoredEntry);
}

function* textsIn(value: Json): Generator<string> {
  if (typeof value === "string") yield value;
  else if (Array.isArray(value) || isJsonObject(value)) for (const each of Object.values(value)) yield* textsIn(each);
}
