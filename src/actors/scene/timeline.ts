import type { Attempt } from "../../machines/task/types.js";
import { graphIn } from "../../machines/workflow/changes.js";
import { GENERATOR } from "../../machines/workflow/types.js";
import type { Grid, Lane, Scene, Span } from "../../spec/scene.js";
import { isStanding } from "../../spec/summary.js";
import type { Execution } from "../run/execution.js";
import type { Run } from "../run/run.js";

const MOST_LANES = 300;
/** The most of a grid, beside its stragglers. */
const SAMPLED_LANES = 40;

export function timelineOf(run: Run, execution: Execution, grid?: Grid): Pick<Scene, "timeline" | "omittedLanes"> {
  if (execution.is("task")) {
    const timeline = execution.context.attempts.map((attempt, position, all): Lane => {
      const phase = position < all.length - 1 || attempt.failure ? "Failed" : execution.status.phase;
      const spans = attemptSpans(attempt, all[position - 1]);
      return { path: execution.path, label: `attempt ${attempt.number}`, depth: 0, phase, spans };
    });
    return { timeline };
  }
  if (grid) {
    const timeline = sampleOf(grid).flatMap((key) => lanesOf(run.childOf(execution, key), 0));
    return { timeline, omittedLanes: grid.cells.length - timeline.length || undefined };
  }
  if (isStanding(run)) return { timeline: [] };
  const lanes = execution.is("workflow") ? nodeLanes(run, execution, 0) : lanesOf(execution, 0);
  return { timeline: lanes.slice(0, MOST_LANES), omittedLanes: Math.max(lanes.length - MOST_LANES, 0) || undefined };
}

function sampleOf({ cells, names, stragglers }: Grid): string[] {
  let admitted = cells.length;
  while (cells[admitted - 1] === ".") admitted--;
  // A round stride keeps to the same shards from one moment to the next.
  const power = 10 ** Math.floor(Math.log10(Math.max(admitted / SAMPLED_LANES, 1)));
  const stride = power * [1, 2, 5, 10].find((factor) => admitted <= power * factor * SAMPLED_LANES)!;
  const sample = Array.from({ length: Math.ceil(admitted / stride) }, (_, position) => position * stride);
  const slow = stragglers.map(({ key }) => names?.indexOf(key) ?? Number(key));
  return [...new Set([...sample, ...slow])].sort((a, b) => a - b).map((index) => names?.[index] ?? String(index));
}

function nodeLanes(run: Run, workflow: Execution<"workflow">, depth: number): Lane[] {
  return [GENERATOR, ...graphIn(workflow.context).keys()]
    .flatMap((name) => run.childOf(workflow, name) ?? [])
    .sort((a, b) => a.context.createdAt - b.context.createdAt)
    .flatMap((node) => [...lanesOf(node, depth), ...(node.is("workflow") ? nodeLanes(run, node, depth + 1) : [])]);
}

function lanesOf(execution: Execution | undefined, depth: number): Lane[] {
  if (!execution) return [];
  const { path, key, kind, status } = execution;
  return [{ path, label: key || kind, depth, phase: status.phase, spans: spansOf(execution) }];
}

function spansOf(execution: Execution): Span[] {
  if (execution.is("task") && execution.context.attempts.length > 0) {
    return execution.context.attempts.flatMap((attempt, position, all) => attemptSpans(attempt, all[position - 1]));
  }
  const { createdAt, startedAt, finishedAt }: { createdAt: number; startedAt?: number; finishedAt?: number } =
    execution.context;
  return between({ waiting: createdAt, running: startedAt }, finishedAt, execution.status.phase === "Failed");
}

/** The back-off before an attempt is a part of its waiting. */
function attemptSpans({ queuedAt, createdAt, startedAt, finishedAt, failure }: Attempt, earlier?: Attempt): Span[] {
  const starts = { waiting: earlier?.finishedAt ?? queuedAt, starting: createdAt, running: startedAt };
  return between(starts, finishedAt, failure !== undefined);
}

/** Each lasts until the next begins. A node's clock may be behind ours, so none begins before the one before it. */
function between(starts: Partial<Record<Span["kind"], number>>, end: number | undefined, failed: boolean): Span[] {
  const spans: Span[] = [];
  for (const [kind, start] of Object.entries(starts) as [Span["kind"], number | undefined][]) {
    if (start === undefined) continue;
    const previous = spans.at(-1);
    const from = Math.max(start, previous?.from ?? start);
    if (previous) previous.to = from;
    spans.push({ kind, from });
  }
  const last = spans.at(-1)!;
  if (end !== undefined) Object.assign(last, { to: Math.max(end, last.from), failed: failed || undefined });
  return spans;
}
