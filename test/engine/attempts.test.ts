import { describe, expect } from "vitest";
import { ClusterError } from "../../src/actors/ports/cluster.js";
import { refOf } from "../support/fake-cluster.js";
import type { Fate } from "../support/fates.js";
import { simulate, task, type World } from "../support/world.js";

const running = { decide: (): Fate => ({ type: "run" }) };
const inTurn = (...fates: Fate[]) => ({ decide: (): Fate => fates.shift() ?? { type: "succeed" } });
const secondsBetween = (from?: string, to?: string) => Math.round((Date.parse(to!) - Date.parse(from!)) / 1000);
const [fail, preempt] = [{ type: "fail" }, { type: "preempt" }] as const;

async function startRunning(world: World, spec = {}) {
  world.submit(task("job", spec));
  await world.reach("job", "Started.Running");
  return world.podsOf("job")[0]!;
}

describe("retries", () => {
  simulate("a task's own failures spend `retries`", { decide: () => fail }, async (world) => {
    const summary = await world.run(task("job", { retries: 2 }));
    expect(summary.failure).toMatchObject({ code: "Error", blame: "user", attempt: 2, pod: summary.attempts![2]!.pod });
    expect(world.cluster.seen.total).toBe(3);
    expect(world.eventsOf("job").filter((type) => type === "attempt.failed")).toHaveLength(2);
  });

  simulate("the system's failures spend three retries of their own", { decide: () => preempt }, async (world) => {
    const summary = await world.run(task("job", { retries: 9 }));
    expect(summary.failure).toMatchObject({ blame: "system", attempt: 3 });
  });

  simulate("neither budget touches the other", inTurn(preempt, fail, preempt), async (world) => {
    const summary = await world.run(task("job", { retries: 1, systemRetries: 2 }));
    expect(summary.phase).toBe("Succeeded");
    expect(summary.attempts!.map((each) => each.failure?.blame)).toEqual(["system", "user", "system", undefined]);
  });

  simulate("a permanent failure is not retried", { decide: () => ({ type: "fail", exitCode: 7 }) }, async (world) => {
    expect((await world.run(task("job", { retries: 5, permanentExitCodes: [7] }))).attempts).toHaveLength(1);
  });

  simulate("the back-off doubles from a second up to a minute", { decide: () => fail }, async (world) => {
    const attempts = (await world.run(task("job", { retries: 8 }))).attempts!;
    const pauses = attempts
      .slice(1)
      .map((each, before) => secondsBetween(attempts[before]!.finishedAt, each.createdAt));
    expect(pauses).toEqual([1, 2, 4, 8, 16, 32, 60, 60]);
  });

  simulate("a restart neither shortens nor lengthens a back-off", inTurn(fail), async (world) => {
    world.submit(task("job", { retries: 1, backoff: { initial: "100s" } }));
    await world.advance("40s");
    world.restart();
    expect((await world.get("job")).waiting).toMatchObject({ reason: "Backoff" });
    const [first, second] = (await world.settled("job")).attempts!;
    expect(secondsBetween(first!.finishedAt, second!.createdAt)).toBe(100);
  });

  simulate("a policy may be an expression", { decide: () => fail }, async (world) => {
    expect((await world.run(task("job", { retries: "${{ 1 + 1 }}" }))).attempts).toHaveLength(3);
    expect(await world.run(task("bad", { retries: "${{ 1 / 0 }}" }))).toMatchObject({ phase: "Failed", attempts: [] });
  });
});

describe("time limits", () => {
  simulate("waiting does not use up `timeout`", { decide: () => ({ type: "unschedulable" }) }, async (world) => {
    world.submit(task("job", { timeout: "10s" }));
    await world.advance("2m");
    expect((await world.get("job")).waiting).toMatchObject({ reason: "Unschedulable" });
    world.cluster.tell(world.podsOf("job")[0]!, { type: "run" });
    const summary = await world.settled("job");
    expect(summary.failure).toMatchObject({ code: "TimedOut", blame: "user" });
    expect(secondsBetween(summary.startedAt, summary.finishedAt)).toBe(10);
  });

  simulate("running does not use up `queueTimeout`", async (world) => {
    world.cluster.decide = () => world.runsFor("1m");
    expect((await world.run(task("job", { queueTimeout: "10s" }))).phase).toBe("Succeeded");
  });

  simulate("`queueTimeout` is for each attempt, and names the wait", async (world) => {
    world.cluster.decide = () => ({ type: "unschedulable" });
    const summary = await world.run(task("job", { queueTimeout: "10s", retries: 1 }));
    expect(summary.failure).toMatchObject({ code: "QueueTimeout", message: expect.stringContaining("Insufficient") });
    expect(secondsBetween(summary.createdAt, summary.finishedAt)).toBe(21);
  });

  simulate("`deadline` covers all attempts, and leaves retries unspent", running, async (world) => {
    const summary = await world.run(task("job", { timeout: "10s", deadline: "25s", retries: 9 }));
    expect(summary.attempts!.map((each) => each.failure!.code)).toEqual(["TimedOut", "TimedOut", "DeadlineExceeded"]);
    expect(secondsBetween(summary.createdAt, summary.finishedAt)).toBe(25);
  });

  simulate("`deadline` ends a back-off", { decide: () => fail }, async (world) => {
    const summary = await world.run(task("job", { deadline: "5s", retries: 1, backoff: { initial: "1h" } }));
    expect(summary.failure).toMatchObject({ code: "DeadlineExceeded" });
  });

  for (const dataStore of [false, true]) {
    for (const spec of [{ timeout: "1m" }, { deadline: "1m" }, { deadline: "1m", array: { size: 3 } }]) {
      const name = `a pod that finished in time during an outage keeps its result: ${JSON.stringify(spec)}`;
      simulate(`${name}, ${dataStore ? "with" : "without"} a store`, { dataStore }, async (world) => {
        world.cluster.decide = () => world.runsFor("30s");
        world.submit(task("job", spec));
        await world.advance("5s");
        world.crash();
        await world.advance("10m");
        world.faults = { droppedHints: 1 };
        world.start();
        expect((await world.settled("job")).phase).toBe("Succeeded");
      });
    }
  }

  simulate("a deadline waits for the API server to say what happened", async (world) => {
    world.cluster.decide = () => world.runsFor("30s");
    await startRunning(world, { timeout: "1m" });
    world.cluster.intercept = () => Promise.reject(new ClusterError(0, "connect ECONNREFUSED"));
    world.cluster.breakWatches();
    await world.advance("5m");
    world.cluster.intercept = undefined;
    expect((await world.settled("job")).phase).toBe("Succeeded");
  });

  simulate(
    "a timeout counts from when the pod started, though nobody saw that",
    inTurn({ type: "ignore" }),
    async (world) => {
      world.submit(task("job", { timeout: "2m" }));
      await world.reach("job", "Started.Queued");
      world.crash();
      world.cluster.tell(world.podsOf("job")[0]!, { type: "run" });
      await world.advance("100s");
      world.start();
      const summary = await world.settled("job");
      expect(secondsBetween(summary.createdAt, summary.finishedAt)).toBeLessThanOrEqual(121);
    },
  );

  simulate(
    "a retry waits for a silent node until the stop deadline",
    inTurn({ type: "run", onStop: "hang" }),
    async (world) => {
      const silent = await startRunning(world, { timeout: "10s", retries: 1 });
      await world.advance("1m");
      expect((await world.get("job")).waiting).toMatchObject({ reason: "Stopping" });
      expect(world.cluster.seen.total).toBe(1);
      const [first, second] = (await world.settled("job")).attempts!;
      expect(secondsBetween(first!.finishedAt, second!.createdAt)).toBe(30 + 60);
      expect(world.podsOf("job").map((pod) => pod.metadata.finalizers)).toEqual([[]]);
      world.cluster.vanish(refOf(silent));
    },
  );

  simulate("an image that cannot be pulled shows at once, and fails after its grace", async (world) => {
    world.cluster.decide = () => ({ type: "wait", reason: "ImagePullBackOff" });
    world.submit(task("job"));
    await world.advance("1s");
    expect((await world.get("job")).waiting).toMatchObject({ reason: "ImagePullBackOff" });
    const summary = await world.settled("job");
    expect([summary.failure!.code, secondsBetween(summary.createdAt, summary.finishedAt)]).toEqual([
      "ImagePullBackOff",
      180,
    ]);
  });
});

describe("hints", () => {
  simulate("a pod is lost only once a live read says so", running, async (world) => {
    const pod = await startRunning(world);
    world.hints.publish(JSON.stringify({ watcher: "other", sequence: 1, hints: [{ resource: pod, gone: true }] }));
    world.cluster.once("list", async (_, proceed) => ({ ...((await proceed()) as object), items: [] }));
    await world.advance("70s");
    expect([world.cluster.calls.read, world.stateOf("job")]).toEqual([2, "Started.Running"]);

    world.cluster.vanish(refOf(pod));
    world.finishPods();
    expect((await world.settled("job")).attempts!.map((each) => each.failure?.code)).toEqual([
      expect.any(String),
      undefined,
    ]);
  });

  simulate("a pod that vanished during an outage is found missing", inTurn({ type: "run" }), async (world) => {
    const pod = await startRunning(world);
    world.crash();
    world.cluster.vanish(refOf(pod));
    world.start();
    await world.until(() => world.stateOf("job") === "Terminal.Succeeded", "5s");
    expect((await world.get("job")).attempts![0]!.failure).toMatchObject({ code: "Lost", blame: "system" });
  });

  simulate("the first outcome stands when a pod's phase flips", running, async (world) => {
    const pod = await startRunning(world, { retries: 1 });
    const held = world.cluster.holdNext("delete");
    world.cluster.tell(pod, { type: "succeed" });
    const proceed = await world.drive(held);
    world.cluster.update(refOf(pod), (each) => ({ ...each, status: { phase: "Failed", reason: "Evicted" } }));
    await world.advance("5s");
    proceed();
    expect(await world.settled("job")).toMatchObject({ phase: "Succeeded", counts: { succeeded: 1, failed: 0 } });
    expect(world.cluster.seen.total).toBe(1);
  });

  simulate("late and repeated hints are not logged, and start nothing", running, async (world) => {
    const batches: any[] = [];
    world.hints.subscribe((batch) => batches.push(batch), new AbortController().signal);
    await startRunning(world);
    const repeatAll = async () => {
      const before = world.records("job").length;
      for (const batch of batches.toReversed()) world.hints.publish(JSON.stringify(batch));
      await world.advance("5s");
      expect(world.records("job")).toHaveLength(before);
    };
    await repeatAll();
    world.finishPods();
    await world.settled("job");
    world.restart();
    await world.leader();
    await repeatAll();
    expect(world.cluster.calls.create).toBe(1);
  });

  simulate("completions and deletions are recovered after a watch has expired", running, async (world) => {
    world.submit(task("job", { array: { size: 2 } }));
    await world.advance("5s");
    world.cluster.muteWatches();
    world.cluster.vanish(refOf(world.podsOf("job", "1")[0]!));
    world.finishPods();
    world.cluster.expireWatches();
    await world.settle("10s");
    expect([(await world.get("job")).phase, world.cluster.seen.total]).toEqual(["Succeeded", 3]);
  });

  simulate("a silent watch is given up", { ...running, config: { sweepInterval: "1h" } }, async (world) => {
    await startRunning(world);
    world.cluster.muteWatches();
    world.finishPods();
    await world.settle("50s");
  });

  simulate(
    "a lost hint is noticed without the sweep",
    { ...running, config: { sweepInterval: "1h" } },
    async (world) => {
      await startRunning(world);
      world.faults = { droppedHints: 1 };
      world.finishPods();
      await world.advance(100);
      expect(world.stateOf("job")).toBe("Started.Running");
      world.faults = {};
      await world.settle("5s");
    },
  );

  simulate("a result does not wait for a sidecar, which is stopped", async (world) => {
    world.cluster.decide = () => ({ type: "succeed", sidecarsRun: true });
    const containers = ["main", "proxy"].map((name) => ({ name, image: "local/busybox:1" }));
    expect((await world.run(task("job", { pod: { containers }, primaryContainer: "main" }))).phase).toBe("Succeeded");
  });
});
