import { expect } from "vitest";
import { simulate, task, type PortCall, type World } from "../support/world.js";
import { definition, job, workflow } from "../workflow/support.js";

const running = { decide: () => ({ type: "run" }) as const, config: { pools: { gpus: { size: 1 } } } };
const NAMES = Array.from({ length: 120 }, (_, each) => `run-${String(each).padStart(3, "0")}`);

/** Half of the runs are older than the standby, and half younger. It gives the standby's calls from the crash on. */
async function crashWithMany(world: World) {
  const leader = await world.leader();
  for (const name of NAMES.slice(0, 60)) world.submit(task(name));
  await world.advance("1s");
  const standby = world.start();
  await world.advance("1s");
  for (const name of NAMES.slice(60)) world.submit(task(name));
  await world.advance("1s");
  leader.crash();
  const calls: PortCall[] = [];
  world.intercept = async (call, proceed) => {
    if (call.replica === standby) calls.push(call);
    // Slow claims show what waits for them.
    const isClaim = call.method === "append" && call.args[1].includes('"claimed"');
    if (isClaim) await new Promise<void>((resolve) => world.clock.at(world.now + 100, resolve));
    return proceed();
  };
  return calls;
}

const claimed = (world: World) =>
  NAMES.filter((name) => world.records(name).some(({ event }) => event.type === "claimed"));

simulate("a standby takes every run over without reading its log again", running, async (world) => {
  const calls = await crashWithMany(world);
  await world.advance("10s");
  expect(claimed(world)).toEqual(NAMES);
  expect(calls.filter(({ method, args }) => method === "read" && args[0].startsWith("run."))).toEqual([]);
  world.finishPods();
});

simulate("the lease is trimmed before an idle nats-server forgets its subjects", {}, async (world) => {
  await world.leader();
  const times = [world.now];
  world.intercept = (call, proceed) => {
    if (call.method === "trim" && call.args[0] === "lease") times.push(world.now);
    return proceed();
  };
  await world.advance("6m");
  const gaps = [...times.slice(1), world.now].map((time, at) => time - times[at]!);
  expect(Math.max(...gaps)).toBeLessThan(90_000);
});

simulate("an ended pod, a command and new work in a pool all go before the idle runs", running, async (world) => {
  await crashWithMany(world);
  world.cluster.tell(world.podsOf("run-119")[0]!, { type: "succeed" });
  world.control("run-118", { type: "abort" });
  world.submit(task("new", { pool: "gpus" }));
  await world.reach("run-119", "Terminal.Succeeded");
  await world.reach("run-118", "Terminal.Aborted");
  await world.reach("new", "Started.Running");
  expect(claimed(world).length).toBeLessThan(NAMES.length / 2);
  world.finishPods();
});

const listsOfPods = (calls: PortCall[]) =>
  calls
    .filter(({ port, method, args }) => port === "cluster" && method === "list" && args[0].kind === "Pod")
    .map(({ args }) => (args[0].ended ? "ended" : "all"));

simulate(
  "the pods that still run are listed only once their runs are there to hear of them",
  running,
  async (world) => {
    const calls = await crashWithMany(world);
    await world.until(() => claimed(world).length > NAMES.length / 2);
    expect(listsOfPods(calls)).toEqual(["ended"]);
    await world.advance("10s");
    expect(listsOfPods(calls)).toEqual(["ended", "all"]);
    world.finishPods();
  },
);

simulate("where the ended pods cannot be listed, all are, before the idle runs", running, async (world) => {
  await crashWithMany(world);
  world.cluster.tell(world.podsOf("run-119")[0]!, { type: "succeed" });
  world.cluster.failNext("list");
  await world.reach("run-119", "Terminal.Succeeded");
  expect(claimed(world).length).toBeLessThan(NAMES.length / 2);
  world.finishPods();
});

simulate("a standby that has fallen behind is fenced, and reads the log", running, async (world) => {
  world.submit(task("job"));
  await world.reach("job", "Started.Running");
  const leader = await world.leader();
  const standby = world.start();
  world.intercept = (call, proceed) => (call.method === "follow" ? new Promise(() => {}) : proceed());
  await world.advance("1s");
  await world.answerTo(world.control("job", { type: "pause" }));
  leader.crash();
  await world.until(() => standby.api);
  expect(await world.get("job")).toMatchObject({ paused: true });
  world.finishPods();
});

simulate("a rejection stands when its message comes again, though it would be accepted by then", async (world) => {
  world.faults = { lostAcks: 1 };
  const sequence = world.submit(workflow("early", { nodes: { only: { ref: "late" } } }));
  await world.answerTo(world.submit(definition("late", { task: job() })));
  world.faults = {};
  world.restart();
  await world.settle();
  expect((await world.answerTo(sequence)).data.error.code).toBe("NotFound");
  expect(world.records("early")).toEqual([]);
});

simulate("a long log that the standby is still reading is not begun again", running, async (world) => {
  world.submit(task("job", { array: { size: 400, parallelism: 400 } }));
  await world.advance("5s");
  world.crash();
  const reads: unknown[] = [];
  world.intercept = async (call, proceed) => {
    if (call.method !== "read" || !call.args[0].startsWith("run.")) return proceed();
    if (reads.push(call.args[1]) === 1) await new Promise<void>((resolve) => world.clock.at(world.now + 8000, resolve));
    return proceed();
  };
  world.start({ alone: false });
  await world.advance("10s");
  expect((await world.get("job")).counts.running).toBe(400);
  expect(reads).toEqual([undefined, expect.any(Number)]);
  world.finishPods();
});

simulate("replicas that each stall when they take over let one of them get through it", running, async (world) => {
  world.submit(task("job"));
  await world.reach("job", "Started.Running");
  world.start();
  const terms = () => world.logs.filter(({ message }) => message === "leading");
  // Every leader's renewals are held up for the first eight seconds of its term.
  world.intercept = async (call, proceed) => {
    const term = terms().findLast(({ replica }) => replica === call.replica.id);
    const isRenewal = call.method === "append" && call.args[0] === "lease";
    if (isRenewal && term) await new Promise<void>((resolve) => world.clock.at(term.at + 8000, resolve));
    return proceed();
  };
  await world.advance("2m");
  const settled = terms().length;
  await world.advance("2m");
  expect(settled).toBeGreaterThan(2);
  expect(terms()).toHaveLength(settled);
  world.finishPods();
});

simulate("a leader that freezes between a read and its create makes no second pod when it wakes", async (world) => {
  const leader = await world.leader();
  world.start();
  world.cluster.failNext("create");
  world.intercept = ({ replica, port, method }, proceed) => {
    if (replica === leader && port === "cluster" && method === "read") leader.freeze();
    return proceed();
  };
  world.submit(task("job"));
  await world.settled("job");
  leader.thaw();
  await world.advance("5s");
  expect(world.cluster.seen.total).toBe(1);
});
