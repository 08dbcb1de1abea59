import { expect } from "vitest";
import { ROUGH, simulate } from "../support/world.js";
import { advanceTo, apply, clockTimes, command, outage, schedule, watchPods } from "./support.js";

const DELETE = { type: "delete" };
const timeZone = "America/New_York";

simulate("a schedule starts a run of its own at each time, named for the instant", async (world) => {
  const pods = watchPods(world);
  const accepted = await apply(world, schedule("tick", { cron: "*/2 * * * *" }, { labels: { team: "a" } }));
  expect(accepted).toMatchObject({ duplicate: false });
  await advanceTo(world, "2027-01-01T00:05:00Z");

  expect(pods.times).toEqual(["2027-01-01T00:02:00Z", "2027-01-01T00:04:00Z"]);
  expect(await world.get("tick-20270101-000400")).toMatchObject({
    kind: "Task",
    phase: "Succeeded",
    labels: { team: "a" },
    scheduledTime: "2027-01-01T00:04:00Z",
    parent: { name: "tick", uid: accepted.uid },
  });
  const summary = await world.get("tick");
  expect(summary).toMatchObject({
    kind: "Schedule",
    phase: "Running",
    state: "Active",
    counts: { total: 2, succeeded: 2 },
  });
  expect(clockTimes(summary.schedule!.nextTimes)).toEqual(["00:06", "00:08", "00:10", "00:12", "00:14"]);
  expect(summary.schedule!.runs.map(({ name, phase }) => `${name} ${phase}`)).toEqual([
    "tick-20270101-000400 Succeeded",
    "tick-20270101-000200 Succeeded",
  ]);
  await command(world, "tick", DELETE);
  expect(await world.settled("tick")).toMatchObject({
    phase: "Aborted",
    state: "Deleted",
    abortReason: "it was deleted",
  });
});

/** An engine is up only around each change, and catches up on the rest. */
const CHANGES: [string, string, string, [string, string], string, string[]][] = [
  [
    "a time that the clocks skip runs when they jump",
    "30 2 * * *",
    "2027-03-13T00:00:00Z",
    ["2027-03-14T06:58:00Z", "2027-03-14T07:35:00Z"],
    "2027-03-15T12:00:00Z",
    ["2027-03-13T02:30:00-05:00", "2027-03-14T03:00:00-04:00", "2027-03-15T02:30:00-04:00"],
  ],
  [
    "a time that comes twice runs the first time",
    "0 1 * * *",
    "2027-11-06T00:00:00Z",
    ["2027-11-07T04:58:00Z", "2027-11-07T06:02:00Z"],
    "2027-11-08T12:00:00Z",
    ["2027-11-06T01:00:00-04:00", "2027-11-07T01:00:00-04:00", "2027-11-08T01:00:00-05:00"],
  ],
  [
    "an hourly schedule keeps its pace in spring",
    "0 * * * *",
    "2027-03-14T05:30:00Z",
    ["2027-03-14T06:58:00Z", "2027-03-14T07:02:00Z"],
    "2027-03-14T08:30:00Z",
    ["2027-03-14T01:00:00-05:00", "2027-03-14T03:00:00-04:00", "2027-03-14T04:00:00-04:00"],
  ],
  [
    "an hourly schedule keeps its pace in autumn",
    "0 * * * *",
    "2027-11-07T04:30:00Z",
    ["2027-11-07T05:58:00Z", "2027-11-07T06:02:00Z"],
    "2027-11-07T07:30:00Z",
    ["2027-11-07T01:00:00-04:00", "2027-11-07T01:00:00-05:00", "2027-11-07T02:00:00-05:00"],
  ],
];

for (const [name, cron, from, [up, down], to, times] of CHANGES) {
  simulate(`daylight saving: ${name}`, async (world) => {
    const pods = watchPods(world);
    await outage(world, from);
    await apply(world, schedule("dst", { cron, timeZone }));
    await outage(world, up);
    await advanceTo(world, down);
    expect(pods.times).toEqual(times.slice(0, 2));
    await outage(world, to);
    await world.advance("1m");
    expect(pods.times).toEqual(times);
    await command(world, "dst", DELETE);
  });
}

simulate("a restart at any moment around the instant neither skips nor doubles its run", async (world) => {
  const pods = watchPods(world);
  await apply(world, schedule("tick", { cron: "*/15 * * * * *" }));
  const start = Date.parse("2027-01-01T00:00:00Z");
  const count = 32;
  for (let tick = 1; tick <= count; tick++) {
    await world.advance(start + tick * 15_000 + (tick - 3) - world.now);
    world.restart();
  }
  await world.advance("10s");
  expect(pods.times.map((time) => (Date.parse(time) - start) / 15_000)).toEqual(
    Array.from({ length: count }, (_, at) => at + 1),
  );
  expect((await world.get("tick")).counts).toMatchObject({ total: count, succeeded: count });
  await command(world, "tick", DELETE);
});

simulate("a run that ended while the engine was down is no reason to skip the next", async (world) => {
  const pods = watchPods(world, "20s");
  await apply(world, schedule("tick", { cron: "* * * * *" }));
  await advanceTo(world, "2027-01-01T00:01:05Z");
  await outage(world, "2027-01-01T00:02:00Z");
  await world.advance("30s");
  expect(clockTimes(pods.times)).toEqual(["00:01", "00:02"]);
  await command(world, "tick", DELETE);
});

const hours = (from: number, to: number) =>
  Array.from({ length: to - from + 1 }, (_, at) => `${String((from + at) % 24).padStart(2, "0")}:00`);

for (const [spec, times, mostAtOnce, skipped] of [
  [{}, hours(1, 24), 1, undefined],
  [{ overlap: "Allow" }, hours(1, 24), 24, undefined],
  [{ overlap: "Replace" }, hours(24, 24), 1, "Overlap"],
  [{ catchUp: "3h" }, hours(22, 24), 1, "TooLate"],
  [{ catchUp: false }, [], 0, "TooLate"],
] as const) {
  simulate(`after a day's outage, ${JSON.stringify(spec)} runs ${times.length} of 24 times`, async (world) => {
    const pods = watchPods(world, "5s");
    await apply(world, schedule("hourly", { cron: "@hourly", ...spec }));
    await outage(world, "2027-01-02T00:30:00Z");
    await world.advance("3m");
    expect(clockTimes(mostAtOnce > 1 ? pods.times.toSorted() : pods.times)).toEqual(times);
    expect(pods.mostAtOnce).toBe(mostAtOnce);
    const { nextTimes, lastSkipped } = (await world.get("hourly")).schedule!;
    expect(nextTimes[0]).toBe("2027-01-02T01:00:00.000Z");
    expect(lastSkipped?.reason).toBe(skipped);
    expect(world.eventsOf("hourly").includes("schedule.skipped")).toBe(skipped !== undefined);
    await command(world, "hourly", DELETE);
  });
}

simulate("an engine that slept catches up on more times than its queue holds, in order", async (world) => {
  const pods = watchPods(world);
  await apply(world, schedule("tick", { cron: "* * * * *" }));
  await world.reach("tick", "Active");
  const leader = await world.leader();
  leader.freeze();
  await advanceTo(world, "2027-01-01T02:00:10Z");
  leader.thaw();
  await world.advance("40s");
  expect(pods.times).toHaveLength(120);
  expect(pods.times).toEqual([...new Set(pods.times)].sort());
  await command(world, "tick", DELETE);
});

for (const seed of [1, 2, 3]) {
  simulate(
    `under every fault and many crashes, each time has one run (seed ${seed})`,
    { seed, faults: ROUGH },
    async (world) => {
      const pods = watchPods(world, "2s");
      await apply(world, schedule("tick", { cron: "*/10 * * * * *", overlap: "Queue" }));
      while (pods.times.length < 20) {
        await world.advance(world.random.between(1000, 25_000));
        world.restart();
      }
      await command(world, "tick", DELETE);
      const gaps = pods.times.slice(1).map((time, at) => Date.parse(time) - Date.parse(pods.times[at]!));
      expect(new Set(gaps)).toEqual(new Set([10_000]));
    },
  );
}
