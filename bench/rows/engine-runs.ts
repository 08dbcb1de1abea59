import { profiled, startAlone } from "../rig/alone.js";
import { perSecond, type Bench } from "../rig/bench.js";
import { goal, number, type Figure } from "../rig/report.js";
import { TRUE } from "../rig/sortie.js";

export default async function (bench: Bench): Promise<Figure[]> {
  const count = bench.size(5000);
  const sortie = await startAlone(bench);
  const { samples } = await bench.interleave({
    samples: async () =>
      perSecond(count, await profiled(bench, sortie, "engine-runs", () => sortie.timeRuns(count, TRUE))),
  });
  const work = `Engine alone: ${number(count)} separate runs, to their results`;
  return [{ work, unit: "runs/s", samples, goals: [goal.atLeast(1000)] }];
}
