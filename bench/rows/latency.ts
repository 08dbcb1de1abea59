import { EventEmitter, once } from "node:events";
import { milliseconds, type Bench } from "../rig/bench.js";
import { isSucceeded, startKubernetes } from "../rig/kubernetes.js";
import { goal, type Figure } from "../rig/report.js";
import { TRUE } from "../rig/sortie.js";

export default async function (bench: Bench): Promise<Figure[]> {
  const kubernetes = await startKubernetes(bench);
  const sortie = await kubernetes.startSortie();
  const pods = new EventEmitter();
  await kubernetes.watch(kubernetes.pods, (pod, type) => {
    if (type === "ADDED") pods.emit("created");
    else if (isSucceeded(pod)) pods.emit("succeeded");
  });

  async function timeToPod(whole: () => Promise<unknown>): Promise<number> {
    const [ms] = await Promise.all([milliseconds(() => once(pods, "created")), once(pods, "succeeded"), whole()]);
    await kubernetes.clear();
    return ms;
  }

  const { ours, bare } = await bench.interleave(
    {
      ours: () => timeToPod(() => sortie.timeRuns(1, TRUE)),
      bare: () => timeToPod(() => kubernetes.createPod()),
    },
    { each: bench.size(100) },
  );
  return [
    {
      work: "Publish to pod created",
      unit: "ms",
      samples: ours,
      reference: { name: "bare create", samples: bare },
      goals: [goal.atMost(15), goal.ratioAtMost(3)],
    },
  ];
}
