import { expect } from "vitest";
import { loadRun } from "../../src/actors/host/load.js";
import { sleep } from "../../src/actors/ports/clock.js";
import { History } from "../../src/actors/replay/history.js";
import { readExport, Replay } from "../../src/actors/replay/index.js";
import { travelOf } from "../../src/actors/replay/travel.js";
import { runSummary } from "../../src/actors/run/summary.js";
import { apply, command, lengthenLog, schedule } from "../schedule/support.js";
import { simulate, type World } from "../support/world.js";

const LOG = "run.default.old";
const ID = { namespace: "default", name: "old" };

/** A schedule with about that many records, and an update early among them. */
async function age(world: World, records: number) {
  await apply(world, schedule("old", { cron: "@daily" }));
  await apply(world, schedule("old", { cron: "@yearly" }, { labels: { updated: "yes" } }));
  await lengthenLog(world, "old", records);
}

/** Loads it as an engine would, or with no kind from its first record. */
async function load({ journal }: World, kind?: string) {
  const seen = { records: 0, warnings: [] as unknown[] };
  const counting = Object.assign(Object.create(journal), {
    async *read(log: string, from?: number) {
      for await (const entry of journal.read(log, from)) {
        seen.records += JSON.parse(entry.body).records.length;
        yield entry;
      }
    },
  });
  const logger = { debug() {}, info() {}, error() {}, warn: ({ reason }: any) => void seen.warnings.push(reason) };
  const { run } = (await loadRun({ journal: counting, logger }, { ...ID, kind }))!;
  return { ...seen, state: { summary: runSummary(run), length: run.length, lastMessage: run.lastMessage } };
}

function damageCheckpoints({ journal }: World, damage: (record: any) => void) {
  const entries = journal.logs.get(LOG)!;
  const intact = entries.map((entry) => entry.body);
  for (const entry of entries) {
    const commit = JSON.parse(entry.body);
    if (commit.records.at(-1).event.type === "checkpointed") damage(commit.records.at(-1));
    entry.body = JSON.stringify(commit);
  }
  return () => intact.forEach((body, at) => (entries[at]!.body = body));
}

simulate("loading reads only the end of a long log, and gives what the whole log gives", async (world) => {
  await age(world, 600);
  const [quick, whole] = [await load(world, "Schedule"), await load(world)];
  expect(whole.records).toBeGreaterThan(600);
  expect(quick.records).toBeLessThan(30);
  expect(quick.state).toEqual(whole.state);

  const reads: unknown[] = [];
  world.intercept = ({ method, args }, proceed) => (
    method === "read" && args[0] === LOG && reads.push(args[1]),
    proceed()
  );
  world.restart();
  await lengthenLog(world, "old", 100);
  expect(reads).toEqual([expect.any(Number)]);
  expect(await world.get("old")).toMatchObject({
    state: "Active",
    labels: { updated: "yes" },
    schedule: { version: 2 },
  });
  expect((await load(world, "Schedule")).records).toBeLessThan(30);
  expect(world.eventsOf("old").filter((type) => type === "run.started")).toHaveLength(1);
  await command(world, "old", { type: "delete" });
});

simulate("events that were not out at a checkpoint are published after a crash", async (world) => {
  await age(world, 100);
  world.intercept = ({ method }, proceed) => (method === "announce" ? new Promise(() => {}) : proceed());
  await lengthenLog(world, "old", 200);
  expect(world.witness.answers.size).toBe(102);
  world.intercept = undefined;
  world.restart();
  await world.answerTo(302);
  expect(world.witness.answers.size).toBe(302);
  await command(world, "old", { type: "delete" });
});

simulate("a burst whose events were slow to go out still ends with a recent checkpoint", async (world) => {
  await age(world, 20);
  world.intercept = async ({ method }, proceed) => {
    if (method === "announce") await sleep(world.clock, 50);
    return proceed();
  };
  await lengthenLog(world, "old", 300);
  await world.advance("30s");
  expect((await load(world, "Schedule")).records).toBeLessThan(30);
  await command(world, "old", { type: "delete" });
});

const DAMAGE: Record<string, (record: any) => void> = {
  "of another version": (record) => (record.event.version = 99),
  "with no snapshot": (record) => delete record.event.snapshot,
  "with no context": (record) => (record.event.snapshot.context = {}),
};

for (const [name, damage] of Object.entries(DAMAGE)) {
  simulate(`a checkpoint ${name} gives way to the whole log, and a new one follows`, async (world) => {
    await age(world, 100);
    const { state } = await load(world);
    const repair = damageCheckpoints(world, damage);
    expect(await load(world, "Schedule")).toMatchObject({ state, warnings: [expect.any(String)] });
    world.restart();
    expect((await world.get("old")).state).toBe("Active");
    await lengthenLog(world, "old", 2);
    const again = await load(world, "Schedule");
    expect(again.warnings).toEqual([]);
    expect(again.records).toBeLessThan(10);
    repair();
    await command(world, "old", { type: "delete" });
  });
}

simulate("a replay finds a checkpoint that differs from the log", async (world) => {
  await age(world, 100);
  const records = structuredClone(world.records("old")) as any[];
  const checkpoint = records.find((record) => record.event.type === "checkpointed");
  checkpoint.event.snapshot.context.cursor++;
  const replay = new Replay();
  expect(records.flatMap((record) => replay.step(record).divergence ?? [])).toEqual([
    expect.stringContaining(`record ${checkpoint.n} is a checkpoint that differs`),
  ]);
  await command(world, "old", { type: "delete" });
});

simulate("retention cuts a live log at an old checkpoint", { config: { retention: "10m" } }, async (world) => {
  const exported = () => world.download("export", ID);
  await age(world, 100);
  await world.advance("8m");
  const firstYoung = world.records("old").length;
  await lengthenLog(world, "old", 40);
  expect(readExport(await exported()).records[0]!.n).toBe(0);

  await world.advance("5m");
  const text = await exported();
  const { records, damage } = readExport(text);
  expect(damage).toEqual([]);
  expect(records[0]!.event.type).toBe("checkpointed");
  expect(records[0]!.n).toBeGreaterThan(firstYoung - 30);
  expect(records[0]!.n).toBeLessThan(firstYoung);
  expect((await load(world)).state).toEqual((await load(world, "Schedule")).state);

  const history = new History();
  for (const record of records) history.add(record);
  expect(history.faults).toEqual([]);
  expect(travelOf(history, "", 0).moment!.n).toBe(records[0]!.n);
  const cutByHand = text.slice(text.lastIndexOf("\n", text.lastIndexOf('"checkpointed"')) + 1);
  expect(readExport(cutByHand).damage).toEqual([expect.stringContaining("was changed")]);

  world.restart();
  await world.advance("10m");
  expect(readExport(await exported()).records.length).toBeLessThan(30);
  const reads: unknown[] = [];
  world.intercept = ({ method, args }, proceed) => (
    method === "read" && args[0] === LOG && reads.push(args),
    proceed()
  );
  await world.advance("1h");
  expect(reads.length).toBeLessThan(8);
  expect(await world.get("old")).toMatchObject({ state: "Active", labels: { updated: "yes" } });
  world.control("old", { type: "delete" });
  await world.settled("old");
});

simulate("an export that retention overtakes fails", { config: { retention: "10m" } }, async (world) => {
  await age(world, 100);
  const chunks = (await world.leader()).api!.downloads.export(ID, new AbortController().signal)[Symbol.asyncIterator]();
  await world.drive(chunks.next());
  await world.advance("13m");
  const rest = async () => {
    while (!(await chunks.next()).done);
  };
  await expect(world.drive(rest())).rejects.toThrow("retention cut the log of old while it was read");
  world.control("old", { type: "delete" });
  await world.settled("old");
});
