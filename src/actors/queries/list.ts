import type { ListQuery, Queries } from "../../spec/queries.js";
import type { BriefSummary, Summary } from "../../spec/summary.js";
import { briefOf } from "../run/summary.js";
import type { RunReader } from "./runs.js";

const DEFAULT_LIMIT = 50;
const MOST = 500;
/** A page ends after this many runs have been looked at, so that a filter that matches little still answers soon. */
const MOST_LOOKED_AT = 20_000;

type Page = Awaited<ReturnType<Queries["list"]>>;

/** `live:` and the last live run's creation time and uid, or `settled:` and a position in the summaries. */
type Cursor = `live:${string}` | `settled:${number}`;

export async function listRuns(reader: RunReader, get: Queries["get"], query: ListQuery): Promise<Page> {
  const limit = Math.min(query.limit ?? DEFAULT_LIMIT, MOST);
  const runs: BriefSummary[] = [];
  let lookedAt = 0;
  let last: Cursor | undefined;
  for await (const { summary, cursor } of newestFirst(reader, get, query)) {
    const isMatch = matches(summary, query);
    if ((isMatch && runs.length === limit) || ++lookedAt > MOST_LOOKED_AT) return { runs, next: last };
    if (isMatch) runs.push(briefOf(summary));
    last = cursor;
  }
  return { runs };
}

async function* newestFirst(
  reader: RunReader,
  get: Queries["get"],
  query: ListQuery,
): AsyncGenerator<{ summary: Summary; cursor: Cursor }> {
  const { supervisor, services } = reader;
  const namespace = query.namespace === "_" ? undefined : query.namespace;
  const position = query.cursor?.startsWith("settled:") ? Number(query.cursor.slice("settled:".length)) : undefined;
  const live = supervisor
    .entries()
    .filter((entry) => (namespace ?? entry.namespace) === entry.namespace)
    .map((entry) => ({ entry, cursor: `live:${entry.createdAt} ${entry.uid}` as const }));
  if (position === undefined) {
    const rest = live.filter(({ cursor }) => query.cursor === undefined || cursor < query.cursor);
    for (const { entry, cursor } of rest.sort((a, b) => (a.cursor < b.cursor ? 1 : -1)))
      yield { summary: await get(entry), cursor };
  }
  // A run that is settling is in both places for a moment.
  const listed = new Set(live.map(({ entry }) => entry.uid));
  for await (const { run, position: at, filedAt } of services.bulletin.browse(namespace, position)) {
    if (query.since !== undefined && filedAt < Date.parse(query.since) - CLOCK_SKEW_MS) return;
    if (!listed.has(run.summary.uid)) yield { summary: run.summary, cursor: `settled:${at}` };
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
