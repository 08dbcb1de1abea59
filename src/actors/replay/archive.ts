import { deflateRawSync, inflateRawSync } from "node:zlib";
import { LRUCache } from "lru-cache";
import { parseJson, stringifyJson } from "../../spec/json.js";
import type { LogRecord } from "../run/records.js";

/** In records. Larger pages pack better, and cost more to open for one of them. */
const PAGE = 64;
const OPEN_PAGES = 100;

/** Chains of records, compressed. A chain is known by the place of its last record. */
export class Archive {
  bytes = 0;
  /** As text, since a small buffer would hold on to all of the large one that zlib cut it from. */
  private readonly pages: string[] = [];
  private filling: LogRecord[] = [];
  private readonly previous: number[] = [];
  private readonly open = new LRUCache<number, LogRecord[]>({
    max: OPEN_PAGES,
    memoMethod: (page) =>
      parseJson(inflateRawSync(Buffer.from(this.pages[page]!, "latin1")).toString()) as unknown as LogRecord[],
  });

  add(record: LogRecord, chain: number | undefined): number {
    if (this.filling.push(record) === PAGE) {
      this.pages.push(deflateRawSync(stringifyJson(this.filling), { level: 1, memLevel: 6 }).toString("latin1"));
      this.bytes += this.pages.at(-1)!.length;
      this.filling = [];
    }
    return this.previous.push(chain ?? -1) - 1;
  }

  /** Oldest first. */
  read(chain: number | undefined): LogRecord[] {
    const records: LogRecord[] = [];
    for (let place = chain ?? -1; place >= 0; place = this.previous[place]!) {
      const page = Math.floor(place / PAGE);
      records.push((page < this.pages.length ? this.open.memo(page) : this.filling)[place % PAGE]!);
    }
    return records.reverse();
  }
}
