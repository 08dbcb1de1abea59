import { perSecond, type Bench } from "../rig/bench.js";
import { startKubernetes } from "../rig/kubernetes.js";
import { goal, number, type Figure } from "../rig/report.js";
import { TRUE } from "../rig/sortie.js";

export default async function (bench: Bench): Promise<Figure[]> {
  const count = bench.size(2000);
  const kubernetes = await startKubernetes(bench);
  const sortie = await kubernetes.startSortie();
  const { ours, bare, jobs } = await bench.interleave({
    ours: async () => perSecond(count, await sortie.timeRuns(count, TRUE)),
    bare: async () => perSecond(count, await kubernetes.timeBarePods(count)),
    jobs: async () => perSecond(count, await kubernetes.timeJobs(count)),
  });
  const figure = { work: `${number(count)} separate tasks, to their results`, unit: "tasks/s", samples: ours };
  return [
    { ...figure, reference: { name: "a Job for each", samples: jobs }, goals: [goal.ratioAtLeast(2.5)] },
    { ...figure, reference: { name: "bare client", samples: bare } },
  ];
}
