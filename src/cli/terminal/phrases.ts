import { count } from "../../client/wording.js";
import { formatDuration } from "../../spec/duration.js";
import type { Counts, NodePhase } from "../../spec/summary.js";
import type { Span, Style } from "./output.js";

const PHASE_STYLES: Record<NodePhase, Style> = {
  Pending: "yellow",
  Running: "cyan",
  Succeeded: "green",
  Failed: "red",
  Aborted: "yellow",
  Skipped: "dim",
};

export function describeCounts(counts: Counts): string {
  const kinds = ["succeeded", "failed", "aborted", "skipped", "running", "pending"] as const;
  return kinds
    .filter((kind) => counts[kind])
    .map((kind) => `${count(counts[kind]!)} ${kind}`)
    .join(", ");
}

export function doneOf({ succeeded, failed, aborted, skipped = 0 }: Counts): number {
  return succeeded + failed + aborted + skipped;
}

/** The summary of a skipped node has no phase for that, only a state. */
export function phaseOf({ phase, state, paused }: { phase: NodePhase; state?: string; paused?: boolean }): Span {
  const shown = state === "Skipped" ? state : phase;
  return [PHASE_STYLES[shown], paused ? `${shown} (paused)` : shown];
}

export function lasted(since: string, { finishedAt }: { finishedAt?: string }): string {
  return formatDuration(Math.max(0, (finishedAt ? Date.parse(finishedAt) : Date.now()) - Date.parse(since)));
}
