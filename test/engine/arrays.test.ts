import { describe, expect } from "vitest";
import { RECOVERS_ANNOTATION } from "../../src/spec/document.js";
import type { Pod } from "../../src/spec/kubernetes.js";
import type { Summary } from "../../src/spec/summary.js";
import { refOf } from "../support/fake-cluster.js";
import { envOf, hasEnded, type Fate } from "../support/fates.js";
import { idOf, simulate, task, type World } from "../support/world.js";

const running = { decide: (): Fate => ({ type: "run" }) };
const indexOf = (pod: Pod) => Number(envOf(pod, "SORTIE_INDEX"));
const echo = (pod: Pod): Fate => ({ type: "succeed", message: `{"item": ${envOf(pod, "ITEM")}}` });
const failing = (...indexes: number[]) => ({
  decide: (pod: Pod): Fate => (indexes.includes(indexOf(pod)) ? { type: "fail" } : echo(pod)),
});
const array = (fields: object, spec = {}, name = "job") =>
  task(name, { env: { ITEM: "${{ item }}" }, array: fields, ...spec });
const runningPods = (world: World) => world.cluster.pods().filter((pod) => !hasEnded(pod)).length;

describe("outputs", () => {
  simulate("are lists in index order, whatever order the shards end in", async (world) => {
    world.cluster.decide = (pod) => world.runsFor(5000 - indexOf(pod) * 1000, echo(pod));
    expect((await world.run(array({ items: [30, 10, 20] }))).outputs).toEqual({ item: [30, 10, 20] });
  });

  simulate("come from batches, the last of them short", failing(), async (world) => {
    expect((await world.run(array({ size: 5, batchSize: 2 }))).outputs).toEqual({ item: [[0, 1], [2, 3], [4]] });
  });

  simulate("come from stored items", failing(), async (world) => {
    const storedItems = [];
    for (const items of [[5, 6], [7]])
      storedItems.push((await world.queries.storeItems({ namespace: "default", items })).part);
    expect((await world.run(array({ storedItems }))).outputs).toEqual({ item: [5, 6, 7] });
  });

  simulate("an empty array succeeds at once, with no pods", async (world) => {
    expect(await world.run(array({ items: [] }))).toMatchObject({ phase: "Succeeded", counts: { total: 0 } });
    expect(world.cluster.calls.create).toBe(0);
  });

  simulate("more than a million shards are refused at once", async (world) => {
    const { data } = await world.answerTo(world.submit(array({ size: 1_000_001 })));
    expect(data.error.code).toBe("InvalidDocument");
    expect((await world.run(array({ size: "${{ 1000 * 1001 }}" }))).failure!.message).toMatch(/1,?000,?000/);
  });
});

describe("failures", () => {
  for (const threshold of [{ minSuccesses: 3 }, { minSuccessRatio: 0.6 }]) {
    simulate(`that ${JSON.stringify(threshold)} tolerates leave a null`, failing(1, 3), async (world) => {
      expect(await world.run(array({ size: 5, ...threshold }))).toMatchObject({
        phase: "Succeeded",
        outputs: { item: [0, null, 2, null, 4] },
        failedIndexes: [1, 3],
      });
    });
  }

  simulate("meeting the threshold does not end the shards that still run", async (world) => {
    world.cluster.decide = (pod) => world.runsFor(indexOf(pod) * 60_000, echo(pod));
    expect((await world.run(array({ size: 2, minSuccesses: 1 }))).outputs).toEqual({ item: [0, 1] });
  });

  simulate("the rest is stopped as soon as the threshold is out of reach", async (world) => {
    world.cluster.decide = (pod) =>
      indexOf(pod) < 2 ? world.runsFor(1000 * (indexOf(pod) + 1), { type: "fail" }) : { type: "run" };
    expect(await world.run(array({ size: 50, parallelism: 4, minSuccesses: 49 }))).toMatchObject({
      failure: { code: "Error", index: 0 },
      counts: { failed: 2, aborted: 48 },
    });
    expect(world.cluster.seen.total).toBe(5);
  });

  simulate("without failFast every shard finishes first", failing(0), async (world) => {
    const summary = await world.run(array({ size: 6, parallelism: 1, failFast: false }));
    expect(summary).toMatchObject({ phase: "Failed", counts: { succeeded: 5, failed: 1 } });
  });

  simulate("each shard has both budgets to itself", async (world) => {
    const fates: Fate[] = [{ type: "fail" }, { type: "preempt" }, { type: "succeed" }];
    world.cluster.decide = (pod) => fates[world.ownerOf(pod).attempt]!;
    expect((await world.run(array({ size: 4 }, { retries: 1, systemRetries: 1 }))).phase).toBe("Succeeded");
    expect((await world.queries.execution({ ...idOf("job"), index: 3 })).attempts).toHaveLength(3);
  });

  simulate("are grouped by cause", async (world) => {
    world.cluster.decide = (pod) => ([2, 3, 4, 7].includes(indexOf(pod)) ? { type: "oom" } : failing(5).decide(pod));
    const { causes } = await world.run(
      array({ size: 9, failFast: false }, { resources: { limits: { memory: "8Gi" } } }),
    );
    expect(causes).toMatchObject([
      {
        code: "OOMKilled",
        count: 4,
        memory: "8Gi",
        indexes: [
          [2, 4],
          [7, 7],
        ],
      },
      { code: "Error", count: 1, exitCode: 1, indexes: [[5, 5]] },
    ]);
  });

  simulate("one with creates in flight leaves no pod behind, however late it arrives", async (world) => {
    world.cluster.decide = (pod) => ({ type: indexOf(pod) === 0 ? "fail" : "run" });
    world.cluster.intercept = async ({ method, target }, proceed) => {
      if (method === "create")
        await new Promise<void>((wake) => world.clock.at(world.now + indexOf(target) * 10, wake));
      return proceed();
    };
    const summary = await world.run(array({ size: 600, parallelism: 600 }));
    expect([summary.counts.aborted, world.cluster.pods()]).toEqual([599, []]);
    expect(world.cluster.seen.total).toBeGreaterThan(20);
  });

  simulate("the deadline is the whole array's", async (world) => {
    world.cluster.decide = () => world.runsFor("10s");
    expect(await world.run(array({ size: 9, parallelism: 1 }, { deadline: "25s" }))).toMatchObject({
      failure: { code: "DeadlineExceeded" },
      counts: { succeeded: 2, aborted: 7 },
    });
  });

  simulate("a thousand of them make a few dozen events", { decide: () => ({ type: "fail" }) }, async (world) => {
    await world.run(array({ size: 1000, failFast: false }));
    const count = (type: string) => world.eventsOf("job").filter((each) => each === type).length;
    expect([count("shard.failed"), count("array.progress"), world.events.length]).toEqual([20, 19, 42]);
  });
});

describe("brakes", () => {
  simulate("parallelism is a hundred unless stated", running, async (world) => {
    world.submit(array({ size: 150 }));
    await world.advance("5s");
    expect((await world.get("job")).counts).toMatchObject({ running: 100, pending: 50 });
    world.finishPods();
  });

  simulate("an abort removes every pod, and only our finalizer", running, async (world) => {
    world.submit(array({ size: 300, parallelism: 200 }));
    await world.advance("5s");
    const ref = refOf(world.podsOf("job", "7")[0]!);
    world.cluster.update(ref, (pod) => ({
      ...pod,
      metadata: { ...pod.metadata, finalizers: ["theirs", ...pod.metadata.finalizers!] },
    }));
    world.control("job", { type: "abort" });
    expect(await world.settled("job")).toMatchObject({ phase: "Aborted", counts: { aborted: 300 } });
    expect(world.cluster.pods().map((pod) => pod.metadata.finalizers)).toEqual([["theirs"]]);
    world.cluster.vanish(ref);
  });

  simulate("a pause lets shards finish, starts no shard or retry, and outlasts a restart", async (world) => {
    world.cluster.decide = (pod) =>
      world.runsFor("10s", { type: world.cluster.seen.total <= 2 && indexOf(pod) === 0 ? "fail" : "succeed" });
    world.submit(array({ size: 6, parallelism: 2 }, { retries: 1 }));
    await world.advance("5s");
    world.control("job", { type: "pause" });
    await world.advance("1m");
    world.restart();
    await world.advance("1m");
    expect(await world.get("job")).toMatchObject({
      paused: true,
      waiting: { reason: "Paused" },
      counts: { succeeded: 1 },
    });
    expect(world.cluster.seen.total).toBe(2);
    world.control("job", { type: "resume" });
    expect((await world.settled("job")).counts.succeeded).toBe(6);
  });

  simulate("scaling up starts more at once, and scaling down stops none", async (world) => {
    world.cluster.decide = () => world.runsFor("10s");
    world.submit(array({ size: 9, parallelism: 2 }));
    const seen = [];
    for (const [parallelism, wait] of [
      [5, "1s"],
      [1, "1s"],
      [1, "10s"],
    ] as const) {
      world.control("job", { type: "scale", parallelism });
      await world.advance(wait);
      seen.push(runningPods(world));
    }
    expect(seen).toEqual([5, 5, 1]);
  });

  simulate("a colleague's task does not wait behind a large array's creates", running, async (world) => {
    world.submit(array({ size: 1000, parallelism: 1000 }));
    await world.until(() => world.cluster.calls.create > 0);
    world.submit(task("single"));
    await world.reach("single", "Started");
    expect(world.cluster.seen.total).toBeLessThan(400);
    for (const name of ["job", "single"]) world.control(name, { type: "abort" });
  });
});

describe("a recovery", () => {
  const recovering = ({ name, uid }: Pick<Summary, "name" | "uid">, fields: object): any => ({
    ...array(fields),
    metadata: { name: `${name}-again`, annotations: { [RECOVERS_ANNOTATION]: `${name}/${uid}` } },
  });

  /** Gives its summary, and the indexes that ran. */
  async function recover(world: World, earlier: Summary, fields: object, ...fails: number[]) {
    const ran: number[] = [];
    world.cluster.decide = (pod) => (ran.push(indexOf(pod)), failing(...fails).decide(pod));
    const document = recovering(earlier, fields);
    const preview = await world.queries.previewRecovery({ ...idOf(earlier.name), document });
    const summary = await world.run(document);
    expect(preview).toMatchObject({ keep: summary.kept, run: ran.length });
    return { summary, ran };
  }

  simulate("runs only what has not succeeded, along a chain", failing(1, 3, 4), async (world) => {
    const fields = { size: 6, failFast: false };
    const first = await world.run(array(fields));
    const second = await recover(world, first, fields, 3);
    const third = await recover(world, second.summary, fields);
    expect([second.ran, third.ran]).toEqual([[1, 3, 4], [3]]);
    expect(third.summary).toMatchObject({ outputs: { item: [0, 1, 2, 3, 4, 5] }, recovers: { name: "job-again" } });
    expect(await world.queries.execution({ ...idOf(third.summary.name), index: 4 })).toMatchObject({
      outputs: { item: 4 },
    });
  });

  simulate("runs tolerated failures again", failing(2), async (world) => {
    const fields = { size: 3, minSuccesses: 1 };
    const { summary, ran } = await recover(world, await world.run(array(fields)), fields);
    expect([ran, summary.outputs, summary.failedIndexes]).toEqual([[2], { item: [0, 1, 2] }, []]);
  });

  simulate("keeps no output of an item that has changed", failing(2), async (world) => {
    const first = await world.run(array({ items: [1, 2, 3], failFast: false }));
    const { summary, ran } = await recover(world, first, { items: [1, 9, 3, 4] });
    expect([ran, summary.outputs]).toEqual([[1, 2, 3], { item: [1, 9, 3, 4] }]);
  });

  simulate("with nothing left to run succeeds", failing(2), async (world) => {
    const first = await world.run(array({ size: 3, failFast: false }));
    expect((await recover(world, first, { size: 2 })).summary.outputs).toEqual({ item: [0, 1] });
  });

  simulate("is rejected for a run that is unknown, live or whole", running, async (world) => {
    const { data: earlier } = await world.answerTo(world.submit(array({ size: 1 })));
    const refusal = async (of: typeof earlier) =>
      (await world.answerTo(world.submit(recovering(of, { size: 1 })))).data.error;
    expect(await refusal({ ...earlier, uid: "another" })).toMatchObject({ code: "NotFound" });
    expect((await refusal(earlier)).message).toContain("has not finished");
    world.finishPods();
    await world.settle();
    expect((await refusal(earlier)).message).toContain("nothing to recover");
  });
});
