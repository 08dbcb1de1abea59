// Replays logs on a thread of its own, so that neither a long one nor scrubbing through it holds up the engine.
import { parentPort } from "node:worker_threads";
import type { Store } from "../../actors/ports/store.js";
import { executionAt, givenTo } from "../../actors/scene/given.js";
import { History } from "../../actors/replay/history.js";
import { ExportError, readExport, ReplayError, type LogRecord } from "../../actors/replay/index.js";
import { runAt, sceneAt } from "../../actors/replay/past.js";
import { travelOf } from "../../actors/replay/travel.js";
import { openingRecords, type Commit } from "../../actors/run/records.js";
import { Values } from "../../actors/values.js";
import { parseJson, stringifyJson } from "../../spec/json.js";
import { QueryError } from "../../spec/queries.js";
import type { Given, Travel, View } from "../../spec/scene.js";
import type { RunId } from "../../spec/summary.js";
import { MOST_BYTES } from "./room.js";

export interface Progress {
  /** One more than the number of the last record replayed. */
  records: number;
  revision: number;
  bytes: number;
  /** Why it can go no further. */
  stop?: string;
}

interface Log extends Omit<Progress, "bytes"> {
  history: History;
  /** The start of a line whose end is in the next chunk. */
  rest: Buffer;
}

const NEWLINE = 10;

const logs = new Map<string, Log>();

/** An exported log comes with no store. */
const noValues = new Values({ nats: { read: async () => undefined } as unknown as Store });

function logOf(id: string): Log {
  return logs.getOrInsertComputed(id, () => ({
    history: new History(),
    records: 0,
    revision: 0,
    rest: Buffer.alloc(0),
  }));
}

function replay(log: Log, records: LogRecord[]): void {
  for (const record of records) {
    if (log.history.bytes > MOST_BYTES)
      log.stop ??= `Time travel ends at record ${log.records - 1}, its limit. \`sortie replay\` goes further.`;
    if (log.stop) return;
    try {
      log.history.add(record);
      log.records = record.n + 1;
    } catch (error) {
      if (!(error instanceof ReplayError)) throw error;
      log.stop = `The replay stops: ${error.message}.`;
    }
  }
}

const methods = {
  /** Takes the next bytes of the `commits` download. */
  feed(id: string, chunk: Uint8Array, isFirst: boolean): Progress {
    const log = logOf(id);
    const bytes = Buffer.concat([...(isFirst ? [] : [log.rest]), chunk]);
    const end = bytes.lastIndexOf(NEWLINE) + 1;
    log.rest = bytes.subarray(end);
    for (const line of bytes.toString("utf8", 0, end).split("\n").slice(0, -1)) {
      const space = line.indexOf(" ");
      const commit = parseJson(line.slice(space + 1)) as unknown as Commit;
      // Retention has cut the log past what was replayed.
      if (!log.stop && commit.records[0]!.n > log.records) Object.assign(log, { history: new History(), records: 0 });
      replay(log, log.records === 0 ? openingRecords(commit) : commit.records);
      log.revision = Number(line.slice(0, space));
    }
    return { records: log.records, revision: log.revision, bytes: log.history.bytes, stop: log.stop };
  },

  load(id: string, text: string): RunId {
    const log = logOf(id);
    const { records, damage } = readExport(text);
    replay(log, records);
    if (log.records === 0) throw new ExportError(log.stop);
    log.history.faults.unshift(...damage.slice(0, 10), ...(log.stop ? [log.stop] : []));
    return log.history.run.id;
  },

  travel: (id: string, path: string): Travel => travelOf(logOf(id).history, path),

  view(id: string, path: string, at?: number): View {
    const { history } = logOf(id);
    const travel = travelOf(history, path, at);
    const { n, at: now } = travel.moment ?? { n: history.last, at: history.time };
    return { ...sceneAt(history, path, n, now), travel, faults: history.faults };
  },

  given(id: string, path: string): Promise<Given> {
    const { history } = logOf(id);
    const run = runAt(history, history.last);
    return givenTo(noValues, run, executionAt(run, path));
  },

  drop: (id: string): boolean => logs.delete(id),
};

export type Methods = typeof methods;
export type Call = { call: number; method: keyof Methods; args: unknown[] };
/** An answer is JSON text, since a copy between threads would lose the class of a whole float. */
export type Reply = { call: number } & ({ json: string } | { error: { code: QueryError["code"]; message: string } });

async function answer({ call, method, args }: Call): Promise<Reply> {
  try {
    return { call, json: stringifyJson(await (methods[method] as (...args: unknown[]) => unknown)(...args)) };
  } catch (error) {
    const code = error instanceof QueryError ? error.code : error instanceof ExportError ? "Invalid" : "Internal";
    return { call, error: { code, message: (error as Error).message } };
  }
}

parentPort!.on("message", (call: Call) => void answer(call).then((reply) => parentPort!.postMessage(reply)));
