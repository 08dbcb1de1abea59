import { expect, test } from "vitest";
import { ROUGH, simulate, task, World } from "../support/world.js";

simulate("a task runs to its outputs", { decide: () => ({ type: "succeed", message: '{"a":1}' }) }, async (world) => {
  expect(await world.run(task("one"))).toMatchObject({ phase: "Succeeded", outputs: { a: 1 }, settled: true });
  expect(world.eventsOf("one")).toEqual(["run.accepted", "run.finished"]);
});

async function roughHistory(seed: number) {
  const world = new World({ seed, faults: ROUGH, dataStore: true });
  world.cluster.decide = () => world.runsFor(world.random.between(0, 2000));
  world.submit(task("many", { array: { size: 12, parallelism: 4 } }));
  for (let crashes = 0; crashes < 4; crashes++) {
    await world.advance(world.random.between(0, 2000));
    world.restart();
  }
  await world.settle();
  await world.check();
  return world.journal.logs;
}

test("a seed decides the whole history", async () => {
  const history = await roughHistory(7);
  expect(await roughHistory(7)).toEqual(history);
  expect(await roughHistory(8)).not.toEqual(history);
});

simulate("a crashed engine does nothing more", { decide: () => ({ type: "run" }) }, async (world) => {
  world.submit(task("one", { timeout: "10s" }));
  await world.reach("one", "Started.Running");
  world.crash();
  await world.advance(10);
  const before = [world.journal.head, { ...world.cluster.calls }];
  await world.advance("5m");
  expect([world.journal.head, world.cluster.calls]).toEqual(before);
});

test("the check fails on a pod that is left", async () => {
  const world = new World();
  world.cluster.intercept = ({ method }, proceed) => (method === "release" ? undefined : proceed());
  await world.run(task("one"));
  await expect(world.check()).rejects.toThrow("what is left");
});
