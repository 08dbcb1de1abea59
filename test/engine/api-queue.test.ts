import { expect, test } from "vitest";
import { ApiQueue, type Priority } from "../../src/actors/api-queue.js";
import { sleep } from "../../src/actors/ports/clock.js";
import { ClusterError } from "../../src/actors/ports/cluster.js";
import { CLEAN_UP_BACKLOG } from "../../src/machines/execution.js";
import { World } from "../support/world.js";

function given(callMs = 10) {
  const world = new World({ started: false });
  const queue = new ApiQueue(world.clock, { isHeld: true, held: async () => {} });
  const { signal } = new AbortController();
  const started: { priority: Priority; at: number }[] = [];
  const add = (priority: Priority, count: number, error?: Error) => {
    for (let each = 0; each < count; each++) {
      const call = async () => {
        started.push({ priority, at: world.now });
        await sleep(world.clock, callMs);
        if (error) throw error;
      };
      queue.run(priority, "run", signal, call).catch(() => {});
    }
  };
  const times = (wanted: Priority) => started.filter(({ priority }) => priority === wanted).map(({ at }) => at);
  return { world, queue, add, times };
}

test("clean-up only trickles during a burst of launches, and then goes on by itself", async () => {
  const { world, add, times } = given();
  add("launch", 2000);
  add("cleanUp", 50);
  await world.advance("5s");
  expect(times("cleanUp")).toHaveLength(50);
  const during = times("cleanUp").filter((at) => at < times("launch").at(-1)!);
  expect(during.length).toBeGreaterThan(3);
  expect(during.length).toBeLessThan(10);
});

test("clean-up does not wait for a lone launch", async () => {
  const { world, add, times } = given();
  add("launch", 1);
  add("cleanUp", 1);
  await world.advance("1s");
  expect(times("cleanUp")).toEqual(times("launch"));
});

test("a backlog of clean-up is cut down even in a burst, and a stop goes before both", async () => {
  const { world, add, times } = given();
  add("launch", 5000);
  add("cleanUp", CLEAN_UP_BACKLOG);
  add("urgent", 1);
  await world.advance("200ms");
  expect(times("cleanUp").length).toBeGreaterThan(CLEAN_UP_BACKLOG / 20);
  expect(times("urgent")[0]).toBe(times("launch")[0]! + 10);
});

test("nothing starts for as long as the server has asked", async () => {
  const { world, add, times } = given();
  add("launch", 1, new ClusterError(429, "too many requests", 2000));
  await world.advance("20ms");
  add("urgent", 1);
  await world.advance("3s");
  expect(times("urgent")).toEqual([times("launch")[0]! + 10 + 2000]);
});

test.each([
  { calls: 1000, callMs: 50, gathers: true },
  { calls: 1000, callMs: 10, gathers: false },
  { calls: 35, callMs: 50, gathers: false },
])("writes gather only while many calls are slow: %j", async ({ calls, callMs, gathers }) => {
  const { world, queue, add } = given(callMs);
  add("launch", calls);
  await world.advance("75ms");
  const beat = queue.nextBeat();
  expect(beat !== undefined).toBe(gathers);
  expect(queue.nextBeat()).toBe(beat);
  await world.advance("5s");
  await beat;
  expect(queue.nextBeat()).toBeUndefined();
});
