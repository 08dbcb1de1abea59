import { perSecond, type Bench } from "../rig/bench.js";
import { startKubernetes } from "../rig/kubernetes.js";
import { goal, number, type Figure } from "../rig/report.js";
import { TRUE } from "../rig/sortie.js";

export default async function (bench: Bench): Promise<Figure[]> {
  const size = bench.size(2000);
  const parallelism = 100;
  const kubernetes = await startKubernetes(bench);
  const sortie = await kubernetes.startSortie();
  const indexed = { completionMode: "Indexed", completions: size, parallelism };
  const { ours, job } = await bench.interleave({
    ours: async () => perSecond(size, await sortie.timeRuns(1, { ...TRUE, array: { size, parallelism } })),
    job: async () => perSecond(size, await kubernetes.timeJobs(1, indexed)),
  });
  return [
    {
      work: `${number(size)} shards at parallelism ${parallelism}, to the result`,
      unit: "shards/s",
      samples: ours,
      reference: { name: "Indexed Job", samples: job },
      goals: [goal.ratioAtLeast(2)],
    },
  ];
}
