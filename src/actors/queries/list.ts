import { LRUCache } from "lru-cache";
import { QueryError, type ListQuery, type Queries } from "../../spec/queries.js";
import type { BriefSummary, Summary } from "../../spec/summary.js";
import { briefOf } from "../run/summary.js";
import type { RosterEntry } from "../supervisor.js";
import type { RunReader } from "./runs.js";

const DEFAULT_LIMIT = 50;
const MOST = 500;
/** A page ends after this many runs have been looked at, so that a filter that matches little still answers soon. */
const MOST_LOOKED_AT = 20_000;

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
  let listings = 0;

  return async (query) => {
    const { listing = `${reader.services.leader}.${listings++}`, after } = readCursor(query.cursor);
    const key = `${query.namespace} ${listing}`;
    const live = beginnings.get(key) ?? liveNow(reader, query.namespace);
    const { runs, last } = await pageOf(newestFirst(reader, get, query, live, after), query);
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

/** `last` is absent on the last page. */
async function pageOf(
  all: AsyncIterable<{ summary: Summary; place: Place }>,
  query: ListQuery,
): Promise<{ runs: BriefSummary[]; last?: Place }> {
  const limit = Math.min(query.limit ?? DEFAULT_LIMIT, MOST);
  const runs: BriefSummary[] = [];
  let lookedAt = 0;
  let last: Place | undefined;
  for await (const { summary, place } of all) {
    const isMatch = matches(summary, query);
    if ((isMatch && runs.length === limit) || ++lookedAt > MOST_LOOKED_AT) return { runs, last };
    if (isMatch) runs.push(briefOf(summary));
    last = place;
  }
  return { runs };
}

async function* newestFirst(
  { services }: RunReader,
  get: Queries["get"],
  query: ListQuery,
  live: Beginning,
  after: Place | undefined,
): AsyncGenerator<{ summary: Summary; place: Place }> {
  const position = typeof after === "number" ? after : undefined;
  for (const { entry, place } of position === undefined ? live : []) {
    if (after !== undefined && place >= after) continue;
    // It may have been removed since, and its name taken again.
    const summary = await get(entry).catch((error: unknown) => {
      if (!(error instanceof QueryError && error.code === "NotFound")) throw error;
    });
    if (summary?.uid === entry.uid) yield { summary, place };
  }
  const listed = new Set(live.map(({ entry }) => entry.uid));
  const namespace = query.namespace === "_" ? undefined : query.namespace;
  for await (const { run, position: place, filedAt } of services.bulletin.browse(namespace, position)) {
    if (query.since !== undefined && filedAt < Date.parse(query.since) - CLOCK_SKEW_MS) return;
    if (!listed.has(run.summary.uid)) yield { summary: run.summary, place };
  }
}

/** Allowed between NATS, which times the filing of a summary, and the engine, which times a run's creation. */
const CLOCK_SKEW_MS = 5 * 60_000;

function matches(summary: Summary, { phases, kinds, labels = {}, text, since, until }: ListQuery): boolean {
  const createdAt = Date.parse(summary.createdAt);
  return (
    (!phases?.length || phases.includes(summary.phase)) &&
    (!kinds?.length || kinds.includes(summary.kind)) &&
    (!text || mentions(summary, text.toLowerCase())) &&
    Object.entries(labels).every(([key, value]) => summary.labels[key] === value) &&
    (since === undefined || createdAt >= Date.parse(since)) &&
    (until === undefined || createdAt <= Date.parse(until))
  );
}

function mentions({ name, definition, labels, failure }: Summary, text: string): boolean {
  return [name, definition?.name, failure?.code, ...Object.values(labels)].some((each) =>
    each?.toLowerCase().includes(text),
  );
}
