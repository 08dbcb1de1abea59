import { statSync } from "node:fs";
import { text } from "node:stream/consumers";
import {
  ExportError,
  recordsIn,
  Replay,
  ReplayError,
  type LogRecord,
  type ReplayStep,
} from "../../actors/replay/index.js";
import { isName } from "../../adapters/nats/subjects.js";
import { SortieError } from "../../client/errors.js";
import { describeNames, plural } from "../../client/wording.js";
import { formatDuration } from "../../spec/duration.js";
import { isJsonObject, stringifyJson } from "../../spec/json.js";
import { EXIT } from "../failure.js";
import { keepGarbageYoung } from "../heap.js";
import { readSource, sourceName } from "../source.js";
import { stderr, stdout, type Line } from "../terminal/output.js";
import { withClient, type Globals } from "./shared.js";

/** Gives how the record diverges, if it does. */
type Apply = (record: LogRecord, start: number) => string | undefined;

export async function replay(target: string, options: Globals & { until?: number; verify?: boolean }): Promise<number> {
  const { until = Infinity, verify, json } = options;
  const log = await readLog(target, options);
  keepGarbageYoung();
  const machine = new Replay();
  const apply: Apply =
    json || verify ? (record) => machine.apply(record) : (record, start) => printed(machine.step(record), start);
  const damage: string[] = [];
  const { complaints, count, last } = walk(recordsOf(log, target, damage), until, apply);
  const faults = [...damage, ...complaints];

  if ((verify && faults.length > 0) || !last) {
    const message = faults.join("\n");
    if (json) stdout.json({ error: { code: "DamagedLog", message } });
    stderr.print([["red", "error: "], message]);
    return EXIT.failed;
  }
  for (const fault of faults) stderr.print([["yellow", "warning: "], fault]);
  const summary = machine.summary();
  if (json) stdout.json(summary);
  else if (verify)
    stdout.print(`The log of ${summary.name} is intact: ${plural(count, "record")} replay to ${summary.state}.`);
  else if (until === Infinity) stdout.printAll(["", `${summary.name} is in state ${summary.state}.`]);
  else {
    const { n, path } = last;
    const heading = `After record ${n}, ${path ? `${summary.nodes ? "the node" : "index"} ${path}` : summary.name} is in state ${machine.run.find(path)!.state}, with this context:`;
    stdout.printAll(["", heading, stringifyJson(plain(machine.contextOf(path)), 2)]);
  }
  return EXIT.ok;
}

/** Reads to the end in any case, so that all damage shows. `last` is absent where the replay could not go on. */
function walk(
  records: Iterable<LogRecord>,
  until: number,
  apply: Apply,
): { complaints: string[]; count: number; last?: LogRecord } {
  let first: LogRecord | undefined;
  let last: LogRecord | undefined;
  let diverged: string | undefined;
  let stuck: string | undefined;
  let isPast = false;
  let count = 0;
  for (const record of records) {
    first ??= record;
    if (until < first.n)
      throw new SortieError("Invalid", `This log begins at record ${first.n}, so --until cannot be less.`);
    isPast ||= record.n > until;
    if (stuck || isPast) continue;
    try {
      const divergence = apply(record, first.at);
      // Those after the first mostly follow from it, and a long log has thousands.
      diverged ??= divergence && `The replay first diverges where ${divergence}`;
      last = record;
      count++;
    } catch (error) {
      if (!(error instanceof ReplayError)) throw error;
      stuck = `The replay stops at record ${record.n}: ${error.message}`;
      last = undefined;
    }
  }
  return { complaints: [diverged, stuck].filter((each) => each !== undefined), count, last };
}

function readLog(target: string, options: Globals): Promise<string> {
  const isFile = !isName(target) || statSync(target, { throwIfNoEntry: false })?.isFile();
  return isFile ? readSource(target) : withClient(options, (client) => text(client.export(target)));
}

function* recordsOf(log: string, target: string, damage: string[]): Generator<LogRecord> {
  try {
    yield* recordsIn(log, damage);
  } catch (error) {
    throw error instanceof ExportError ? new SortieError("Invalid", `${sourceName(target)}: ${error.message}`) : error;
  }
}

/** Machines keep persistent collections, whose insides mean nothing to a reader. */
function plain(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(plain);
  if (value instanceof Object && Symbol.iterator in value && "toJSON" in value)
    return plain((value as { toJSON(): unknown }).toJSON());
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, plain(each)]));
}

function subjectOf(event: LogRecord["event"]): string {
  if (event.type === "nodesAdmitted") return ` ${describeNames(event.nodes)}`;
  if (event.type === "childEnded") return ` ${event.child} (${event.phase})`;
  return event.type === "signalReceived" ? ` ${event.node}` : "";
}

function printed(step: ReplayStep, start: number): string | undefined {
  stdout.print(describe(step, start));
  return step.divergence;
}

function describe({ record, from, to, effects, deadline }: ReplayStep, start: number): Line {
  const consequences: string[] = effects.map((effect) => effect.type);
  if (deadline) consequences.push(`${deadline.name} in ${formatDuration(Math.max(deadline.at - record.at, 0))}`);
  const event = `${record.path && `[${record.path}] `}${record.event.type}${subjectOf(record.event)}`;
  return [
    ["dim", `${String(record.n).padStart(4)} ${`+${formatDuration(record.at - start)}`.padStart(7)}  `],
    ["bold", event.padEnd(18)],
    from === to ? ["dim", ` ${to}`] : ` ${from ? `${from} ` : ""}→ ${to}`,
    ["cyan", consequences.length > 0 ? `  [${consequences.join(", ")}]` : ""],
  ];
}
