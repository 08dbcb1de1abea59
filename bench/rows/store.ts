import assert from "node:assert/strict";
import { milliseconds, perSecond, type Bench } from "../rig/bench.js";
import { isSucceeded, startKubernetes } from "../rig/kubernetes.js";
import { LOG, NODE, OUTPUTS } from "../rig/node.js";
import { number, type Figure } from "../rig/report.js";
import { succeeded, TRUE, type Sortie } from "../rig/sortie.js";

const pod = { nodeName: NODE, containers: [{ name: "main", ...TRUE }] };

export default async function (bench: Bench): Promise<Figure[]> {
  const size = bench.size(2000);
  const kubernetes = await startKubernetes(bench);
  const path = bench.directory();
  const stored = await kubernetes.startSortie({ store: { directory: { path, volume: { hostPath: { path } } } } });
  const plain = await kubernetes.startSortie();

  async function rates(sortie: Sortie) {
    const { name, finished } = sortie.submit({ pod, array: { size, parallelism: 100 } });
    const toResult = await milliseconds(() => finished.then(succeeded));
    const toSettled = toResult + (await milliseconds(() => sortie.settled(name)));

    // A store that skipped its work would look cheap.
    const { outputs } = JSON.parse(await sortie.command("get", name, "--json"));
    assert.deepEqual(outputs.rows, Array(size).fill(JSON.parse(OUTPUTS).rows));
    if (sortie === stored) assert.equal(await sortie.command("logs", name, "--index", `${size - 1}`), LOG);
    return { result: perSecond(size, toResult), settled: perSecond(size, toSettled) };
  }

  async function gaps(sortie: Sortie): Promise<number[]> {
    const created: number[] = [];
    const ended: number[] = [];
    const stop = await kubernetes.watch(kubernetes.pods, (each, type) => {
      if (type === "ADDED") created.push(performance.now());
      else if (isSucceeded(each) && !each.metadata.deletionTimestamp) ended.push(performance.now());
    });
    const steps = bench.size(100);
    await sortie.timeRuns(1, { pod, array: { size: steps, parallelism: 1 } });
    await bench.until(async () => ended.length >= steps);
    stop();
    assert.deepEqual([created.length, ended.length], [steps, steps]);
    return created.slice(1).map((at, previous) => at - ended[previous]!);
  }

  const rate = await bench.interleave({ stored: () => rates(stored), plain: () => rates(plain) });
  const gap = await bench.interleave({ stored: () => gaps(stored), plain: () => gaps(plain) });
  const compare = (work: string, unit: string, samples: (side: "stored" | "plain") => number[]): Figure => ({
    work: `With a directory store: ${work}`,
    unit,
    samples: samples("stored"),
    reference: { name: "no store", samples: samples("plain") },
  });
  return [
    compare(`${number(size)} shards, to the result`, "shards/s", (side) => rate[side].map((each) => each.result)),
    compare(`${number(size)} shards, until settled`, "shards/s", (side) => rate[side].map((each) => each.settled)),
    compare("one shard's end to the next one's pod", "ms", (side) => gap[side].flat()),
  ];
}
