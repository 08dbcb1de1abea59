import { hash } from "node:crypto";
import { isJsonObject, parseJson, stringifyJson, type Json } from "../../spec/json.js";
import type { LogRecord } from "../run/records.js";

export class ExportError extends Error {
  override name = "ExportError";
}

/** A record as a line. `check` covers the rest of the line and the check before it, and `last` marks the end. */
type Line = LogRecord & { last?: true; check?: string };

const CHECK_CHARACTERS = 16;
const CHECK_FIELD_CHARACTERS = ',"check":""'.length + CHECK_CHARACTERS;

function checkOf(previous: string, text: string): string {
  return hash("sha256", previous + text).slice(0, CHECK_CHARACTERS);
}

/** JSON Lines, in which a change, a gap or a cut shows. It guards against accidents: it is no signature. */
export async function* exportLines(commits: AsyncIterable<LogRecord[]>): AsyncGenerator<string> {
  let check = "";
  const lineOf = (record: Line): string => {
    const text = stringifyJson(record);
    check = checkOf(check, text);
    return `${text.slice(0, -1)},"check":"${check}"}\n`;
  };
  let held: LogRecord[] = [];
  for await (const records of commits) {
    yield held.map(lineOf).join("");
    held = records;
  }
  yield held.map((record) => lineOf(record === held.at(-1) ? { ...record, last: true } : record)).join("");
}

export function readExport(text: string): { records: LogRecord[]; damage: string[] } {
  const damage: string[] = [];
  return { records: [...recordsIn(text, damage)], damage };
}

/** Adds to `damage` as it goes. A reader that keeps no record is quicker, as each is garbage while still young. */
export function* recordsIn(text: string, damage: string[]): Generator<LogRecord> {
  let latest: number | undefined;
  let previous = "";
  let complete = false;
  for (const [position, source] of linesOf(text).entries()) {
    // Trimming takes a byte-order mark and a carriage return too.
    const trimmed = source.trim();
    if (trimmed === "") continue;
    const line = parseLine(trimmed);
    if (!line) {
      if (latest === undefined) throw new ExportError(`line ${position + 1} is not a record of an exported log`);
      damage.push(`line ${position + 1} is not a record`);
      continue;
    }
    const { check, last, ...record } = line;
    // Retention cuts a log at a checkpoint. Where somebody cut the file there, the check shows it.
    const first = record.event.type === "checkpointed" ? record.n : 0;
    const expected = latest === undefined ? first : latest + 1;
    if (record.n !== expected)
      damage.push(`line ${position + 1} has record ${record.n}, so record ${expected} is missing or out of place`);
    else if (!isIntact(line, trimmed, previous)) damage.push(`line ${position + 1}: record ${record.n} was changed`);
    previous = String(check);
    complete = last === true;
    latest = record.n;
    yield record;
  }
  if (latest === undefined) throw new ExportError("it has no records");
  if (!complete) damage.push(`the log is cut short after record ${latest}`);
}

/** Only a line that some tool has laid out anew has to be written again to be checked. */
function isIntact(line: Line, source: string, previous: string): boolean {
  const asWritten = `${source.slice(0, source.lastIndexOf(',"check":'))}}`;
  if (source.length === asWritten.length + CHECK_FIELD_CHARACTERS && line.check === checkOf(previous, asWritten))
    return true;
  return line.check === checkOf(previous, stringifyJson({ ...line, check: undefined }));
}

/** `export --json` prints the same records as one list. */
function linesOf(text: string): string[] {
  if (!/^\s*\[/.test(text)) return text.split("\n");
  try {
    return (parseJson(text) as Json[]).map((record) => stringifyJson(record));
  } catch {
    throw new ExportError("it is not a whole JSON list of records");
  }
}

function parseLine(source: string): Line | undefined {
  try {
    const line = parseJson(source);
    const isRecord =
      isJsonObject(line) && typeof line.n === "number" && typeof line.path === "string" && isJsonObject(line.event);
    return isRecord ? (line as unknown as Line) : undefined;
  } catch {
    return undefined;
  }
}
