import type { ReactNode } from "react";
import type { Counts, NodePhase, Waiting } from "../../../spec/summary.js";
import { count } from "../format.js";
import { Icon } from "./icons.js";

export type Tone = NodePhase | "Waiting";

export function toneOf({ phase, waiting }: { phase: NodePhase; waiting?: Waiting }): Tone {
  return phase === "Pending" && waiting ? "Waiting" : phase;
}

export function PhaseBadge({ phase }: { phase: NodePhase }): ReactNode {
  return (
    <span className={`badge tone-${phase}`}>
      <Icon name={phase} />
      {phase}
    </span>
  );
}

export function PhaseMark({ phase }: { phase: Tone }): ReactNode {
  return (
    <span className={`mark tone-${phase}`} role="img" aria-label={phase} title={phase}>
      <Icon name={phase} />
    </span>
  );
}

export function sharesOf(counts: Counts): [NodePhase, number][] {
  const { succeeded, failed, aborted, skipped = 0, running, pending } = counts;
  const shares = {
    Succeeded: succeeded,
    Failed: failed,
    Aborted: aborted,
    Skipped: skipped,
    Running: running,
    Pending: pending,
  };
  return (Object.entries(shares) as [NodePhase, number][]).filter(([, share]) => share > 0);
}

export function describeCounts(counts: Counts): string {
  return sharesOf(counts)
    .map(([phase, share]) => `${count(share)} ${phase.toLowerCase()}`)
    .join(", ");
}

export function ProgressBar({ counts }: { counts: Counts }): ReactNode {
  return (
    <span className="bar" role="img" aria-label={describeCounts(counts)} title={describeCounts(counts)}>
      {sharesOf(counts).map(([phase, share]) => (
        <i key={phase} className={`tone-${phase}`} style={{ flexGrow: share }} />
      ))}
    </span>
  );
}
