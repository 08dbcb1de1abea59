import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import type { Part } from "./processes.js";

const SAMPLE_MS = 10_000;
/** In a shorter run, warming up is all there is to see. */
const FEWEST_SAMPLES = 45;
const MOST_GROWTH = { heapUsed: 1.1, rss: 1.2 };

export async function sampleUntil(end: number, { child }: Part): Promise<NodeJS.MemoryUsage[]> {
  const samples = [];
  for (; Date.now() < end && child.connected; await delay(Math.min(SAMPLE_MS, end - Date.now()))) {
    child.send("measure");
    samples.push((await once(child, "message"))[0]);
  }
  return samples;
}

/** Flat means that the last third of the run takes hardly more than the middle third, by their medians. */
export function judgeMemory(samples: NodeJS.MemoryUsage[]) {
  const isJudged = samples.length >= FEWEST_SAMPLES;
  const problems: string[] = [];
  const lines = (["heapUsed", "rss"] as const).map((measure) => {
    const thirds = [0, 1, 2].map((third) => {
      const some = samples.slice((third * samples.length) / 3, ((third + 1) * samples.length) / 3);
      return some.map((sample) => sample[measure] / 2 ** 20).sort((a, b) => a - b)[some.length >> 1] ?? 0;
    });
    const line = `${measure} by thirds ${thirds.map((each) => each.toFixed(1)).join(", ")} MiB`;
    if (isJudged && thirds[2]! > thirds[1]! * MOST_GROWTH[measure]) problems.push(`memory grows: ${line}`);
    return line;
  });
  return { problems, line: lines.join("; ") + (isJudged ? "" : " (too short to judge)") };
}
