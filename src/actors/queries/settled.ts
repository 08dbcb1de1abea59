import { LRUCache } from "lru-cache";
import type { Summary } from "../../spec/summary.js";
import type { Bulletin, Filed } from "../ports/bulletin.js";
import { facetsOf, type Facets } from "./filter.js";

/** In positions. */
const BLOCK = 256;
/** A search pauses once it has read this many summaries, so that one that matches little still answers soon. */
const MOST_READ = 1500;
/** Each takes about 350 bytes. */
const MOST_ROWS = 250_000;
const MOST_BLOCKS = 5000;
const FINDS_AT_ONCE = 16;

interface Row extends Pick<Summary, "namespace" | "name" | "uid">, Omit<Filed, "run"> {
  facets: Facets;
}

export interface Search {
  /** Absent for all. */
  namespace: string | undefined;
  before: number | undefined;
  filedSince: number;
  matches: (run: Facets) => boolean;
}

/** One with no summary is the last: the search pauses there. */
export interface Found {
  summary?: Summary;
  place: number;
}

/** Searches the settled runs. It remembers the facets of those that it has passed, and then reads only the matches. */
export class SettledRuns {
  /** By the position that they come before. Nothing is ever filed into a block, though runs are removed from it. */
  private readonly blocks = new LRUCache<string, Row[]>({
    max: MOST_BLOCKS,
    maxSize: MOST_ROWS,
    sizeCalculation: (rows) => rows.length,
  });

  constructor(private readonly bulletin: Bulletin) {}

  async *newestFirst({ namespace, before, filedSince, matches }: Search): AsyncGenerator<Found> {
    const keyOf = (position: number | undefined): string => `${namespace ?? "_"} ${position}`;
    let read = 0;
    blocks: for (;;) {
      const known = this.blocks.get(keyOf(before));
      if (known) {
        const wanted = known.filter((row) => matches(row.facets));
        while (wanted.length > 0) yield* await this.find(wanted.splice(0, FINDS_AT_ONCE));
        if (known.at(-1)!.filedAt < filedSince) return;
        before = known.at(-1)!.position;
        continue;
      }
      let rows: Row[] = [];
      for await (const { run, position, filedAt } of this.bulletin.browse(namespace, before)) {
        if (filedAt < filedSince) return;
        if (rows.length > 0 && Math.floor(position / BLOCK) < Math.floor(rows[0]!.position / BLOCK)) {
          if (before !== undefined) this.blocks.set(keyOf(before), rows);
          [before, rows] = [rows.at(-1)!.position, []];
          if (this.blocks.has(keyOf(before))) continue blocks;
          if (read >= MOST_READ) return yield { place: before };
        }
        const { summary } = run;
        const facets = facetsOf(summary);
        rows.push({ namespace: summary.namespace, name: summary.name, uid: summary.uid, position, filedAt, facets });
        read++;
        if (matches(facets)) yield { summary, place: position };
      }
      return;
    }
  }

  /** Those that are still there. */
  private async find(rows: Row[]): Promise<Found[]> {
    const runs = await Promise.all(rows.map(({ namespace, name }) => this.bulletin.find(namespace, name)));
    return rows.flatMap(({ uid, position }, at) =>
      runs[at]?.summary.uid === uid ? { summary: runs[at].summary, place: position } : [],
    );
  }
}
