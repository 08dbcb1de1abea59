import { describe, expect, test } from "vitest";
import { sleep } from "../../src/actors/ports/clock.js";
import { definePlugin, podPlugin, type Plugin } from "../../src/plugins/index.js";
import { FINALIZER, INSTALLATION_LABEL, RUN_LABEL, RUN_UID_LABEL, type Pod } from "../../src/spec/kubernetes.js";
import { simulate, task, World } from "../support/world.js";

const running = { decide: () => ({ type: "run" }) as const };

/** Runs a pod, and gives its own state as the outputs. */
function plugin(changes: Partial<Plugin<any>> = {}, beforeJudging = (_: Pod) => {}) {
  return definePlugin<any>({
    id: "probe",
    stateVersion: 1,
    build: (context) => ({
      resource: podPlugin.build({ ...context, task: { image: "local/busybox:1" } }).resource,
      state: { count: 1 },
    }),
    judge(resource, state, now) {
      beforeJudging(resource as Pod);
      const judgement = podPlugin.judge(resource, {}, now);
      return judgement.verdict.phase === "succeeded"
        ? { ...judgement, verdict: { phase: "succeeded", outputs: state } }
        : judgement;
    },
    ...changes,
  });
}

async function expectParked(world: World, name: string, reason: string) {
  await world.until(() => world.eventsOf(name).includes("run.parked"));
  expect(await world.get(name)).toMatchObject({
    state: "Parked",
    waiting: { message: expect.stringContaining(reason) },
  });
  expect((await world.answerTo(world.control(name, { type: "abort" }))).data.error.code).toBe("Parked");
  world.finishPods();
  expect((await world.run(task("bystander"))).phase).toBe("Succeeded");
  await world.advance("2m");
  const [{ metadata }] = world.podsOf(name) as [Pod];
  expect([metadata.deletionTimestamp, metadata.finalizers]).toEqual([undefined, [FINALIZER]]);
  expect(world.takeErrors().at(-1)).toContain("parked");
}

describe("a plugin that throws", () => {
  simulate("once has its run rebuilt", async (world) => {
    let throws = 1;
    const flaky = plugin({}, (pod) => {
      if (pod.status?.phase === "Succeeded" && throws-- > 0) throw new Error("a passing fault");
    });
    world.restart({ plugins: [flaky] });
    expect((await world.run(task("job", { plugin: "probe" }))).phase).toBe("Succeeded");
    expect(world.takeErrors()).toEqual([expect.stringContaining("a passing fault")]);
  });

  for (const phase of ["Pending", "Running"]) {
    simulate(`at every ${phase} pod has its run parked until it is mended`, running, async (world) => {
      const broken = plugin({}, (pod) => {
        if (phase === "Pending" || pod.status?.phase === phase) throw new Error("a lasting fault");
      });
      world.restart({ plugins: [broken] });
      world.submit(task("job", { plugin: "probe" }));
      await expectParked(world, "job", "a lasting fault");
      world.restart({ plugins: [plugin()] });
      expect((await world.settled("job")).phase).toBe("Succeeded");
    });
  }
});

describe("a log that cannot be followed parks only its run", () => {
  const damages: [string, (body: string) => string, string][] = [
    ["unreadable", (body) => body.slice(0, -9), "cannot be read"],
    ["of a newer format", (body) => body.replace('"v":1', '"v":2'), "format version 2"],
    [
      "at odds with the machine",
      (body) => body.replace("Started.Running", "Started.Queued"),
      "leads to Started.Running",
    ],
  ];
  for (const [name, damage, reason] of damages) {
    simulate(name, running, async (world) => {
      world.submit(task("job"));
      await world.reach("job", "Started.Running");
      const entry = world.journal.logs.get("run.default.job")!.at(-1)!;
      const { body } = entry;
      entry.body = damage(body);
      world.restart();
      await expectParked(world, "job", reason);
      entry.body = body;
      world.restart();
    });
  }
});

describe("plugin state", () => {
  const second = plugin({ stateVersion: 2, migrations: { 1: ({ count }: any) => ({ counts: [count] }) } });

  simulate(
    "is migrated once, and going back parks only that run",
    { ...running, plugins: [plugin()] },
    async (world) => {
      world.submit(task("job", { plugin: "probe" }));
      await world.reach("job", "Started.Running");
      world.restart({ plugins: [second] });
      await world.until(() => world.records("job").at(-1)!.plugin!.version === 2);
      world.restart({ plugins: [plugin()] });
      await expectParked(world, "job", "has version 2");
      world.restart({ plugins: [second] });
      expect((await world.settled("job")).outputs).toEqual({ counts: [1] });
    },
  );

  simulate(
    "of a plugin that has left the configuration parks its run",
    { ...running, plugins: [plugin()] },
    async (world) => {
      world.submit(task("job", { plugin: "probe" }));
      await world.reach("job", "Started.Running");
      world.restart({ plugins: [] });
      await expectParked(world, "job", "not in the configuration");
      world.restart({ plugins: [plugin()] });
    },
  );

  simulate(
    "a run keeps the defaults that it was accepted with",
    { config: { defaults: { labels: { era: "old" } } } },
    async (world) => {
      const eras: unknown[] = [];
      world.cluster.decide = (pod) => ({ type: eras.push(pod.metadata.labels!.era) > 1 ? "succeed" : "fail" });
      world.submit(task("job", { retries: 1 }));
      await world.reach("job", "NotStarted.BackingOff");
      world.restart({ config: { defaults: { labels: { era: "new" } } } });
      await world.settle();
      await world.run(task("later"));
      expect(eras).toEqual(["old", "old", "new"]);
    },
  );
});

describe("the sweep", () => {
  /** The pod of a run that has settled, as it was created. */
  async function pastPod(world: World) {
    let pod!: Pod;
    world.cluster.once("create", ({ target }, proceed) => ((pod = target), proceed()));
    await world.run(task("job"));
    world.cluster.decide = running.decide;
    return pod;
  }
  const relabelled = (pod: Pod, name: string, labels: object) => ({
    ...pod,
    metadata: { ...pod.metadata, name, labels: { ...pod.metadata.labels, ...labels } },
  });

  function restartBeside(world: World, stray: Pod) {
    world.crash();
    world.cluster.add(stray);
    world.excuse(stray.metadata.name!);
    world.start();
  }

  simulate("removes a settled run's stray that no watch reported", async (world) => {
    const pod = await pastPod(world);
    await world.advance("1s");
    restartBeside(world, pod);
    await world.until(() => world.cluster.pods().length === 0, "1s");
  });

  simulate("removes it as soon where the run was just leaving the roster", async (world) => {
    restartBeside(world, await pastPod(world));
    await world.until(() => world.cluster.pods().length === 0, "1s");
  });

  simulate("reports what the log has never heard of, and touches nothing of another installation", async (world) => {
    const pod = await pastPod(world);
    world.cluster.add(relabelled(pod, "forgotten", { [RUN_LABEL]: "forgotten" }));
    world.cluster.add(relabelled(pod, "namesake", { [RUN_UID_LABEL]: "another" }));
    world.cluster.add(relabelled(pod, "foreign", { [INSTALLATION_LABEL]: "another" }));
    await world.advance("3m");
    expect([world.cluster.calls.delete, world.cluster.calls.release]).toEqual([1, 1]);
    const reported = world.logs.filter(({ message }) => message.includes("does not know"));
    expect(reported.map(({ fields }) => fields.name as string).sort()).toEqual(["forgotten", "namesake"]);
  });

  simulate("takes only our finalizer from somebody's copy of a pod", async (world) => {
    world.cluster.add(relabelled(await pastPod(world), "debug", {}));
    await world.advance("2m");
    const [{ metadata }] = world.cluster.pods() as [Pod];
    expect([metadata.deletionTimestamp, metadata.finalizers]).toEqual([undefined, []]);
  });
});

describe("a crash", () => {
  const config = { pools: { gpus: { size: 1 } }, sweepInterval: "1h" };

  /** False once the work is over before that many calls. */
  async function crashAt(call: number, hasLanded: boolean, spec: object, abort: boolean) {
    const world = new World({ config, dataStore: true });
    world.cluster.decide = (pod) => world.runsFor(10, { type: world.ownerOf(pod).attempt === 0 ? "fail" : "succeed" });
    let calls = 0;
    world.intercept = async ({ replica }, proceed) => {
      if (++calls !== call) return proceed();
      replica.crash();
      return hasLanded ? proceed() : undefined;
    };
    world.submit(task("job", { retries: 1, backoff: { initial: "5ms" }, pool: "gpus", ...spec }));
    const isOver = () => world.witness.runs.size === 1 && world.witness.unsettled.size === 0;
    await world.until(() => calls >= call || isOver());
    if (calls < call) return false;
    await world.advance(50);
    if (abort) world.control("job", { type: "abort" });
    world.start();
    // Far less than a sweep: recovery must not depend on one.
    await world.settle("5s");
    if (!abort) expect((await world.get("job")).phase, `after call ${call}`).toBe("Succeeded");
    await world.check();
    return true;
  }

  test.for([
    ["a task", {}, false],
    ["a task that is then aborted", {}, true],
    ["an array", { array: { size: 2 } }, false],
  ] as const)("before or after any one call loses nothing of %s", async ([, spec, abort]) => {
    let call = 1;
    while ((await crashAt(call, true, spec, abort)) && (await crashAt(call, false, spec, abort))) call++;
    expect(call).toBeGreaterThan(30);
  });

  simulate("before the roster has a run does not leave its pod unwatched", { ...running, config }, async (world) => {
    await world.leader();
    world.intercept = ({ args }, proceed) => (args[0] === "roster" ? new Promise(() => {}) : proceed());
    world.submit(task("job"));
    await world.reach("job", "Started.Running");
    world.crash();
    world.intercept = undefined;
    world.finishPods();
    world.start();
    await world.settle("5s");
  });

  simulate("is followed by a start that reads no settled run's log", async (world) => {
    await world.run(task("past"));
    await world.advance("1s");
    const read: string[] = [];
    world.intercept = ({ port, method, args }, proceed) => (
      port === "journal" && method === "read" && read.push(args[0]),
      proceed()
    );
    world.restart();
    await world.queries.list({ namespace: "default" });
    expect(read.filter((log) => log.startsWith("run."))).toEqual([]);
  });
});

describe("two engines", () => {
  async function leaderAndStandby(world: World) {
    world.submit(task("job", { array: { size: 6, parallelism: 2 } }));
    const leader = await world.leader();
    const standby = world.start();
    await world.advance("20s");
    expect(standby.api).toBeUndefined();
    return { leader, standby };
  }

  simulate("the standby takes over within four seconds of a crash", running, async (world) => {
    const { leader, standby } = await leaderAndStandby(world);
    leader.crash();
    await world.until(() => standby.api, "4s");
    world.finishPods();
  });

  simulate("and at once after a stop", running, async (world) => {
    const { leader, standby } = await leaderAndStandby(world);
    await leader.stop();
    await world.until(() => standby.api, 300);
    world.finishPods();
  });

  simulate("a leader that is cut off stops calling the cluster by its own clock", running, async (world) => {
    world.submit(task("late", { timeout: "30s" }));
    const { leader, standby } = await leaderAndStandby(world);
    leader.cutOff();
    await world.until(() => standby.api);
    const calls: string[] = [];
    world.intercept = ({ replica, port, method }, proceed) => {
      if (replica === leader && port === "cluster" && method !== "watch" && method !== "list") calls.push(method);
      return proceed();
    };
    await world.settled("late");
    expect(calls).toEqual([]);
    leader.reconnect();
    await world.until(() => !leader.api);
    world.finishPods();
  });

  simulate("a deposed leader that is back answers no message", running, async (world) => {
    const { leader, standby } = await leaderAndStandby(world);
    leader.cutOff();
    await world.until(() => standby.api);
    world.submit(task("unseen"));
    await world.advance("1s");
    // It has the inbox for a second before it hears that it has lost the lease.
    world.intercept = async ({ replica, args }, proceed) => {
      if (replica === leader && args[0] === "lease") await sleep(world.clock, 1000);
      return proceed();
    };
    leader.reconnect();
    const answer = await world.answerTo(world.control("unseen", { type: "abort" }));
    expect(answer.type).toBe("dev.sortie.command.applied");
    world.finishPods();
  });

  simulate("a leader that wakes from a freeze is fenced, and stands by", running, async (world) => {
    const { leader, standby } = await leaderAndStandby(world);
    leader.freeze();
    world.finishPods();
    await world.until(() => world.records("job").some(({ event }) => event.type === "claimed"));
    const written: string[] = [];
    world.intercept = async ({ replica, method, args }, proceed) => {
      const result: any = await proceed();
      if (replica === leader && method === "append" && result.kind === "appended") written.push(args[0]);
      return result;
    };
    leader.thaw();
    expect((await world.settled("job")).counts.succeeded).toBe(6);
    expect([written, leader.api, world.cluster.seen.total]).toEqual([[], undefined, 6]);
    standby.crash();
    await world.until(() => leader.api, "5s");
  });

  simulate("a lone engine goes on after an outage of NATS longer than its lease", running, async (world) => {
    world.submit(task("job"));
    await world.reach("job", "Started.Running");
    const leader = await world.leader();
    leader.cutOff();
    world.finishPods();
    world.submit(task("meanwhile"));
    await world.advance("2m");
    leader.reconnect();
    await world.settle("3s");
  });
});

simulate("a command does not wait behind the runs that queue for the log", async (world) => {
  world.cluster.decide = () => ({ type: "run" });
  const names = Array.from({ length: 100 }, (_, each) => `run-${each}`);
  for (const name of names) world.submit(task(name));
  await world.advance("2s");
  world.intercept = async ({ method, args }, proceed) => {
    if (method === "append" && args[0].startsWith("run.") && !args[0].endsWith("run-99"))
      await new Promise<void>((resolve) => world.clock.at(world.now + 20_000, resolve));
    return proceed();
  };
  for (const name of names) world.cluster.tell(world.podsOf(name)[0]!, { type: "succeed" });
  await world.advance("1s");
  const before = world.records("run-99").length;
  world.control("run-99", { type: "pause" });
  await world.advance("1s");
  expect(world.records("run-99")[before]!.event.type).toBe("paused");
  world.intercept = undefined;
});
