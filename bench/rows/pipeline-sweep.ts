import { EventEmitter, once } from "node:events";
import type { HintBatch } from "../../src/actors/ports/hints.js";
import { SUBJECTS } from "../../src/adapters/nats/subjects.js";
import type { Bench } from "../rig/bench.js";
import { startKubernetes } from "../rig/kubernetes.js";
import { startPipelines } from "../rig/pipelines.js";
import { goal, number, type Figure } from "../rig/report.js";

export default async function (bench: Bench): Promise<Figure[]> {
  const names = Array.from({ length: bench.size(1000) }, (_, index) => `pipeline-${index}`);
  const sortie = await (await startKubernetes(bench)).startSortie({ sweepInterval: "10s" });
  await bench.guard(startPipelines(bench, sortie, names));

  const edges = new EventEmitter();
  let hints = 0;
  sortie.nats.subscribe(SUBJECTS.hints, {
    callback(_, message) {
      const batch = message.json<HintBatch>();
      hints += batch.hints.length;
      if (batch.listing) edges.emit(`${batch.listing.edge} ${batch.listing.kind}`);
    },
  });

  /** From the start of its first list until the engine answers for the last pipeline, after the end of both. */
  const sweep = async (): Promise<number> => {
    const ended = Promise.all([once(edges, "end Pod"), once(edges, "end Deployment")]);
    await Promise.race([once(edges, "begin Pod"), once(edges, "begin Deployment")]);
    const start = performance.now();
    await ended;
    await sortie.get(names.at(-1)!);
    const ms = performance.now() - start;
    const seen = hints;
    hints = 0;
    // It began to listen in the middle of a sweep.
    return seen < 2 * names.length ? sweep() : ms;
  };
  const { samples } = await bench.interleave({ samples: sweep });
  return [{ work: `A sweep of ${number(names.length)} pipelines`, unit: "ms", samples, goals: [goal.atMost(2000)] }];
}
