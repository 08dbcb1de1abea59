import { createHash } from "node:crypto";
import { describe, expect } from "vitest";
import { idOf, ROUGH, simulate, task, type World } from "../support/world.js";
import { definition, job, obey, recover, step, workflow } from "../workflow/support.js";

const brief = { config: { retention: "10m" }, dataStore: true };
/** The period, and the two passes by which a removal may follow it. */
const PAST = "13m";
const LARGE = JSON.stringify({ text: "x".repeat(40_000) });
const WITH_FILE = { files: { out: { model: "model.pt" } } };
const never = { gate: { approve: "Go on?" } };

const exists = (world: World, run: string) =>
  world.get(run).then(
    () => true,
    (error) => (error.code === "NotFound" ? false : Promise.reject(error)),
  );
const remove = async (world: World, run: string) =>
  world.queries.remove({ ...idOf(run), uid: (await world.get(run)).uid });
const isStored = (world: World, reference: unknown) => world.dataStore!.has((reference as string).slice(9));
const eventsLeft = (world: World) => [...new Set([...world.bulletin.stream.values()].map(({ name }) => name))];
const data = (world: World) => [...world.natsStore.values.keys(), ...(world.dataStore?.values.keys() ?? [])];

async function end(world: World, run: string) {
  world.control(run, { type: "abort" });
  await world.settled(run);
}

/** With no engine up, days pass quickly. */
async function daysLater(world: World, days: number) {
  world.crash();
  await world.advance(`${days}d`);
  world.start();
  await world.advance("3m");
}

async function upload(world: World, content: string) {
  const sha256 = createHash("sha256").update(content).digest("hex");
  const piece = { id: "1", path: `${sha256.slice(0, 32)}/file`, sha256, offset: 0, base64: btoa(content), last: true };
  return (await world.queries.upload({ namespace: "default", ...piece })).reference;
}

describe.each([true, false])("with a data store: %s", (dataStore) => {
  simulate("a run is kept for 30 days, and a week after that nothing is left of it", { dataStore }, async (world) => {
    world.cluster.decide = () => ({ type: "fail", logs: "it broke" });
    await world.run(task("old"));
    await world.answerTo(world.submit("not a document"));
    await world.answerTo(world.control("nobody", { type: "abort" }));

    await daysLater(world, 29.9);
    expect([await exists(world, "old"), data(world).length]).toEqual([true, 1]);
    expect(eventsLeft(world)).toEqual(["old", "_", "nobody"]);

    await daysLater(world, 0.1);
    expect([await exists(world, "old"), data(world), eventsLeft(world)]).toEqual([false, [], []]);
    expect(world.journal.logs.get("run.default.old")).toHaveLength(1);

    await daysLater(world, 7);
    expect([world.journal.logs.get("run.default.old"), [...world.catalog.texts]]).toEqual([[], []]);
  });
});

simulate("a live run keeps its log and its events however old they are", brief, async (world) => {
  world.submit(workflow("slow", { nodes: { never } }));
  await world.advance("30m");
  expect(await remove(world, "slow")).toEqual({ removed: false });
  expect(world.bulletin.stream.size).toBe(world.events.length);
  world.restart();
  await end(world, "slow");
});

simulate("more runs than one pass takes all go, also behind those that are spared", brief, async (world) => {
  obey(world);
  await world.run(task("spared", job({ FAIL: "true" })));
  world.submit(await recover(world, "spared", "again", (spec) => ({ ...spec, env: { TAKES: "20m" } })));
  for (let n = 0; n < 230; n++) world.submit(task(`run-${n}`));
  await world.advance(PAST);
  expect((await world.queries.list({ namespace: "_" })).runs.map(({ name }) => name)).toEqual(["again", "spared"]);
});

simulate("a run that is due for removal cannot be recovered, though it is still there", brief, async (world) => {
  obey(world);
  await world.run(task("old", { env: { FAIL: "true" } }));
  const recovery = await recover(world, "old", "again", (spec) => spec);
  await world.advance("10m5s");
  expect(await exists(world, "old")).toBe(true);
  expect((await world.answerTo(world.submit(recovery))).data.error.message).toContain(
    "older than the retention period",
  );
});

describe("a removed run", () => {
  simulate("frees its name for a run with a new uid, a log of its own and events of its own", brief, async (world) => {
    const first = await world.run(task("same"));
    await remove(world, "same");
    expect([await exists(world, "same"), eventsLeft(world)]).toEqual([false, []]);

    world.cluster.decide = () => world.runsFor("1m");
    const { data: answer } = await world.answerTo(world.submit(task("same")));
    expect(answer.duplicate).toBe(false);
    expect(answer.uid).not.toBe(first.uid);
    world.restart();
    expect(await world.settled("same")).toMatchObject({ phase: "Succeeded", uid: answer.uid });
    await expect(world.queries.remove(first)).rejects.toThrow("another uid");
  });

  simulate("is not run again by a second delivery of its submission or a command", brief, async (world) => {
    const pods = obey(world);
    const sequences = [world.submit(task("once", job({ TAKES: "1s" }))), world.control("once", { type: "pause" })];
    sequences.push(world.control("once", { type: "resume" }));
    const messages = sequences.map((sequence) => world.inbox.held.get(sequence)!);
    await world.settled("once");
    await remove(world, "once");

    for (const message of messages) world.inbox.held.set(message.sequence, message);
    world.inbox.redeliver();
    await world.settle();
    expect([await exists(world, "once"), pods.started.length]).toEqual([false, 1]);
  });

  simulate("is not brought back by a leader that froze while accepting it", brief, async (world) => {
    const pods = obey(world);
    const frozen = await world.leader();
    let land: (() => void) | undefined;
    world.intercept = async ({ replica, method, args }, proceed) => {
      if (replica === frozen && method === "append" && args[0] === "run.default.once" && !land) {
        frozen.freeze();
        await new Promise<void>((resolve) => (land = resolve));
      }
      return proceed();
    };
    world.submit(task("once"));
    await world.until(() => land);
    world.start();
    await world.settled("once");
    await remove(world, "once");

    land!();
    frozen.thaw();
    await world.advance("2m");
    expect([world.journal.logs.get("run.default.once")!.length, pods.started.length]).toEqual([1, 1]);
  });

  simulate("has its stray pod deleted, also once its name is another run's", brief, async (world) => {
    let pod: any;
    world.intercept = ({ method, args }, proceed) => {
      if (method === "create") pod ??= structuredClone(args[0]);
      return proceed();
    };
    await world.run(task("same"));
    await remove(world, "same");
    world.submit(workflow("same", { nodes: { never } }));
    world.cluster.decide = () => ({ type: "run" });
    await world.drive(world.cluster.create(pod));
    await world.until(() => world.cluster.pods().length === 0, "3m");
    await end(world, "same");
    for (const key of world.cluster.seen.repeated()) world.excused.add(key);
  });

  for (let calls = 1; calls <= 16; calls++) {
    simulate(`is finished off after a crash at call ${calls} of its removal`, brief, async (world) => {
      await world.run(task("doomed", WITH_FILE));
      const query = await world.get("doomed");
      const leader = await world.leader();
      let left = calls;
      world.intercept = ({ replica, args }, proceed) => {
        if (replica === leader && args[0] !== "lease" && --left === 0) leader.crash();
        return proceed();
      };
      leader.api!.queries.remove(query).catch(() => undefined);
      await world.until(() => left === 0, "10s");
      world.restart();
      await world.advance(PAST);
      expect([await exists(world, "doomed"), data(world), eventsLeft(world)]).toEqual([false, [], []]);
      expect((await world.run(task("doomed"))).uid).not.toBe(query.uid);
    });
  }
});

describe("data stays", () => {
  simulate(
    "while a live run's document names it, also across a restart, and then as long as that run",
    brief,
    async (world) => {
      const { model } = (await world.run(task("maker", WITH_FILE))).outputs;
      world.submit(workflow("user", { inputs: { model }, nodes: { never } }));
      await world.reach("user", "Started");
      world.restart();
      await world.advance("30m");
      expect([await exists(world, "maker"), await isStored(world, model)]).toEqual([false, true]);

      await end(world, "user");
      await world.advance("9m");
      expect(await isStored(world, model)).toBe(true);
      await world.advance("4m");
      expect(data(world)).toEqual([]);
    },
  );

  simulate("while a live run's large outputs name it", brief, async (world) => {
    const { model } = (await world.run(task("maker", WITH_FILE))).outputs;
    world.cluster.decide = () => ({ type: "succeed", message: JSON.stringify({ ...JSON.parse(LARGE), model }) });
    world.submit(workflow("user", { nodes: { find: step(), never } }));
    await world.advance(PAST);
    expect([await exists(world, "maker"), await isStored(world, model)]).toEqual([false, true]);
    await end(world, "user");
  });

  simulate("not for another namespace's run, nor is anything removed that is not Sortie's", brief, async (world) => {
    const { model } = (await world.run(task("maker", WITH_FILE))).outputs;
    const foreign = ["default/datasets/a", "default/elsewhere-00000000-0000-0000-0000-000000000000/a"];
    for (const key of foreign) await world.dataStore!.write(key, Buffer.from("x"));
    await world.run(task("reader", { inputs: { files: foreign.map((key) => `sortie://${key}`) } }));
    world.submit(workflow("other/user", { inputs: { model }, nodes: { never } }));
    await world.advance("30m");
    expect(data(world)).toEqual(foreign);
    await end(world, "other/user");
  });

  simulate("for a recovery that took it over, after the earlier run is deleted", brief, async (world) => {
    obey(world);
    const nodes = { make: step({}, {}, WITH_FILE), use: step({ FAIL: "true", TAKES: "1m" }, { after: ["make"] }) };
    await world.run(workflow("first", { nodes, outputs: { model: "${{ nodes.make.outputs.model }}" } }));
    const fixed = (spec: any) => ((spec.nodes.use.task.image = "fixed"), spec);
    await world.answerTo(world.submit(await recover(world, "first", "second", fixed)));
    await expect(remove(world, "first")).rejects.toThrow("a live run is recovering it");

    const { model } = (await world.settled("second")).outputs;
    await remove(world, "first");
    await world.advance("9m");
    expect(await isStored(world, model)).toBe(true);
    await world.advance("4m");
    expect(data(world)).toEqual([]);
  });

  simulate("for a parent whose child run stored its outputs", brief, async (world) => {
    world.cluster.decide = () => ({ type: "succeed", message: LARGE });
    world.submit(definition("large", { task: job() }));
    const nodes = { child: { ref: "large", childRun: true }, nap: { after: ["child"], gate: { sleep: "20m" } } };
    world.submit(workflow("parent", { nodes }));
    await world.advance("19m");
    const child = (await world.get("parent")).nodes![0]!.childRun!;
    await expect(remove(world, child)).rejects.toThrow("a part of parent, which is live");

    await world.settled("parent");
    await remove(world, child);
    expect(await world.download("outputs", { ...idOf("parent"), node: "child" })).toBe(LARGE);
  });

  simulate("for a cache entry, which lasts for the period however often it is hit", brief, async (world) => {
    world.cluster.decide = () => ({ type: "succeed", message: LARGE });
    const cached = { ...WITH_FILE, cache: { version: "1" } };
    await world.run(task("first", cached));
    await remove(world, "first");
    await world.advance("9m");
    expect((await world.run(task("hit", cached))).cache!.status).toBe("hit");

    await world.advance("5m");
    expect(await world.queries.cacheEntries({ namespace: "default" })).toEqual([]);
    expect(await isStored(world, JSON.parse(await world.download("outputs", idOf("hit"))).model)).toBe(true);
    await world.advance("8m");
    expect(data(world)).toEqual([]);
  });

  simulate(
    "for uploads and items: from their last upload or use, and while a definition names them",
    brief,
    async (world) => {
      const [unused, again, defined, listed] = [
        await upload(world, "unused"),
        await upload(world, "again"),
        await upload(world, "defined"),
        await upload(world, "listed"),
      ];
      const { part } = await world.queries.storeItems({ namespace: "default", items: [listed!] });
      world.cluster.decide = () => world.runsFor("15m");
      world.submit(task("array", { array: { storedItems: [part] } }));
      world.submit(definition("reader", { task: job({}, { files: { in: { file: defined } } }) }));
      await world.advance("9m");
      await upload(world, "again");
      await world.advance("5m");
      const stored = () => Promise.all([unused, again, defined, listed].map((each) => isStored(world, each)));
      expect(await stored()).toEqual([false, true, true, true]);

      await world.advance("15m");
      expect(await stored()).toEqual([false, false, true, false]);
      expect(data(world)).toHaveLength(1);
    },
  );

  simulate("where the store refuses to remove it, without holding up the rest", brief, async (world) => {
    await world.run(task("stuck", WITH_FILE));
    await world.run(task("free", WITH_FILE));
    world.intercept = ({ port, method, args }, proceed) =>
      port === "dataStore" && method === "remove" && args[0][0].includes("stuck")
        ? Promise.reject(new Error("EPERM"))
        : proceed();
    await world.advance(PAST);
    expect(data(world)).toEqual([expect.stringContaining("stuck")]);
    world.intercept = undefined;
    await world.advance(PAST);
    expect(data(world)).toEqual([]);
  });
});

for (const seed of [1, 2, 3]) {
  simulate(`everything goes in the end through faults and crashes, seed ${seed}`, { ...brief, seed }, async (world) => {
    for (let n = 0; n < 10; n++) await world.run(task(`run-${n}`, { ...WITH_FILE, cache: { version: `${n % 4}` } }));
    await world.advance("10m");
    world.faults = ROUGH;
    for (let crashes = 0; crashes < 8; crashes++) {
      await world.advance(world.random.between(60_000, 61_500));
      world.restart();
    }
    world.faults = {};
    await world.advance("25m");
    expect([(await world.queries.list({ namespace: "_" })).runs, data(world), eventsLeft(world)]).toEqual([[], [], []]);
  });
}

simulate("a full store refuses new runs and definitions, and still knows and steers its own", async (world) => {
  const capacity = { isFull: false };
  world.restart({ capacity });
  const accepted = workflow("accepted", { nodes: { never } });
  await world.answerTo(world.submit(accepted));
  capacity.isFull = true;

  const answer = async (document: object) => (await world.answerTo(world.submit(document))).data;
  expect((await answer(task("new"))).error.code).toBe("StoreFull");
  expect((await answer(definition("new", { task: job() }))).error.code).toBe("StoreFull");
  expect((await answer(accepted)).duplicate).toBe(true);
  await end(world, "accepted");
});

simulate("the files of failed and aborted attempts go with their pods", { dataStore: true }, async (world) => {
  const discarded: string[] = [];
  world.intercept = ({ method, args }, proceed) => (
    method === "discard" && discarded.push((args[0] as any).attempt.replace(/-[-0-9a-f]{36}/, "")),
    proceed()
  );
  world.cluster.decide = (pod) => ({ type: pod.metadata.name!.endsWith("-0") ? "fail" : "succeed" });
  await world.run(task("retried", { retries: 1 }));
  world.cluster.decide = () => ({ type: "run" });
  world.submit(task("stopped"));
  await world.advance("5s");
  await end(world, "stopped");
  expect(discarded).toEqual(["default/retried/_/0", "default/stopped/_/0"]);
});

simulate("files that cannot be dropped do not keep a run from settling", { dataStore: true }, async (world) => {
  world.dataStore!.discard = () => Promise.reject(new Error("EBUSY"));
  world.cluster.decide = () => ({ type: "fail" });
  world.submit(task("job"));
  expect(await world.settled("job")).toMatchObject({ phase: "Failed", settled: true });
});

simulate("time travel gets only the commits of the run that has a name now", async (world) => {
  await world.run(task("job"));
  await remove(world, "job");
  const { uid } = await world.run(task("job"));
  const lines = (await world.download("commits", { ...idOf("job"), after: 0 })).trim().split("\n");
  expect(JSON.parse(lines[0]!.replace(/^\d+ /, "")).records[0].event).toMatchObject({ type: "accepted", uid });
});
