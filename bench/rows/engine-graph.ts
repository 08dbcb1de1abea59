import { profiled, startAlone } from "../rig/alone.js";
import { milliseconds, perSecond, type Bench } from "../rig/bench.js";
import { goal, number, type Figure } from "../rig/report.js";

/** Layers of this width, so that both graphs have the same work in progress at once. */
const WIDTH = 20;

/** Short names and a short task, since 10,000 nodes have to fit in one document. */
function layers(size: number): object {
  const name = (node: number) => `n${node.toString(36)}`;
  const nodeAt = (node: number) => ({ task: { image: "i" }, after: node < WIDTH ? undefined : [name(node - WIDTH)] });
  return { nodes: Object.fromEntries(Array.from({ length: size }, (_, node) => [name(node), nodeAt(node)])) };
}

export default async function (bench: Bench): Promise<Figure[]> {
  const sortie = await startAlone(bench);
  const [small, large] = [bench.size(100), bench.size(10_000)];
  const rate = (size: number, times: number) => async () => {
    const spec = layers(size);
    const runAll = async () => {
      for (let run = 0; run < times; run++) await sortie.timeRuns(1, spec);
    };
    return perSecond(size * times, await profiled(bench, sortie, `engine-graph-${size}`, () => milliseconds(runAll)));
  };
  const samples = await bench.interleave({ large: rate(large, 1), small: rate(small, 20) });
  return [
    {
      work: `Engine alone, until settled: a graph of ${number(large)} nodes`,
      unit: "nodes/s",
      samples: samples.large,
      reference: { name: `${number(small)} nodes`, samples: samples.small },
      goals: [goal.ratioAtLeast(0.9)],
    },
  ];
}
