import { parseJson } from "../../spec/json.js";
import { messageOf } from "../../spec/text.js";
import type { Journal } from "../ports/journal.js";
import { logOf, ReplayError, type Commit } from "../run/records.js";
import { Run } from "../run/run.js";
import { Outbox } from "./outbox.js";

export interface Loaded {
  run: Run;
  outbox: Outbox;
  revision: number;
}

export async function* commitsOf(
  journal: Journal,
  id: { namespace: string; name: string },
): AsyncGenerator<Commit & { revision: number }> {
  for await (const { revision, body } of journal.read(logOf(id))) {
    yield { ...unreadableAsReplayError(() => parseJson(body) as unknown as Commit), revision };
  }
}

/** Rebuilds a run from its log. Throws a `ReplayError` where the log is at fault, and anything else where NATS is. */
export async function loadRun(journal: Journal, id: { namespace: string; name: string }): Promise<Loaded | undefined> {
  let loaded: Loaded | undefined;
  for await (const commit of commitsOf(journal, id)) {
    loaded = unreadableAsReplayError(() => replayCommit(loaded, commit, commit.revision));
  }
  return loaded;
}

function replayCommit(loaded: Loaded | undefined, { records, announced }: Commit, revision: number): Loaded {
  const run = loaded?.run ?? Run.begunBy(records[0]!);
  const outbox = loaded?.outbox ?? new Outbox(run);
  for (const record of records) {
    const divergence = run.replay(record);
    if (divergence) throw new ReplayError(divergence);
    outbox.note(record);
  }
  outbox.skipTo(announced);
  return { run, outbox, revision };
}

function unreadableAsReplayError<Result>(read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    throw new ReplayError(`its log cannot be read: ${messageOf(error)}`, { cause: error });
  }
}
