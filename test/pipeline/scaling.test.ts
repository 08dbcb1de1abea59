import { expect } from "vitest";
import { simulate, type World } from "../support/world.js";
import { apply, byImage, command, deploymentOf, pipeline, remove, statesOf, workersOf } from "./support.js";

const options = { decide: byImage, config: { streams: { default: ["JOBS"] } } };

const following = (autoscale: object = {}, spec: object = {}) =>
  pipeline("p", { autoscale: { stream: "JOBS", consumer: "c", max: 4, messagesPerWorker: 10, ...autoscale }, ...spec });

function consumerIn(world: World, pending = 0) {
  const backlog = { pending, unacknowledged: 0, delivered: 0 };
  world.backlogs.consumers.set("JOBS/c", backlog);
  return backlog;
}

const replicas = (world: World) => deploymentOf(world, "p").spec.replicas;

simulate("it wakes within a second, follows the backlog, and logs only its decisions", options, async (world) => {
  const backlog = consumerIn(world);
  await apply(world, following());
  await world.reach("p", "Standby");
  await world.advance("2m");
  backlog.pending = 1;
  await world.until(() => replicas(world) === 1, "1s");
  backlog.pending = 1000;
  await world.until(() => replicas(world) === 4, "2s");
  backlog.pending = 11;
  await world.advance("55s");
  expect(replicas(world)).toBe(4);
  await world.until(() => replicas(world) === 2, "10s");
  backlog.pending = 0;
  await world.until(() => world.stateOf("p") === "Standby", "65s");
  const decisions = world.records("p").flatMap(({ event }) => (event.type === "autoscaled" ? event.replicas : []));
  expect(decisions).toEqual([0, 1, 4, 2, 0]);
  expect(statesOf(world, "p")).toEqual(["Starting", "Standby", "Starting", "Running", "Standby"]);
  await remove(world, "p");
});

simulate(
  "it keeps a worker while a message is unacknowledged, work passes between two looks, or NATS is silent",
  options,
  async (world) => {
    const backlog = consumerIn(world, 1);
    await apply(world, following({ idleAfter: "5s" }));
    await world.reach("p", "Running");
    Object.assign(backlog, { pending: 0, unacknowledged: 1 });
    await world.advance("1m");
    world.restart();
    await world.advance("1m");
    backlog.unacknowledged = 0;
    for (; backlog.delivered < 10; backlog.delivered++) await world.advance("3s");
    world.intercept = ({ port }, proceed) => (port === "backlogs" ? Promise.reject(new Error("TIMEOUT")) : proceed());
    await world.advance("20s");
    expect(statesOf(world, "p")).toEqual(["Starting", "Running"]);
    await world.advance("20s");
    expect(await world.get("p")).toMatchObject({
      state: "Crashing",
      waiting: { reason: "BacklogUnreadable" },
      pipeline: { ready: 1 },
    });
    world.intercept = undefined;
    await world.reach("p", "Standby");
    await remove(world, "p");
  },
);

simulate("it keeps min, and an update or a pause does not make it forget the backlog", options, async (world) => {
  const backlog = consumerIn(world, 30);
  await apply(world, following({ min: 2 }));
  await world.until(() => workersOf(world, "p").length === 3);
  await apply(world, following({ min: 2 }, { env: { A: "b" } }));
  expect((await world.get("p")).pipeline).toMatchObject({ replicas: 3, autoscale: { min: 2, max: 4 } });
  expect((await command(world, "p", { type: "scale", parallelism: 1 })).error.message).toContain("follows its backlog");
  await command(world, "p", { type: "pause" });
  backlog.pending = 100;
  await world.advance("10s");
  expect(replicas(world)).toBe(0);
  await command(world, "p", { type: "resume" });
  await world.until(() => replicas(world) === 4, "1s");
  backlog.pending = 0;
  await world.advance("3m");
  expect([replicas(world), world.stateOf("p")]).toEqual([2, "Running"]);
  await remove(world, "p");
});

simulate(
  "workers that wait for a node drain the backlog once it comes, and go back to zero",
  options,
  async (world) => {
    const backlog = consumerIn(world);
    await apply(world, following({}, { image: "waits/Unschedulable" }));
    await world.reach("p", "Standby");
    backlog.pending = 5;
    await world.reach("p", "Crashing");
    backlog.pending = 15;
    await world.advance("5m");
    expect(await world.get("p")).toMatchObject({
      state: "Crashing",
      waiting: { reason: "Unschedulable" },
      pipeline: { replicas: 2 },
    });
    for (const pod of workersOf(world, "p")) world.cluster.tell(pod, { type: "run" });
    await world.reach("p", "Running");
    backlog.pending = 0;
    await world.reach("p", "Standby");
    await world.until(() => workersOf(world, "p").length === 0);

    backlog.pending = 1;
    await world.reach("p", "Crashing");
    backlog.pending = 0;
    await world.reach("p", "Standby");
    expect((await world.get("p")).waiting).toBeUndefined();
    await remove(world, "p");
  },
);

simulate("a consumer that does not exist is a crash until it does", options, async (world) => {
  await apply(world, following());
  await world.advance("1m");
  expect(await world.get("p")).toMatchObject({
    state: "Crashing",
    waiting: { message: "there is no consumer c on a stream JOBS" },
  });
  expect(world.records("p")).toHaveLength(3);
  consumerIn(world, 1);
  await world.reach("p", "Running");
  await remove(world, "p");
});

simulate("a namespace follows only the streams that the configuration gives it", options, async (world) => {
  consumerIn(world, 1);
  const elsewhere = { ...following(), metadata: { name: "p", namespace: "constructor" } };
  expect((await apply(world, elsewhere)).error).toMatchObject({
    code: "Forbidden",
    message: expect.stringContaining("streams.constructor"),
  });
  await apply(world, following());
  expect((await apply(world, following({ stream: "SORTIE_LOG" }))).error.code).toBe("Forbidden");
  await world.reach("p", "Running");

  world.restart({ config: {} });
  await world.reach("p", "Crashing");
  let reads = 0;
  world.intercept = ({ port }, proceed) => ((reads += Number(port === "backlogs")), proceed());
  await world.advance("2m");
  expect([reads, replicas(world)]).toEqual([0, 1]);
  await remove(world, "p");
});
