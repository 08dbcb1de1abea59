import { expect } from "vitest";
import type { PoolConfig } from "../../src/spec/config.js";
import { hasEnded, type Fate } from "../support/fates.js";
import { simulate, task, type World } from "../support/world.js";

const gpus = (size: number, namespaces?: PoolConfig["namespaces"]) => ({
  config: { pools: { gpus: { size, namespaces } } },
  decide: (): Fate => ({ type: "run" }),
});
const asking = (run: string, pool = {}, spec = {}) => task(run, { pool: { name: "gpus", ...pool }, ...spec });
const shards = (size: number) => ({ array: { size } });
const runningPods = (world: World) => world.cluster.pods().filter((pod) => !hasEnded(pod));
const runningIn = (world: World, namespace: string) =>
  runningPods(world).filter((pod) => pod.metadata.namespace === namespace).length;
const resize = (world: World, size: number) => world.queries.resizePool({ namespace: "_", name: "gpus", size });
const summaryOf = async (world: World) => (await world.queries.pools({ namespace: "_" }))[0]!;

async function submitInOrder(world: World, ...documents: object[]) {
  for (const document of documents) {
    world.submit(document);
    await world.advance(100);
  }
}

/** From now on each pod takes a second. Gives the runs in the order in which their pods start. */
async function drain(world: World) {
  const order: string[] = [];
  world.finishPods();
  world.cluster.decide = (pod) => (order.push(world.ownerOf(pod).name), world.runsFor(1000 + order.length));
  await world.settle();
  return order;
}

simulate("an array that a pool holds back says so while its other shards run", gpus(2), async (world) => {
  world.submit(asking("wide", {}, shards(4)));
  await world.reach("wide", "Started.Running", "1");
  expect((await world.get("wide")).waiting).toMatchObject({ reason: "Token", index: 2, pool: { position: 1 } });
  world.finishPods();
});

simulate("a waiting task is told its position and the holders", gpus(2), async (world) => {
  await submitInOrder(world, asking("holder", { tokens: 2 }), asking("first"), asking("second"));
  const holders = [{ namespace: "default", run: "holder", tasks: 1, tokens: 2 }];
  expect((await world.get("second")).waiting).toMatchObject({
    reason: "Token",
    pool: { size: 2, position: 2, holders },
  });
  expect(await summaryOf(world)).toMatchObject({ used: 2, holders, queue: [{ run: "first" }, { run: "second" }] });
  world.finishPods();
});

simulate(
  "an unknown pool, or a request that can never fit, fails at once",
  gpus(4, { capped: { cap: 1 } }),
  async (world) => {
    const codeOf = async (document: object) => (await world.run(document)).failure!.code;
    expect(await codeOf(task("typo", { pool: "gpu", retries: 3 }))).toBe("UnknownPool");
    expect(await codeOf(asking("large", { tokens: 5 }))).toBe("PoolTooSmall");
    expect(await codeOf(asking("capped/large", { tokens: 2 }))).toBe("PoolTooSmall");
  },
);

simulate("priority goes first, and then each run in turn", gpus(1), async (world) => {
  await submitInOrder(world, asking("array", {}, shards(4)), asking("single"), asking("urgent", { priority: 1 }));
  expect(await drain(world)).toEqual(["urgent", "array", "single", "array", "array"]);
});

simulate("small requests do not starve a large one", gpus(4), async (world) => {
  await submitInOrder(world, asking("team/small", {}, shards(40)), asking("large", { tokens: 4 }));
  expect((await drain(world)).indexOf("large")).toBe(0);
});

simulate("namespaces share by weight, and idle share is lent", gpus(8, { heavy: { weight: 3 } }), async (world) => {
  await submitInOrder(world, asking("light/job", {}, shards(40)), asking("heavy/job", {}, shards(40)));
  expect([runningIn(world, "light"), runningIn(world, "heavy")]).toEqual([8, 0]);
  for (const pod of runningPods(world)) world.cluster.tell(pod, { type: "succeed" });
  await world.advance("1s");
  expect([runningIn(world, "light"), runningIn(world, "heavy")]).toEqual([2, 6]);
  world.finishPods();
});

simulate(
  "a cap holds though the pool is idle, and holds up nobody else",
  gpus(8, { capped: { cap: 2 } }),
  async (world) => {
    await submitInOrder(world, asking("capped/job", {}, shards(5)), asking("free/job", {}, shards(3)));
    expect([runningIn(world, "capped"), runningIn(world, "free")]).toEqual([2, 3]);
    world.finishPods();
  },
);

simulate("a resize takes nothing back, and lasts until the configured size changes", gpus(2), async (world) => {
  await submitInOrder(world, asking("job", {}, shards(9)));
  await resize(world, 4);
  await world.advance("1s");
  expect(await resize(world, 1)).toMatchObject({ size: 1, used: 4 });
  world.restart();
  for (const pod of runningPods(world)) world.cluster.tell(pod, { type: "succeed" });
  await world.advance("5s");
  expect(runningPods(world)).toHaveLength(1);
  world.restart(gpus(3));
  await world.advance("5s");
  expect(runningPods(world)).toHaveLength(3);
  world.finishPods();
});

simulate("a pool of size 0 keeps its queue, and one that is too small fails it", gpus(0), async (world) => {
  await submitInOrder(world, asking("large", { tokens: 2 }), asking("small"));
  expect((await summaryOf(world)).queue).toHaveLength(2);
  world.finishPods();
  await resize(world, 1);
  expect((await world.settled("large")).failure!.code).toBe("PoolTooSmall");
  expect((await world.settled("small")).phase).toBe("Succeeded");
});

simulate("tokens are held until the containers have ended", gpus(1), async (world) => {
  world.cluster.decide = () => ({ type: "run", onStop: "hang" });
  await submitInOrder(world, asking("slow"), asking("next"));
  world.control("slow", { type: "abort" });
  await world.advance("1m");
  expect(world.stateOf("next")).toBe("NotStarted.WaitingForToken");
  world.finishPods();
});

simulate("a task holds no token while it backs off", gpus(1), async (world) => {
  await submitInOrder(world, asking("flaky", {}, { retries: 1, backoff: { initial: "1m" } }), asking("next"));
  world.cluster.tell(runningPods(world)[0]!, { type: "fail" });
  expect(await drain(world)).toEqual(["next", "flaky"]);
});

simulate("an abort, a pause and a queue timeout each leave the queue", gpus(1), async (world) => {
  await submitInOrder(
    world,
    ...["holder", "aborted", "paused"].map((name) => asking(name)),
    asking("timed", {}, { queueTimeout: "5s" }),
  );
  world.control("aborted", { type: "abort" });
  world.control("paused", { type: "pause" });
  expect((await world.settled("timed")).failure).toMatchObject({
    code: "QueueTimeout",
    message: expect.stringContaining("pool gpus"),
  });
  expect((await summaryOf(world)).queue).toEqual([]);
  world.control("paused", { type: "resume" });
  expect(await drain(world)).toEqual(["paused"]);
});

simulate("a restart keeps the holders, and the order of the queue", gpus(1), async (world) => {
  const waiting = ["c", "a", "d", "b", "f", "e"];
  await submitInOrder(world, asking("holder"), ...waiting.map((name) => asking(name)));
  world.faults = { delayMs: 20 };
  world.restart();
  await world.advance("5s");
  expect(runningPods(world)).toHaveLength(1);
  expect(await drain(world)).toEqual(waiting);
});

simulate("a pool that leaves the configuration still gets its tokens back", gpus(1), async (world) => {
  await submitInOrder(world, asking("holder"), asking("waiter"));
  world.restart({ config: {} });
  expect((await world.settled("waiter")).failure!.code).toBe("UnknownPool");
  world.finishPods();
});
