import { profiled, startAlone } from "../rig/alone.js";
import { milliseconds, perSecond, type Bench } from "../rig/bench.js";
import { acrossSizes, goal, type Figure } from "../rig/report.js";
import { TRUE } from "../rig/sortie.js";

export default async function (bench: Bench): Promise<Figure[]> {
  const sortie = await startAlone(bench);
  // Until settled: a small array would otherwise leave most of its clean-up for after the clock has stopped.
  const rate = (size: number) => () =>
    profiled(bench, sortie, `engine-shards-${size}`, async () =>
      perSecond(size, await milliseconds(() => sortie.timeRuns(1, { ...TRUE, array: { size } }))),
    );
  const sizes = [1000, 10_000, 100_000].map((full) => bench.size(full));
  const samples = await bench.interleave(Object.fromEntries(sizes.map((size) => [size, rate(size)])));
  return acrossSizes("Engine alone, until settled", "shards/s", samples, [goal.atLeast(8000)]);
}
