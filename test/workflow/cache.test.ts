import { expect } from "vitest";
import { ROUGH, simulate, task, type World } from "../support/world.js";
import { definition, job, obey, step, workflow } from "./support.js";

const cached = (fields: object = {}) => ({ ...job({ OUT: '{"n": 1}' }), cache: { version: "1" }, ...fields });

let runs = 0;
async function lookUp(world: World, spec: object, namespace = "default") {
  const { cache, phase } = await world.run(task(`${namespace}/run-${runs++}`, spec));
  return phase === "Succeeded" ? (cache!.reason ?? "hit") : phase;
}

simulate("an equal task gets the stored outputs with no pod, and says whose they were", async (world) => {
  const pods = obey(world);
  await world.run(task("first", cached()));
  world.restart();
  const summary = await world.run(task("second", cached({ retries: 3, resources: { limits: { memory: "9Gi" } } })));
  expect(summary).toMatchObject({
    phase: "Succeeded",
    outputs: { n: 1 },
    attempts: [],
    cache: { status: "hit", run: "first" },
  });
  expect(pods.started).toHaveLength(1);
});

simulate("a changed task never gets a stale result", async (world) => {
  obey(world);
  const base = { inputs: { x: 1 }, command: ["run"] };
  expect(await lookUp(world, cached(base))).toBe("NoEntry");
  for (const change of [
    { image: "other" },
    { command: ["walk"] },
    { args: ["-v"] },
    { env: { A: "b" } },
    { inputs: { x: 2 } },
    { inputs: { x: "1" } },
    { cache: { version: "2" } },
  ]) {
    expect(await lookUp(world, cached({ ...base, ...change })), JSON.stringify(change)).toBe("NoEntry");
  }
  expect(await lookUp(world, cached(base), "other")).toBe("NoEntry");
  expect(await lookUp(world, cached(base))).toBe("hit");
});

simulate("an ignored input changes nothing, wherever it is used", async (world) => {
  obey(world);
  const spec = (inputs: object, ignoreInputs = ["loud"]) =>
    cached({ inputs, args: ["${{ inputs.loud }}-${{ inputs.x }}"], cache: { ignoreInputs } });
  await lookUp(world, spec({ loud: true, x: 1 }));
  expect(await lookUp(world, spec({ loud: false, x: 1 }))).toBe("hit");
  expect(await lookUp(world, spec({ loud: true, x: 2 }))).toBe("NoEntry");
  expect(await lookUp(world, spec({ loud: true, x: 1 }, ["lod"]))).toBe("Failed");
});

simulate("an old entry, an evicted one and a failure are misses", async (world) => {
  obey(world);
  await lookUp(world, cached());
  await world.advance("2m");
  expect(await lookUp(world, cached({ cache: { version: "1", maxAge: "1m" } }))).toBe("Expired");
  expect(await world.queries.evict({ namespace: "other" })).toEqual({ evicted: 0 });
  const [entry] = await world.queries.cacheEntries({ namespace: "default" });
  expect(await world.queries.evict({ namespace: "default", keys: [entry!.key] })).toEqual({ evicted: 1 });
  expect(await lookUp(world, cached())).toBe("NoEntry");
  await lookUp(world, cached({ env: { FAIL: true } }));
  expect(await world.queries.cacheEntries({ namespace: "default" })).toHaveLength(1);
});

simulate("a hit whose files are gone is a miss", { dataStore: true }, async (world) => {
  obey(world);
  const spec = cached({ files: { out: { model: "model.pt" } } });
  await lookUp(world, spec);
  expect(await lookUp(world, spec)).toBe("hit");
  world.dataStore!.has = async () => false;
  expect(await lookUp(world, spec)).toBe("FilesGone");
});

simulate("a shard is known by its item, or by its index where that is what it uses", async (world) => {
  const pods = obey(world);
  const byItem = (items: number[]) => cached({ env: { OUT: "${{ {'y': item * 2} }}" }, array: { items } });
  await world.run(task("first", byItem([1, 2])));
  expect((await world.run(task("second", byItem([3, 1, 2])))).outputs).toEqual({ y: [6, 2, 4] });
  expect(pods.paths("second")).toEqual(["0"]);
  expect(pods.started.filter(({ env }) => "SORTIE_INDEX" in env)).toEqual([]);
  await world.run(task("unnamed", cached({ array: { size: 3, parallelism: 1 } })));
  await world.run(
    task("named", cached({ args: ["${{ item }}", "$(SORTIE_INDEX)"], array: { items: [1, 1], parallelism: 1 } })),
  );
  expect([pods.paths("unnamed").length, pods.paths("named").length]).toEqual([3, 2]);
});

simulate("a workflow is cached whole, until a definition that it uses changes", async (world) => {
  const pods = obey(world);
  const spec = {
    cache: {},
    inputs: { x: 1 },
    nodes: { a: { ref: "part" } },
    finally: { tidy: step() },
    outputs: "${{ nodes.a.outputs }}",
  };
  world.submit(definition("part", { task: job({ OUT: '{"n": 1}' }) }));
  await world.run(workflow("first", spec));
  expect(await world.run(workflow("second", spec))).toMatchObject({ outputs: { n: 1 }, cache: { status: "hit" } });
  expect(pods.paths("second")).toEqual([]);
  expect((await world.run(workflow("third", { ...spec, inputs: { x: 2 } }))).cache?.status).toBe("miss");
  world.submit(definition("part", { task: job({ OUT: '{"n": 2}' }) }));
  expect((await world.run(workflow("fourth", spec))).outputs).toEqual({ n: 2 });
});

const names = Array.from({ length: 50 }, (_, n) => `equal-${n}`);
const serialized = cached({ cache: { serialize: true } });

simulate(
  "fifty equal serialised tasks start one pod, and another takes over when that one fails",
  { faults: ROUGH },
  async (world) => {
    world.cluster.decide = () => ({ type: "run" });
    for (const name of names) world.submit(task(name, serialized));
    await world.advance("1m");
    world.restart();
    await world.advance("1m");
    expect(world.cluster.seen.total).toBe(1);
    const first = world.ownerOf(world.cluster.pods()[0]!).name;
    expect((await world.get(names.find((name) => name !== first)!)).waiting).toEqual({
      reason: "Cache",
      message: `the run ${first} is computing the same result`,
    });
    world.cluster.decide = () => ({ type: "succeed", message: '{"n": 2}' });
    world.cluster.tell(world.cluster.pods()[0]!, { type: "fail", exitCode: 1 });
    await world.settle();
    expect(world.cluster.seen.total).toBe(2);
    for (const name of names) expect((await world.get(name)).outputs).toEqual(name === first ? {} : { n: 2 });
  },
);

simulate("an abort or a deadline gives up a reservation, held or awaited", async (world) => {
  world.cluster.decide = () => ({ type: "run" });
  world.submit(task("holder", serialized));
  await world.reach("holder", "Started.Running");
  world.submit(task("late", { ...serialized, deadline: "1m" }));
  world.submit(task("dropped", serialized));
  world.submit(task("heir", serialized));
  expect((await world.settled("late")).failure?.code).toBe("DeadlineExceeded");
  for (const name of ["dropped", "holder"]) world.control(name, { type: "abort" });
  await world.reach("heir", "Started.Running");
  world.finishPods();
});
