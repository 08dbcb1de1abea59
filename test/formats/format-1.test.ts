import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { readExport, Replay } from "../../src/actors/replay/index.js";
import { connect } from "../../src/index.js";
import { eventually, Sandbox } from "../support/cli.js";
import { refOf } from "../support/fake-cluster.js";
import { World } from "../support/world.js";
import { CONFIG, fateOf } from "./support.js";

const fixture = (name: string) => fileURLToPath(new URL(`../fixtures/format-1/${name}`, import.meta.url));
const linesOf = (name: string) =>
  readFileSync(fixture(`${name}.jsonl`), "utf8")
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));

const RESULTS = { cached: 1, caching: 2, behind: 2, array: [0, 1, 2, 3], gated: 13, running: 4 };

/** A world that holds what an engine of format 1 left behind, a minute later. Its pods still run. */
async function upgraded() {
  const world = new World({ config: CONFIG, decide: fateOf, started: false });
  const { journal, catalog, bulletin, cluster, witness } = world;
  await world.advance("1m");
  for (const { log, revision, body } of linesOf("logs")) {
    journal.logs.set(log, [...(journal.logs.get(log) ?? []), { revision, body }]);
    journal.head = revision;
    journal.onAppend!(log, { revision, body });
  }
  for (const [key, value] of linesOf("catalog")) await catalog.put(key, value);
  for (const run of linesOf("summaries")) await bulletin.file(run, new AbortController().signal);
  // The in-memory controller would not know the old worker for its own.
  cluster.deployments.isOn = false;
  for (const resource of linesOf("resources")) cluster.update(refOf(cluster.add(resource)), () => resource);
  world.inbox.lastSequence = 100;
  const old = cluster.pods();
  const scheduled = [...witness.runs.values()].find(({ name }) => name.startsWith("ticks-"))!.name;
  world.start();
  await world.advance("70s");
  return { world, old, scheduled };
}

test("an upgrade with work running leaves its pods alone, and understands how they end", async () => {
  const { world, old, scheduled } = await upgraded();
  const uidsOf = (pods: typeof old) => pods.map(({ metadata }) => [metadata.uid, metadata.deletionTimestamp]);
  expect(old).toHaveLength(5);
  expect(uidsOf(world.cluster.pods())).toEqual(uidsOf(old));
  expect(world.cluster.calls).toMatchObject({ create: 0, delete: 0, release: 0 });
  expect(await world.get("workers")).toMatchObject({ phase: "Running", counts: { running: 1 } });

  for (const pod of old) world.cluster.tell(pod, fateOf(pod));
  world.control("gated", { type: "signal", node: "ask", value: 10 });
  for (const [name, v] of Object.entries({ ...RESULTS, [scheduled]: 5 }))
    expect(await world.settled(name), name).toMatchObject({ phase: "Succeeded", outputs: { v } });
  expect((await world.get("running")).attempts).toHaveLength(1);
  expect((await world.get("behind")).cache).toMatchObject({ status: "hit", run: "caching" });

  await world.advance("10s");
  expect((await world.get("ticks")).counts.succeeded).toBeGreaterThan(1);
  world.cluster.vanish(refOf(old.find(({ metadata }) => metadata.name.startsWith("workers-"))!));
  world.cluster.deployments.isOn = true;
  for (const name of ["workers", "ticks"]) world.control(name, { type: "delete" });
  await world.settle();
  await world.advance("1s");
  expect(world.cluster.pods()).toEqual([]);
  expect(await world.queries.pools({ namespace: "_" })).toMatchObject([{ used: 0 }]);
  expect(world.logs.filter(({ level }) => level === "warn" || level === "error")).toEqual([]);
});

test("a document of format 1 is still the same run, and has the same cache key", async () => {
  const { world } = await upgraded();
  const document = await world.queries.document({ namespace: "default", name: "cached" });
  expect((await world.answerTo(world.submit(document))).data).toMatchObject({ duplicate: true });
  const again = await world.run({ ...document, metadata: { name: "again" } });
  expect(again.cache).toMatchObject({ status: "hit", run: "cached" });
});

test("sortie up opens a state directory of format 1, and finishes its runs", { timeout: 180_000 }, async () => {
  const sandbox = new Sandbox();
  onTestFinished(() => sandbox.remove());
  execFileSync("tar", ["-xzof", fixture("state.tar.gz")], { cwd: sandbox.directory });
  sandbox.write("state/settings.json", { ...sandbox.state("settings.json"), token: randomBytes(16).toString("hex") });
  const { natsUrl } = await sandbox.up(
    "--config",
    sandbox.write("config.json", CONFIG),
    "--port",
    "0",
    "--nats-port",
    "0",
  );
  const client = await connect({ natsUrl });
  onTestFinished(() => client.close());

  const names = [];
  for await (const { name } of client.list()) names.push(name);
  const scheduled = names.filter((name) => name.startsWith("ticks-")).sort()[0]!;
  await client.signal("gated", "ask", { value: 10 });
  for (const [name, v] of Object.entries({ ...RESULTS, [scheduled]: 5 }))
    expect(await client.wait(name), name).toMatchObject({ phase: "Succeeded", outputs: { v } });
  await eventually(async () => expect((await client.get("workers")).counts.running).toBe(1));
  expect((await client.get("ticks")).state).toBe("Active");

  for (const name of ["workers", "ticks"]) await client.abort(name);
  for (const name of names) {
    await eventually(async () => expect((await client.get(name)).settled, name).toBe(true));
    const { records, damage } = readExport(await text(client.export(name)));
    const replay = new Replay();
    expect([...damage, ...records.flatMap((record) => replay.step(record).divergence ?? [])], name).toEqual([]);
  }
});
