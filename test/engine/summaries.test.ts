import { expect, vi } from "vitest";
import { Replay } from "../../src/actors/replay/index.js";
import { Execution } from "../../src/actors/run/execution.js";
import { envOf } from "../support/fates.js";
import { simulate, task } from "../support/world.js";
import { job, workflow } from "../workflow/support.js";

simulate("reading an array again looks at none of its live or failed shards", async (world) => {
  world.cluster.decide = (pod) => ({ type: Number(envOf(pod, "SORTIE_INDEX")) % 2 ? "fail" : "run" });
  world.submit(task("job", { array: { size: 600, parallelism: 600, failFast: false } }));
  await world.advance("5s");
  await world.get("job");
  const looks = vi.spyOn(Execution.prototype, "is");
  expect((await world.get("job")).counts).toMatchObject({ running: 300, failed: 300 });
  expect(looks.mock.calls.length).toBeLessThan(30);
  looks.mockRestore();
  world.finishPods();
});

simulate(
  "a run that is read all along has the summary of one that is read once",
  { config: { pools: { gpus: { size: 2 } } } },
  async (world) => {
    world.cluster.decide = () =>
      world.runsFor(world.random.between(0, 3000), { type: world.random.chance(0.4) ? "fail" : "succeed" });
    const fan = { task: job({}, { pool: "gpus", retries: 1, array: { size: 8, minSuccesses: 0 } }) };
    await world.run(
      workflow("flow", { nodes: { nap: { gate: { sleep: "2s" } }, inner: { workflow: { nodes: { fan } } } } }),
    );
    const records = world.records("flow");
    const gist = (replay: Replay) => {
      const { counts, causes, failedIndexes, waiting } = replay.summary();
      const nodes = replay.summary().nodes!.flatMap((node) => node.nodes ?? node);
      return { counts, causes, failedIndexes, waits: Boolean(waiting), nodes: nodes.map((node) => node.counts) };
    };
    const allAlong = new Replay();
    for (const record of records) {
      allAlong.step(record);
      const once = new Replay();
      for (const earlier of records.slice(0, record.n + 1)) once.step(earlier);
      expect(gist(allAlong)).toEqual(gist(once));
    }
  },
);

simulate("while a commit is stalled, queries share one reading of the log", async (world) => {
  world.cluster.decide = () => ({ type: "run" });
  world.submit(task("job", { array: { size: 3 } }));
  await world.advance("1s");
  let wholeReads = 0;
  world.intercept = async ({ method, args }, proceed) => {
    const isTheRuns = String(args[0]).startsWith("run.");
    if (isTheRuns && method === "read" && args[1] === undefined) wholeReads++;
    if (isTheRuns && method === "append")
      await new Promise<void>((resolve) => world.clock.at(world.now + 60_000, resolve));
    return proceed();
  };
  world.finishPods();
  await world.advance("1s");
  for (let asked = 0; asked < 5; asked++) expect((await world.get("job")).counts.running).toBe(3);
  expect(wholeReads).toBe(1);
  world.intercept = undefined;
});
