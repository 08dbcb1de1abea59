import { expect } from "vitest";
import { simulate, task, type World } from "../support/world.js";
import { definition } from "../workflow/support.js";
import { advanceTo, apply, clockTimes, command, outage, schedule, TIMED, watchPods } from "./support.js";

const DELETE = { type: "delete" };
const cron = "* * * * *";

for (const [overlap, times, mostAtOnce, counts] of [
  ["Skip", ["00:01", "00:04"], 1, { succeeded: 1, skipped: 3, running: 1 }],
  ["Queue", ["00:01", "00:02"], 1, { succeeded: 1, pending: 3, running: 1 }],
  ["Replace", ["00:01", "00:02", "00:03", "00:04", "00:05"], 1, { aborted: 4, running: 1 }],
  ["Allow", ["00:01", "00:02", "00:03", "00:04", "00:05"], 3, { succeeded: 2, running: 3 }],
] as const) {
  simulate(`overlap: ${overlap}`, async (world) => {
    const pods = watchPods(world, "150s");
    await apply(world, schedule("slow", { cron, overlap }));
    await advanceTo(world, "2027-01-01T00:05:10Z");
    expect(clockTimes(pods.times)).toEqual(times);
    expect(pods.mostAtOnce).toBe(mostAtOnce);
    expect((await world.get("slow")).counts).toMatchObject(counts);
    await command(world, "slow", { type: "abort" });
  });
}

simulate("the times of a pause get no run", async (world) => {
  const pods = watchPods(world);
  await apply(world, schedule("tick", { cron }));
  await advanceTo(world, "2027-01-01T00:01:30Z");
  await command(world, "tick", { type: "pause" });
  expect(await world.get("tick")).toMatchObject({ state: "Paused", paused: true, schedule: { nextTimes: [] } });
  await apply(world, schedule("tick", { cron, overlap: "Queue" }));
  await advanceTo(world, "2027-01-01T00:04:30Z");
  await command(world, "tick", { type: "resume" });
  await advanceTo(world, "2027-01-01T00:05:30Z");
  expect(clockTimes(pods.times)).toEqual(["00:01", "00:05"]);
  await command(world, "tick", DELETE);
});

simulate("a document's paused takes effect when it changes", async (world) => {
  const stateAfter = async (spec: object) => {
    await apply(world, schedule("tick", { cron, ...spec }));
    await world.advance("1s");
    return world.stateOf("tick");
  };
  expect(await stateAfter({ paused: true })).toBe("Paused");
  await command(world, "tick", { type: "resume" });
  expect(await stateAfter({ paused: true, cron: "@daily" })).toBe("Active");
  expect(await stateAfter({ paused: false })).toBe("Active");
  expect(await stateAfter({ paused: true })).toBe("Paused");
  expect(await stateAfter({})).toBe("Active");
  await command(world, "tick", DELETE);
});

simulate("another document updates it, the same one is a duplicate, and a name keeps its kind", async (world) => {
  const pods = watchPods(world);
  const { uid } = await apply(world, schedule("tick", { cron: "@daily" }));
  await advanceTo(world, "2027-01-01T00:02:30Z");
  const changed = schedule("tick", { cron, task: { ...TIMED, env: { AT: "new ${{ run.scheduledTime }}" } } });
  expect(await apply(world, changed)).toMatchObject({ uid, duplicate: false, updated: true });
  expect(await apply(world, changed)).toMatchObject({ uid, duplicate: true });
  expect((await apply(world, task("tick"))).error.message).toContain("cannot change its kind");
  expect((await apply(world, schedule("tick", { cron, ref: "absent" }))).error.code).toBe("NotFound");
  await advanceTo(world, "2027-01-01T00:03:30Z");
  expect(pods.times).toEqual(["new 2027-01-01T00:03:00Z"]);
  expect(await world.queries.document({ namespace: "default", name: "tick" })).toEqual(changed);
  await command(world, "tick", DELETE);
  expect((await apply(world, changed)).error).toMatchObject({
    code: "NameTaken",
    message: expect.stringContaining("was deleted"),
  });
});

simulate("updates that are delivered again are applied once", { faults: { lostAcks: 0.7 } }, async (world) => {
  const sequences = [1, 2, 2, 3, 1].map((minute) => world.submit(schedule("tick", { cron: `${minute} 5 * * *` })));
  await world.until(() => world.inbox.held.size === 0);
  for (const [at, updated] of [undefined, true, undefined, true, true].entries())
    expect((await world.answerTo(sequences[at]!)).data.updated).toBe(updated);
  expect((await world.get("tick")).schedule).toMatchObject({ version: 4, cron: "1 5 * * *" });
  await command(world, "tick", DELETE);
});

for (const [type, phase] of [
  ["delete", "Succeeded"],
  ["abort", "Aborted"],
] as const) {
  simulate(`after ${type}, a run in progress ends ${phase}`, async (world) => {
    watchPods(world, "1m");
    await apply(world, schedule("tick", { cron }));
    await advanceTo(world, "2027-01-01T00:01:10Z");
    await command(world, "tick", { type });
    expect((await world.settled("tick")).state).toBe("Deleted");
    expect((await world.settled("tick-20270101-000100")).phase).toBe(phase);
  });
}

simulate("delete aborts a task", { decide: () => ({ type: "run" }) }, async (world) => {
  await apply(world, task("plain"));
  await command(world, "plain", DELETE);
  expect(await world.settled("plain")).toMatchObject({ phase: "Aborted", abortReason: "it was deleted" });
});

simulate(
  "a definition is pinned at the start of each run, and one that no longer fits fails that time",
  async (world) => {
    const pods = watchPods(world);
    const define = (tag: string, inputs: object = { at: { type: "string" } }) =>
      apply(world, definition("report", { inputs, task: { ...TIMED, env: { AT: `${tag} \${{ inputs.at }}` } } }));
    await define("first");
    await apply(
      world,
      schedule("tick", { cron, ref: "report", inputs: { at: "${{ run.scheduledTime.substring(11, 16) }}" } }),
    );
    await advanceTo(world, "2027-01-01T00:01:30Z");
    await define("second");
    await advanceTo(world, "2027-01-01T00:02:30Z");
    await define("third", { at: { type: "string" }, more: { type: "int" } });
    await advanceTo(world, "2027-01-01T00:03:30Z");
    expect(pods.times).toEqual(["first 00:01", "second 00:02"]);
    expect((await world.get("tick-20270101-000200")).definition).toEqual({ name: "report", version: 2 });
    const { state, schedule: summary } = await world.get("tick");
    expect([state, summary!.runs[0]]).toMatchObject(["Active", { phase: "Failed", failure: { code: "InputInvalid" } }]);
    expect(world.eventsOf("tick")).toContain("schedule.failed");
    await command(world, "tick", DELETE);
  },
);

simulate("a cached workflow that reads the time runs for each time", async (world) => {
  const pods = watchPods(world);
  await apply(world, schedule("tick", { cron, workflow: { cache: {}, nodes: { only: { task: TIMED } } } }));
  await advanceTo(world, "2027-01-01T00:02:30Z");
  expect(clockTimes(pods.times)).toEqual(["00:01", "00:02"]);
  await command(world, "tick", DELETE);
});

simulate("a long name still names its runs, and a stranger under a run's name is left alone", async (world) => {
  const pods = watchPods(world, "10m");
  const long = "a".repeat(63);
  await apply(world, task("tick-20270101-000100", { env: { AT: "stranger" } }));
  await apply(world, schedule("tick", { cron, overlap: "Replace" }));
  await apply(world, schedule(long, { cron }));
  await advanceTo(world, "2027-01-01T00:02:30Z");
  expect((await world.get(long)).schedule!.runs[0]!.name).toMatch(/^a{38}-[0-9a-f]{8}-20270101-000100$/);
  expect((await world.get("tick")).schedule!.runs[1]!.failure!.code).toBe("NameConflict");
  expect((await world.get("tick-20270101-000100")).phase).toBe("Running");
  expect(pods.times).toHaveLength(3);
  for (const name of ["tick", long]) await command(world, name, { type: "abort" });
});

const backfill = (world: World, from: string, to: string, parallelism?: number) =>
  command(world, "daily", { type: "backfill", from: `${from}T00:00:00Z`, to: `${to}T00:00:00Z`, parallelism });

async function backfilled(world: World) {
  for (;;) {
    const summary = (await world.get("daily")).schedule!.backfill!;
    if (summary.state !== "Running" && summary.running === 0) return summary;
    await world.advance("5s");
  }
}

simulate("a backfill fills its range, both ends too, within its parallelism and across a crash", async (world) => {
  const pods = watchPods(world, "1s");
  await apply(world, schedule("daily", { cron: "@daily", paused: true }));
  await backfill(world, "2026-09-01", "2026-12-19", 7);
  await world.until(() => pods.times.length >= 30);
  world.restart();
  expect(await backfilled(world)).toMatchObject({ state: "Finished", succeeded: 110, failed: 0, existing: 0 });
  expect(new Set(pods.times).size).toBe(110);
  expect([pods.times[0], pods.times.toSorted().at(-1)]).toEqual(["2026-09-01T00:00:00Z", "2026-12-19T00:00:00Z"]);
  expect(pods.mostAtOnce).toBe(7);
  await command(world, "daily", DELETE);
});

simulate("a backfill runs no time that has its run, and none that is still to come", async (world) => {
  const pods = watchPods(world, "1m");
  await apply(world, schedule("daily", { cron: "@daily" }));
  await outage(world, "2027-01-03T00:00:00Z");
  await world.advance("90s");
  await backfill(world, "2026-12-31", "2027-01-09", 4);
  expect(await backfilled(world)).toMatchObject({ succeeded: 2, existing: 2 });
  await backfill(world, "2026-12-31", "2027-01-09");
  expect(await backfilled(world)).toMatchObject({ succeeded: 0, existing: 4 });
  expect(pods.times.map((time) => time.slice(5, 10)).sort()).toEqual(["01-01", "01-02", "01-03", "12-31"]);
  await command(world, "daily", DELETE);
});

simulate("there is one backfill at a time, and it can be widened in parallelism or cancelled", async (world) => {
  const pods = watchPods(world, "1m");
  await apply(world, schedule("daily", { cron: "@daily" }));
  expect((await command(world, "daily", { type: "cancelBackfill" })).error.code).toBe("NotApplicable");
  expect((await backfill(world, "2026-02-01", "2026-01-01")).error.code).toBe("InvalidCommand");
  await backfill(world, "2026-01-01", "2026-12-31");
  expect((await backfill(world, "2025-01-01", "2025-12-31")).error.message).toContain("is being backfilled");
  await backfill(world, "2026-01-01", "2026-12-31", 3);
  await world.advance("10s");
  await command(world, "daily", { type: "cancelBackfill" });
  expect(await backfilled(world)).toMatchObject({ state: "Cancelled", succeeded: 3 });
  expect(pods.times).toHaveLength(3);
  await command(world, "daily", DELETE);
});
