import { parseJson } from "../../spec/json.js";
import { messageOf } from "../../spec/text.js";
import type { Entry, Journal } from "../ports/journal.js";
import type { Logger } from "../ports/logger.js";
import { logOf, openingRecords, ReplayError, TOMBSTONE_PREFIX, type Commit } from "../run/records.js";
import type { Run } from "../run/run.js";
import { hasCheckpoints, runBegunBy } from "../run/snapshot.js";
import type { Mark } from "./checkpoints.js";
import { Outbox } from "./outbox.js";

export interface Loaded {
  run: Run;
  outbox: Outbox;
  revision: number;
  /** The checkpoint that it was restored from. */
  start?: Mark;
}

type Name = { namespace: string; name: string };

export async function* commitsOf(journal: Journal, id: Name): AsyncGenerator<Commit> {
  let isFirst = true;
  for await (const { body } of entriesOf(journal, id)) {
    const commit = commitIn(body);
    yield isFirst ? { ...commit, records: openingRecords(commit) } : commit;
    isFirst = false;
  }
}

/** Without what is left of a removed run: its tombstone, or before that its last commit alone. */
export async function* entriesOf(journal: Journal, id: Name, from?: number): AsyncGenerator<Entry> {
  let isFirst = from === undefined;
  for await (const entry of journal.read(logOf(id), from)) {
    if (entry.body.startsWith(TOMBSTONE_PREFIX)) continue;
    const mayBeLast = isFirst && entry.body.includes('"type":"settled"');
    if (mayBeLast && commitIn(entry.body).records?.at(-1)?.event.type === "settled") return;
    isFirst = false;
    yield entry;
  }
}

/**
 * Rebuilds a run from its log, and from a checkpoint where `kind` is one that has them.
 * Throws a `ReplayError` where the log is at fault, and anything else where NATS is.
 */
export async function loadRun(
  { journal, logger }: { journal: Journal; logger: Logger },
  id: Name & { kind?: string },
): Promise<Loaded | undefined> {
  try {
    const last = id.kind && hasCheckpoints({ kind: id.kind }) ? await journal.last(logOf(id)) : undefined;
    const start = last && commitIn(last.body).start;
    if (start !== undefined) return await replayLog(journal, id, start);
  } catch (error) {
    if (!(error instanceof ReplayError)) throw error;
    const fields = { namespace: id.namespace, name: id.name, reason: error.message };
    logger.warn(fields, "a checkpoint cannot be used, so the whole log is replayed");
  }
  return replayLog(journal, id);
}

async function replayLog(journal: Journal, id: Name, from?: number): Promise<Loaded | undefined> {
  let loaded: Loaded | undefined;
  for await (const entry of entriesOf(journal, id, from)) loaded = advance(loaded, entry, from);
  return loaded;
}

/** Brings up to date a run that was loaded a while ago. */
export async function readOn(journal: Journal, loaded: Loaded): Promise<Loaded> {
  for await (const entry of entriesOf(journal, loaded.run.id, loaded.revision + 1)) advance(loaded, entry);
  return loaded;
}

/** Replays the log's next entry. Without `loaded` it must be the first, or the one with the checkpoint at `from`. */
export function advance(loaded: Loaded | undefined, { revision, body }: Entry, from?: number): Loaded {
  const commit = commitIn(body);
  return unreadableAsReplayError(() => {
    const next = loaded ?? begin(commit, from);
    replayCommit(next, commit);
    next.revision = revision;
    return next;
  });
}

function begin(commit: Commit, from: number | undefined): Loaded {
  commit.records = openingRecords(commit);
  const first = commit.records[0]!;
  const run = runBegunBy(first);
  const start = from === undefined ? undefined : { n: first.n, revision: from };
  return { run, outbox: new Outbox(run), revision: 0, start };
}

function replayCommit({ run, outbox }: Loaded, { records, announced }: Commit): void {
  for (const record of records) {
    const divergence = run.replay(record);
    if (divergence) throw new ReplayError(divergence);
    outbox.note(record);
  }
  outbox.skipTo(announced);
}

function commitIn(body: string): Commit {
  return unreadableAsReplayError(() => parseJson(body) as unknown as Commit);
}

function unreadableAsReplayError<Result>(read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    throw new ReplayError(`its log cannot be read: ${messageOf(error)}`, { cause: error });
  }
}
