import { briefOf } from "../../actors/run/summary.js";
import type { Grid, View } from "../../spec/scene.js";
import type { Summary } from "../../spec/summary.js";

/** What a run's summary alone can show, while its log is being read. */
export function sketchOf(summary: Summary, path: string): View {
  const base = { run: briefOf(summary), path, timeline: [] };
  if (path !== "") return base;
  return {
    ...base,
    machine: summary.causes ? "array" : summary.kind.toLowerCase(),
    execution: { ...summary, nodes: summary.omittedNodes ? undefined : summary.nodes, failedIndexes: undefined },
    phase: summary.phase,
    grid: gridOf(summary),
  };
}

/** Only where the summary says how every shard ended. */
function gridOf({ counts, failedIndexes, kept }: Summary): Grid | undefined {
  if (!failedIndexes || kept || counts.succeeded + failedIndexes.length !== counts.total) return undefined;
  const cells = Buffer.alloc(counts.total, "0");
  for (const index of failedIndexes) cells.write("f", index);
  return { cells: cells.toString("latin1"), stragglers: [] };
}
