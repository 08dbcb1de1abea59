import pLimit from "p-limit";
import { FINALIZER, INSTALLATION_LABEL, type Pod } from "../../src/spec/kubernetes.js";
import { milliseconds, perSecond, type Bench } from "../rig/bench.js";
import { isSucceeded, startKubernetes } from "../rig/kubernetes.js";
import { goal, number, type Figure } from "../rig/report.js";
import { TRUE } from "../rig/sortie.js";

const PARALLELISM = 100;
const RELEASE = [
  { op: "test", path: "/metadata/finalizers/0", value: FINALIZER },
  { op: "remove", path: "/metadata/finalizers/0" },
];

export default async function (bench: Bench): Promise<Figure[]> {
  const kubernetes = await startKubernetes(bench);
  const { api } = kubernetes.cluster;
  const sortie = await kubernetes.startSortie();

  const requests = async () => [
    await kubernetes.podRequests("POST|PUT|PATCH|DELETE"),
    await kubernetes.podRequests("GET"),
  ];

  async function ours(size: number) {
    const before = await requests();
    const ms = await milliseconds(() => sortie.timeRuns(1, { ...TRUE, array: { size, parallelism: PARALLELISM } }));
    const [writes, reads] = (await requests()).map((count, at) => (count - before[at]!) / size);
    return { rate: perSecond(size, ms), writes: writes!, reads: reads! };
  }

  /** One that Sortie makes, since a larger pod costs the API server more. */
  async function samplePod(): Promise<Pick<Pod, "metadata" | "spec">> {
    let sample!: Pod;
    const stop = await kubernetes.watch(kubernetes.pods, (pod) => (sample ??= pod));
    await ours(2);
    stop();
    const { labels, annotations, finalizers } = sample.metadata;
    const containers = sample.spec.containers.map(({ volumeMounts: _, ...container }) => container);
    return {
      metadata: { labels: { ...labels, [INSTALLATION_LABEL]: "bare" }, annotations, finalizers },
      spec: { restartPolicy: "Never", containers },
    };
  }
  const { metadata, spec } = await samplePod();

  async function bare(size: number) {
    const ends = new Map<string, () => void>();
    const stop = await kubernetes.watch(kubernetes.pods, (pod) => isSucceeded(pod) && ends.get(pod.metadata.name)?.());
    const call = pLimit(32);
    async function one(index: number) {
      const name = `bare-${index}`;
      const ended = new Promise<void>((resolve) => ends.set(name, resolve));
      await call(() => api.post(kubernetes.pods, { metadata: { ...metadata, name }, spec }));
      await ended;
      await call(async () => {
        await api.delete(`${kubernetes.pods}/${name}`);
        await api.patch(`${kubernetes.pods}/${name}`, RELEASE);
      });
    }
    const ms = await milliseconds(() => pLimit(PARALLELISM).map([...Array(size).keys()], one));
    stop();
    return { rate: perSecond(size, ms), writes: 0, reads: 0 };
  }

  // A full round takes minutes, so a smaller one does the warming up.
  const size = bench.size(20_000);
  for (const side of [ours, bare]) await bench.guard(side(Math.ceil(size / 20)));
  const samples = await bench.interleave({ ours: () => ours(size), bare: () => bare(size) }, { warmUp: 0 });
  const of = (side: keyof typeof samples, part: "rate" | "writes" | "reads") => samples[side].map((each) => each[part]);
  return [
    {
      work: `${number(size)} shards, until the last pod is gone`,
      unit: "shards/s",
      samples: of("ours", "rate"),
      reference: { name: "bare client", samples: of("bare", "rate") },
      goals: [goal.ratioAtLeast(0.9)],
    },
    { work: "API writes for each pod", unit: "calls", samples: of("ours", "writes"), goals: [goal.atMost(3)] },
    {
      work: "API reads of single pods, for each",
      unit: "calls",
      samples: of("ours", "reads"),
      goals: [goal.atMost(0)],
    },
  ];
}
