import { REFERENCE_PREFIX } from "../../spec/files.js";
import { stringifyJson } from "../../spec/json.js";
import { QueryError, type Downloads, type RunQuery } from "../../spec/queries.js";
import { commitsOf, entriesOf } from "../host/load.js";
import type { Journal } from "../ports/journal.js";
import { exportLines } from "../replay/export.js";
import type { LogRecord } from "../run/records.js";
import { readLogs } from "./logs.js";
import { notFound, type RunReader } from "./runs.js";
import { getExecution, getSummary } from "./summaries.js";

export function downloadsOf(reader: RunReader): Downloads {
  const { values, journal } = reader.services;
  return {
    logs: (query, signal) => readLogs(reader, query, signal),

    /** The engine only passes them on, so that indexing a long log costs it next to nothing. */
    async *commits(query) {
      for await (const { revision, body } of entriesOf(journal, query, query.after + 1))
        yield Buffer.from(`${revision} ${body}\n`);
    },

    async *outputs(query) {
      const { outputs, storedOutputs } = await ((query.index ?? query.node) === undefined
        ? getSummary(reader, query)
        : getExecution(reader, query));
      if (storedOutputs) yield* await values.read(storedOutputs);
      else yield Buffer.from(stringifyJson(outputs));
    },

    async *file({ namespace, reference }) {
      const key = reference.slice(REFERENCE_PREFIX.length);
      if (!reference.startsWith(`${REFERENCE_PREFIX}${namespace}/`) || key.split("/").includes("..")) {
        throw new QueryError("Invalid", `a reference in this namespace starts with ${REFERENCE_PREFIX}${namespace}/`);
      }
      const content = await values.find({ store: "data", key });
      if (!content) throw new QueryError("NotFound", `${reference} is not a file in the data store`);
      yield* content;
    },

    async *export(query) {
      await getSummary(reader, query);
      for await (const lines of exportLines(wholeLog(journal, query))) yield Buffer.from(lines);
    },
  };
}

/** Retention may overtake the reader, and what it had then would pass for the whole log. */
async function* wholeLog(journal: Journal, run: RunQuery): AsyncGenerator<LogRecord[]> {
  const begin = await firstRevision(journal, run);
  if (begin === undefined) throw notFound(run);
  for await (const { records } of commitsOf(journal, run)) yield records;
  if (begin !== (await firstRevision(journal, run)))
    throw new QueryError("Unavailable", `retention cut the log of ${run.name} while it was read; try again`);
}

async function firstRevision(journal: Journal, run: RunQuery): Promise<number | undefined> {
  for await (const { revision } of entriesOf(journal, run)) return revision;
  return undefined;
}
