import { perSecond, type Bench } from "./bench.js";
import { startKubernetes } from "./kubernetes.js";
import { number, type Figure, type Goal } from "./report.js";
import { TRUE } from "./sortie.js";

export async function againstIndexedJob(bench: Bench, cap: number | undefined, goal: Goal): Promise<Figure[]> {
  const size = bench.size(2000);
  const parallelism = cap ?? size;
  const kubernetes = await startKubernetes(bench);
  const sortie = await kubernetes.startSortie();
  const indexed = { completionMode: "Indexed", completions: size, parallelism };
  const { ours, job } = await bench.interleave({
    ours: async () => perSecond(size, await sortie.timeRuns(1, { ...TRUE, array: { size, parallelism } })),
    job: async () => perSecond(size, await kubernetes.timeJobs(1, indexed)),
  });
  return [
    {
      work: `${number(size)} shards ${cap ? `at parallelism ${cap}` : "with no cap"}, to the result`,
      unit: "shards/s",
      samples: ours,
      reference: { name: "Indexed Job", samples: job },
      goals: [goal],
    },
  ];
}
