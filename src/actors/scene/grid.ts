import { hasIndex } from "../../machines/array/index-set.js";
import { graphIn } from "../../machines/workflow/changes.js";
import type { Grid } from "../../spec/scene.js";
import type { Execution } from "../run/execution.js";

type Standing = Pick<Execution, "state" | "status" | "context">;

export interface Cell {
  character: string;
  ranMs: number;
  /** A record by which it had ended, if it has. */
  endedAt: number | undefined;
}

export type Peek = (parent: Execution, key: string | number) => Cell | undefined;

const MOST_STRAGGLERS = 8;
/** A success is a shade darker for each of these multiples of the median that it passes. */
const SHADES = [1.25, 2, 4];
/** Below this, a difference from the median is noise. */
const NOTICEABLE_MS = 500;
const [SUCCEEDED, RUNNING] = ["0".charCodeAt(0), "r".charCodeAt(0)];

/** Children that have ended never change, and reading 100,000 of them again would be most of a view's cost. */
interface Ended {
  from: Float64Array;
  cells: Uint8Array;
  ranMs: Float64Array;
}

/** By the parent's plan, which is its own and lasts as long as it does. */
const endedBy = new WeakMap<object, Ended>();

function endedOf({ context }: Execution, size: number): Ended {
  const key = ("plan" in context && context.plan) || context;
  if (!endedBy.has(key))
    endedBy.set(key, {
      from: new Float64Array(size).fill(Infinity),
      cells: new Uint8Array(size),
      ranMs: new Float64Array(size),
    });
  return endedBy.get(key)!;
}

/** Just after record `n`. */
export function gridOf(parent: Execution, n: number, peek: Peek): Grid {
  const names = parent.is("workflow") ? [...graphIn(parent.context).keys()] : undefined;
  const [size, admitted] = parent.is("array")
    ? [parent.context.plan.size, parent.context.next]
    : [names!.length, Infinity];
  const ended = endedOf(parent, size);
  const [cells, ranMs] = [ended.cells.slice(), ended.ranMs.slice()];
  for (let index = 0; index < size; index++) {
    if (ended.from[index]! <= n) continue;
    const key = names?.[index] ?? index;
    const child = index < admitted ? peek(parent, key) : undefined;
    cells[index] = (child?.character ?? characterOfAbsent(parent, key)).charCodeAt(0);
    ranMs[index] = child?.ranMs ?? 0;
    if (child?.endedAt === undefined) continue;
    ended.from[index] = child.endedAt;
    ended.cells[index] = cells[index]!;
    ended.ranMs[index] = ranMs[index]!;
  }

  const medianMs = medianOfSuccesses(cells, ranMs);
  const slow: number[] = [];
  for (let index = 0; medianMs !== undefined && index < size; index++) {
    if (ranMs[index]! < medianMs + NOTICEABLE_MS) continue;
    let shade = 0;
    while (shade < SHADES.length && ranMs[index]! > medianMs * SHADES[shade]!) shade++;
    if (cells[index] === SUCCEEDED) cells[index] = SUCCEEDED + shade;
    if (shade >= 2) slow.push(index);
  }
  const stragglers = slow
    .sort((a, b) => ranMs[b]! - ranMs[a]!)
    .slice(0, MOST_STRAGGLERS)
    .map((index) => ({ key: names?.[index] ?? String(index), ms: ranMs[index]!, running: cells[index] === RUNNING }));
  return { cells: new TextDecoder().decode(cells), names, medianMs, stragglers };
}

function medianOfSuccesses(cells: Uint8Array, ranMs: Float64Array): number | undefined {
  const times = new Float64Array(cells.length);
  let count = 0;
  for (let index = 0; index < cells.length; index++) if (cells[index] === SUCCEEDED) times[count++] = ranMs[index]!;
  return times.subarray(0, count).sort()[count >> 1];
}

const WAITING = /^NotStarted|Waiting|Sleeping/;
const ENDS = { Succeeded: "0", Failed: "f", Aborted: "a" };

/** Of a child as it stood after record `n`. */
export function cellOf(child: Standing, n: number, now: number): Cell {
  const character = characterOf(child);
  const ranMs = character === ENDS.Succeeded || character === "r" ? runningMs(child, now) : 0;
  return { character, ranMs, endedAt: child.status.outcome ? n : undefined };
}

function characterOf({ state, status }: Standing): string {
  if (status.outcome) return ENDS[status.outcome.phase];
  if (WAITING.test(state)) return "w";
  return status.phase === "Running" ? "r" : "s";
}

function characterOfAbsent(parent: Execution, key: string | number): string {
  if (parent.is("array")) {
    if (hasIndex(parent.context.plan.kept?.indexes, Number(key))) return "k";
    return parent.status.outcome ? "a" : ".";
  }
  const end = (parent as Execution<"workflow">).context.progress.ended.get(String(key));
  if (end === "Succeeded" || end === "Failed") return end === "Failed" ? "f" : "k";
  return (end ?? parent.status.outcome) ? "-" : ".";
}

/** Of a task's last attempt. */
function runningMs({ context }: Standing, now: number): number {
  const times: { startedAt?: number; finishedAt?: number } | undefined =
    "attempts" in context ? context.attempts.at(-1) : context;
  return times?.startedAt === undefined ? 0 : Math.max((times.finishedAt ?? now) - times.startedAt, 0);
}
