import { expect } from "vitest";
import { sleep } from "../../src/actors/ports/clock.js";
import { Replay } from "../../src/actors/replay/index.js";
import { LAUNCH_BACKLOG } from "../../src/machines/execution.js";
import { envOf } from "../support/fates.js";
import { simulate, task } from "../support/world.js";

const SIZE = 5000;

simulate("in a crowded run actors rest, and each goes on from where it was", async (world) => {
  world.cluster.decide = () => ({ type: "run" });
  world.submit(task("job", { array: { size: SIZE, parallelism: SIZE } }));
  await world.until(() => world.cluster.seen.total === SIZE);
  await world.advance("5s");
  const replay = new Replay();
  for (const record of world.records("job")) replay.apply(record);
  const awake = [...replay.run.live].filter(({ actor }) => actor!.isAwake);
  expect(replay.summary().counts.running).toBe(SIZE);
  expect(awake.length).toBeLessThan(SIZE / 20);

  for (const pod of world.cluster.pods())
    world.cluster.tell(pod, { type: "succeed", message: `{"at": ${envOf(pod, "SORTIE_INDEX")}}` });
  expect((await world.settled("job")).counts.succeeded).toBe(SIZE);
});

simulate("an array with no cap admits little more than the API server has taken", async (world) => {
  world.intercept = async ({ method }, proceed) => {
    if (method === "create") await sleep(world.clock, 1000);
    return proceed();
  };
  world.submit(task("job", { array: { size: SIZE, parallelism: SIZE } }));
  await world.advance("3s");
  const admitted = world.records("job").filter(({ event }) => event.type === "tokenGranted").length;
  expect(admitted).toBeGreaterThan(LAUNCH_BACKLOG);
  expect(admitted).toBeLessThan(2 * LAUNCH_BACKLOG);
  world.intercept = undefined;
  world.control("job", { type: "abort" });
});
