import { LRUCache } from "lru-cache";
import { QueryError, type ListQuery, type Queries } from "../../spec/queries.js";
import { isFinished, type BriefSummary, type Summary } from "../../spec/summary.js";
import { briefOf } from "../run/summary.js";
import type { RosterEntry } from "../supervisor.js";
import { facetsOf, filterOf } from "./filter.js";
import type { RunReader } from "./runs.js";
import { SettledRuns } from "./settled.js";

const DEFAULT_LIMIT = 50;
const MOST = 500;
/** A page ends after this many live runs have been looked at, so that a filter that matches little still answers soon. */
const MOST_LOOKED_AT = 5000;

/** The live runs that the listings in progress began with, in all. */
const MOST_REMEMBERED = 1_000_000;
const MOST_LISTINGS = 64;

/** A live run's creation time and uid, or a position in the summaries. */
type Place = string | number;

/** The runs that were live at a listing's first page, newest first. */
type Beginning = { entry: RosterEntry; place: string }[];

/**
 * A listing keeps to the live runs of its first page, so one that settles between two pages is listed once. Where that
 * is forgotten, as by a new leader, it goes on with those that are live now.
 */
export function lister(reader: RunReader, get: Queries["get"]): Queries["list"] {
  const beginnings = new LRUCache<string, Beginning>({
    max: MOST_LISTINGS,
    maxSize: MOST_REMEMBERED,
    sizeCalculation: (live) => live.length,
  });
  const settled = new SettledRuns(reader.services.bulletin);
  let listings = 0;

  return async (query) => {
    const { listing = `${reader.services.leader}.${listings++}`, after } = readCursor(query.cursor);
    const key = `${query.namespace} ${listing}`;
    const live = beginnings.get(key) ?? liveNow(reader, query.namespace);
    const { runs, last } = await pageOf(newestFirst(settled, get, query, live, after), query);
    if (last === undefined) return { runs };
    if (live.length === 0) return { runs, next: `settled:${last}` };
    beginnings.set(key, live);
    return { runs, next: `live:${listing}/${last}` };
  };
}

/** `live:LISTING/PLACE`, or `settled:POSITION` for a listing that began with no live run. */
function readCursor(cursor = ""): { listing?: string; after?: Place } {
  const [, listing, after] = /^(?:live:(.*)\/|settled:)(.+)$/.exec(cursor) ?? [];
  return { listing, after: after !== undefined && /^\d+$/.test(after) ? Number(after) : after };
}

function liveNow({ supervisor }: RunReader, namespace: string): Beginning {
  return supervisor
    .entries()
    .filter((entry) => namespace === "_" || namespace === entry.namespace)
    .map((entry) => ({ entry, place: `${entry.createdAt} ${entry.uid}` }))
    .sort((a, b) => (a.place < b.place ? 1 : -1));
}

/** A run that is listed, or with no summary, the place at which the page ends for having looked at so many. */
type Entry = { summary?: Summary; place: Place };

/** `last` is absent on the last page. */
async function pageOf(all: AsyncIterable<Entry>, query: ListQuery): Promise<{ runs: BriefSummary[]; last?: Place }> {
  const limit = Math.min(query.limit ?? DEFAULT_LIMIT, MOST);
  const runs: BriefSummary[] = [];
  let last: Place | undefined;
  for await (const { summary, place } of all) {
    if (!summary) return { runs, last: place };
    if (runs.length >= limit) return { runs, last };
    runs.push(briefOf(summary));
    last = place;
  }
  return { runs };
}

async function* newestFirst(
  settled: SettledRuns,
  get: Queries["get"],
  query: ListQuery,
  live: Beginning,
  after: Place | undefined,
): AsyncGenerator<Entry> {
  const matches = filterOf(query);
  const before = typeof after === "number" ? after : undefined;
  let lookedAt = 0;
  for (const { entry, place } of before === undefined ? live : []) {
    if (after !== undefined && place >= after) continue;
    // It may have been removed since, and its name taken again.
    const summary = await get(entry).catch((error: unknown) => {
      if (!(error instanceof QueryError && error.code === "NotFound")) throw error;
    });
    if (summary?.uid === entry.uid && matches(facetsOf(summary))) yield { summary, place };
    if (++lookedAt === MOST_LOOKED_AT) return yield { place };
  }
  if (query.phases?.length && !query.phases.some(isFinished)) return;
  const listed = new Set(live.map(({ entry }) => entry.uid));
  const namespace = query.namespace === "_" ? undefined : query.namespace;
  const filedSince = query.since === undefined ? -Infinity : Date.parse(query.since) - CLOCK_SKEW_MS;
  for await (const found of settled.newestFirst({ namespace, before, filedSince, matches }))
    if (!found.summary || !listed.has(found.summary.uid)) yield found;
}

/** Allowed between NATS, which times the filing of a summary, and the engine, which times a run's creation. */
const CLOCK_SKEW_MS = 5 * 60_000;
