import { EventEmitter, on } from "node:events";
import type { Bench } from "../rig/bench.js";
import { isSucceeded, startKubernetes } from "../rig/kubernetes.js";
import { goal, median, type Figure } from "../rig/report.js";
import { TRUE } from "../rig/sortie.js";

/** The Job controller takes a second for each, so its chain is shorter. */
const JOB_STEPS = 6;

export default async function (bench: Bench): Promise<Figure[]> {
  const steps = bench.size(50);
  const kubernetes = await startKubernetes(bench);
  const sortie = await kubernetes.startSortie();
  const pods = new EventEmitter();
  const ended = new Set<string>();
  await kubernetes.watch(kubernetes.pods, (pod, type) => {
    if (type === "ADDED") pods.emit("created");
    else if (isSucceeded(pod) && ended.size < ended.add(pod.metadata.uid).size) pods.emit("succeeded");
  });

  /** From a watch showing one pod's end to its showing the next pod. */
  async function medianGap(chain: () => Promise<unknown>): Promise<number> {
    const gaps: number[] = [];
    let endedAt: number | undefined;
    pods.on("succeeded", () => (endedAt = performance.now()));
    pods.on("created", () => endedAt && gaps.push(performance.now() - endedAt));
    await chain();
    pods.removeAllListeners();
    await kubernetes.clear();
    return median(gaps);
  }

  async function bareChain(): Promise<void> {
    const ends = on(pods, "succeeded");
    for (let step = 0; step < steps; step++) await Promise.all([kubernetes.createPod(), ends.next()]);
  }

  const nodes = Object.fromEntries(
    Array.from({ length: steps }, (_, step) => [`s${step}`, { task: TRUE, after: step > 0 ? [`s${step - 1}`] : [] }]),
  );
  const { ours, bare, job } = await bench.interleave({
    ours: () => medianGap(() => sortie.timeRuns(1, { nodes })),
    bare: () => medianGap(bareChain),
    job: () => medianGap(() => kubernetes.timeJobs(1, { completionMode: "Indexed", completions: JOB_STEPS })),
  });
  const work = `One step's end to the next step's pod, in a chain of ${steps}`;
  return [
    {
      work,
      unit: "ms",
      samples: ours,
      reference: { name: "bare client", samples: bare },
      goals: [goal.atMost(20), goal.ratioAtMost(4)],
    },
    {
      work,
      unit: "ms",
      samples: ours,
      reference: { name: "Job controller", samples: job },
      goals: [goal.ratioAtMost(1 / 50)],
    },
  ];
}
