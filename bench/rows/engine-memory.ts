import { probe, startAlone, startLiveShards } from "../rig/alone.js";
import type { Bench } from "../rig/bench.js";
import { acrossSizes, type Figure } from "../rig/report.js";
import { TRUE } from "../rig/sortie.js";

export default async function (bench: Bench): Promise<Figure[]> {
  const growth = (size: number) => async () => {
    const sortie = await startAlone(bench, ["--expose-gc", "--no-flush-bytecode"]);
    const heap = async () => {
      // Loops hold on to their last batch until the next one comes.
      await sortie.timeRuns(1, TRUE);
      return probe(sortie, "heap");
    };
    // Compiled code is on the heap too, so both ways through the engine are taken before the first reading.
    await sortie.timeRuns(1, { ...TRUE, array: { size: 2000 } });
    const warmUp = await startLiveShards(bench, sortie, 2000);
    sortie.abort(warmUp.name);
    await sortie.settled(warmUp.name);

    const before = await heap();
    await startLiveShards(bench, sortie, size);
    const after = await heap();
    await sortie.kill();
    return (after - before) / size;
  };
  const sizes = [1000, 10_000, 100_000].map((full) => bench.size(full));
  const samples = await bench.interleave(Object.fromEntries(sizes.map((size) => [size, growth(size)])), { warmUp: 0 });
  return acrossSizes("Engine alone, heap for each live shard", "bytes", samples);
}
