import { startCluster, whyNoCluster } from "../../test/support/cluster.js";
import type { Bench } from "../rig/bench.js";
import { Kubernetes } from "../rig/kubernetes.js";
import type { Figure } from "../rig/report.js";
import { TRUE } from "../rig/sortie.js";

/** The one row in which pods are scheduled and containers run. */
export default async function (bench: Bench): Promise<Figure[]> {
  const reason = whyNoCluster({ node: true });
  if (reason) throw new Error(`This row needs a node, and ${reason}`);
  const cluster = await startCluster({ node: true });
  bench.defer(() => cluster.stop());
  const kubernetes = new Kubernetes(bench, cluster, await cluster.namespace("bench"));
  const sortie = await kubernetes.startSortie();
  const size = bench.size(4);
  const perStep = (ms: number) => ms / 1000 / size;
  const { ours, job } = await bench.interleave({
    ours: () => sortie.timeRuns(1, { ...TRUE, array: { size, parallelism: 1 } }).then(perStep),
    job: () => kubernetes.timeJobs(1, { completionMode: "Indexed", completions: size }).then(perStep),
  });
  const work = `On a real kubelet: ${size} pods of \`true\` in a row, for each`;
  return [{ work, unit: "s", samples: ours, reference: { name: "Indexed Job", samples: job } }];
}
