import { expect } from "vitest";
import { History } from "../../src/actors/replay/history.js";
import { Replay } from "../../src/actors/replay/index.js";
import { sceneAt } from "../../src/actors/replay/past.js";
import { travelOf } from "../../src/actors/replay/travel.js";
import { sceneOf } from "../../src/actors/scene/index.js";
import { sceneSchema, travelSchema } from "../../src/spec/scene.js";
import { idOf, simulate, task, type World } from "../support/world.js";
import { job, obey, step, workflow } from "../workflow/support.js";

function historyOf(world: World, run: string) {
  const history = new History();
  for (const record of world.records(run)) history.add(record);
  return history;
}

const shards = { array: { size: 6, parallelism: 3, minSuccesses: 4 }, retries: 1 };
const everything = workflow("w", {
  parallelism: 3,
  nodes: {
    first: step({ TAKES: "1m" }),
    never: step({}, { when: false }),
    wide: {
      after: ["first"],
      task: job({ FAIL: "${{ index == 1 }}", TAKES: "${{ index == 4 ? '9m' : '1m' }}" }, shards),
    },
    inner: {
      after: ["first"],
      workflow: { nodes: { a: step({ TAKES: "2m" }), nap: { after: ["a"], gate: { sleep: "1m" } } } },
    },
    mapped: { array: { size: 2 }, workflow: { nodes: { only: step({ TAKES: "1m" }) } } },
    last: step({ FAIL: "true" }, { after: ["wide", "inner"] }),
  },
  finally: { tidy: step() },
});

simulate("every moment of every execution is what a replay that stops there shows", async (world) => {
  obey(world);
  await world.run(everything);
  const records = world.records("w");
  const history = historyOf(world, "w");
  const paths = [...new Set(records.map((record) => record.path)), "never", "wide/9", "absent/x"];
  expect(paths).toEqual(expect.arrayContaining(["", "wide/1", "inner/nap", "mapped/1/only", "tidy"]));

  for (const record of records) {
    const replay = new Replay();
    for (const each of records.slice(0, record.n + 1)) replay.apply(each);
    for (const path of new Set(["", "wide", record.path, paths[record.n % paths.length]!])) {
      const scene = sceneAt(history, path, record.n, record.at);
      expect(scene, `${path} at ${record.n}`).toEqual(sceneOf(replay.run, path, record.at));
      sceneSchema.parse(scene);
    }
    travelSchema.parse(travelOf(history, record.path, record.n));
  }
  expect(history.faults).toEqual([]);
});

simulate("a shard is the same whether it kept its frames or is replayed from the archive", async (world) => {
  obey(world);
  const array = { size: 800, parallelism: 600, failFast: false };
  await world.run(task("t", { env: { FAIL: "${{ index % 7 == 0 }}", TAKES: "1m" }, array }));
  const [records, history, replay] = [world.records("t"), new History(), new Replay()];
  const whole = historyOf(world, "t");
  expect(["1", "550"].map((path) => whole.trackAt(path)!.life !== undefined)).toEqual([false, true]);
  expect(whole.run.find("1")).toBeUndefined();

  for (const record of records) {
    const { from, to, effects } = replay.step(record);
    history.add(record);
    if (record.n % 397 !== 0 && record.path !== "7") continue;
    // One is still being read, and the other has the end.
    for (const each of [history, whole]) {
      for (const path of ["", "7", record.path])
        expect(sceneAt(each, path, record.n, record.at)).toEqual(sceneOf(replay.run, path, record.at));
      const { moment } = travelOf(each, "", record.n);
      expect(moment).toMatchObject({ from, to, event: record.event, effects: effects.map(({ type }) => type) });
    }
  }
});

simulate(
  "an array's grid has its failures and stragglers, and a graph has the nodes of what is not reached",
  async (world) => {
    obey(world);
    await world.run(everything);
    const history = historyOf(world, "w");
    const { grid } = sceneAt(history, "wide", world.records("w").length - 1, world.now);
    expect(grid).toMatchObject({ cells: "0f0030", stragglers: [{ key: "4", running: false }] });
    const inner = sceneAt(history, "", 0, world.now).execution!.nodes!.find((node) => node.name === "inner")!;
    expect(inner.nodes).toMatchObject([{ name: "a" }, { name: "nap", kind: "gate", after: ["a"], phase: "Pending" }]);
    // The scrubber of the whole stops at a shard only where it failed.
    const { stops, marks } = travelOf(history, "");
    const inShards = stops.map((n) => world.records("w")[n]!).filter(({ path }) => path.startsWith("wide/"));
    expect(inShards.map(({ path, event }) => `${path} ${event.type}`)).toEqual(["wide/1 failed", "wide/1 failed"]);
    expect(marks.map((mark) => mark.path)).toEqual(["wide/1", "wide/1", "last"]);
  },
);

simulate("a moment has its changes, its effects, and the way through the states that it only passed", async (world) => {
  obey(world);
  await world.run(task("t", { env: { FAIL: "${{ attempt == 0 }}", TAKES: "1m" }, retries: 1 }));
  const history = historyOf(world, "t");
  const { n } = travelOf(history, "").marks[0]!;
  const { moment, latest, taken, visited } = travelOf(history, "", n);
  expect(moment).toMatchObject({
    from: "Started.Running",
    to: "NotStarted.BackingOff",
    effects: ["remove"],
    deadline: { name: "backoff" },
  });
  expect(moment!.changes).toContainEqual({ field: "attempts[0].active", before: true, after: false });
  expect(moment!.changes).toContainEqual({ field: "attempts[0].failure.code", after: "Error" });
  expect(latest).toEqual([
    { from: "Started.Running", to: "Started.Stopping", event: "failed" },
    { from: "Started.Stopping", to: "NotStarted.BackingOff", event: "" },
  ]);
  expect(taken[0]).toEqual({ from: "NotStarted.Preparing", to: "NotStarted.WaitingForToken", event: "" });
  expect(visited).toContain("Started.Stopping");
  expect(visited).not.toContain("Terminal.Succeeded");

  const [failed, retried] = sceneAt(history, "", world.records("t").length - 1, world.now).timeline;
  expect(failed!.spans.map((span) => [span.kind, span.failed])).toEqual([
    ["waiting", undefined],
    ["starting", undefined],
    ["running", true],
  ]);
  expect(retried!.spans[0]!.from).toBe(failed!.spans.at(-1)!.to);
});

simulate(
  "the pod is read while it is there and built again after, and inputs are evaluated",
  { dataStore: true },
  async (world) => {
    obey(world);
    world.submit(
      task("t", {
        inputs: { twice: "${{ item * 2 }}" },
        env: { TAKES: "1m", TRY: "${{ attempt }}" },
        array: { items: [5, 7] },
      }),
    );
    await world.reach("t", "Started.Running", "1");
    const shard = { ...idOf("t"), path: "1" };
    const live: any = await world.queries.submitted({ ...shard, attempt: 0 });
    expect(live.source).toBe("live");
    expect(live.resource).not.toHaveProperty("status");
    expect((await world.queries.scene({ ...shard, path: "" }))!.grid!.cells).toBe("rr");

    await world.settled("t");
    const { metadata, spec } = live.resource;
    expect(await world.queries.submitted({ ...shard, attempt: 0 })).toMatchObject({
      source: "rebuilt",
      resource: { metadata: { name: metadata.name }, spec: { containers: spec.containers } },
    });
    expect(await world.queries.given(shard)).toMatchObject({ item: 7, inputs: { twice: 14 } });
    expect(await world.queries.scene(shard)).toBeNull();
    await expect(world.queries.submitted({ ...shard, attempt: 1 })).rejects.toThrow("it has no attempt 1");
  },
);

simulate("a list filters by kind and by text", async (world) => {
  obey(world);
  await world.run(task("alpha", {}, { labels: { team: "Vision" } }));
  await world.run(workflow("beta", { nodes: { a: step({ FAIL: "true" }) } }));
  const names = async (filter: object) =>
    (await world.queries.list({ namespace: "_", ...filter })).runs.map((run) => run.name);
  expect(await names({ kinds: ["Workflow"] })).toEqual(["beta"]);
  expect(await names({ text: "LPH" })).toEqual(["alpha"]);
  expect(await names({ text: "vision" })).toEqual(["alpha"]);
  expect(await names({ text: "error", kinds: ["Task"] })).toEqual([]);
});
