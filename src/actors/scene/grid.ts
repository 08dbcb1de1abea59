import { hasIndex } from "../../machines/array/index-set.js";
import { graphIn } from "../../machines/workflow/changes.js";
import type { Grid } from "../../spec/scene.js";
import type { Execution } from "../run/execution.js";

/** The little that a cell needs of a child. A history can give it far more cheaply than a whole execution. */
export type Standing = Pick<Execution, "state" | "status" | "context">;
export type Peek = (parent: Execution, key: string | number) => Standing | undefined;

const MOST_STRAGGLERS = 8;
/** A success is a shade darker for each of these multiples of the median that it passes. */
const SHADES = [1.25, 2, 4];
/** Below this, a difference from the median is noise. */
const NOTICEABLE_MS = 500;

export function gridOf(parent: Execution, now: number, peek: Peek): Grid {
  const names = parent.is("workflow") ? [...graphIn(parent.context).keys()] : undefined;
  const size = parent.is("array") ? parent.context.plan.size : names!.length;
  const cells = new Array<string>(size);
  const ranMs = new Float64Array(size);
  const successes: number[] = [];
  for (let index = 0; index < size; index++) {
    const child = peek(parent, names?.[index] ?? index);
    cells[index] = child ? cellOf(child) : cellOfAbsent(parent, names?.[index] ?? index);
    if (cells[index] === "0" || cells[index] === "r") ranMs[index] = runningMs(child!, now);
    if (cells[index] === "0") successes.push(ranMs[index]!);
  }

  const medianMs = Float64Array.from(successes).sort()[successes.length >> 1];
  const slow: number[] = [];
  for (let index = 0; medianMs !== undefined && index < size; index++) {
    if (ranMs[index]! < medianMs + NOTICEABLE_MS) continue;
    const shade = SHADES.findLastIndex((multiple) => ranMs[index]! > medianMs * multiple) + 1;
    if (cells[index] === "0") cells[index] = String(shade);
    if (shade >= 2) slow.push(index);
  }
  const stragglers = slow
    .sort((a, b) => ranMs[b]! - ranMs[a]!)
    .slice(0, MOST_STRAGGLERS)
    .map((index) => ({ key: names?.[index] ?? String(index), ms: ranMs[index]!, running: cells[index] === "r" }));
  return { cells: cells.join(""), names, medianMs, stragglers };
}

const WAITING = /^NotStarted|Waiting|Sleeping/;
const ENDS = { Succeeded: "0", Failed: "f", Aborted: "a" };

function cellOf({ state, status }: Standing): string {
  if (status.outcome) return ENDS[status.outcome.phase];
  if (WAITING.test(state)) return "w";
  return status.phase === "Running" ? "r" : "s";
}

function cellOfAbsent(parent: Execution, key: string | number): string {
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
