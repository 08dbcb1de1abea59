import { afterAll, beforeAll, expect, test } from "vitest";
import { connect, type Client } from "../../src/index.js";
import { eventually, Sandbox, task } from "../support/cli.js";

const box = new Sandbox();
let sortie: Client;

beforeAll(async () => {
  await box.up("--config", box.write("config.yaml", "pools: { one: { size: 1 } }"));
  sortie = await connect({ stateDir: box.stateDir });
});
afterAll(async () => {
  await sortie.close();
  await box.remove();
});

test("YAML text runs, and its events can be read from their start afterwards", async () => {
  const text = "apiVersion: sortie.dev/v1\nkind: Task\nmetadata: {name: text}\nspec: {image: x, command: ['true']}";
  const run = await sortie.run(text);
  expect(run.phase).toBe("Succeeded");
  const types = (await Array.fromAsync(sortie.events("text"))).map(({ type }) => type);
  expect([types[0], types.at(-1)]).toEqual(["dev.sortie.run.accepted", "dev.sortie.run.finished"]);
  expect(await sortie.submit(text)).toMatchObject({ uid: run.uid, duplicate: true });
  expect(await sortie.run(text)).toMatchObject({ uid: run.uid, phase: "Succeeded" });
});

test("errors have codes", async () => {
  await sortie.run(task("taken", "true"));
  await expect(sortie.submit(task("taken", "false"))).rejects.toMatchObject({ name: "SortieError", code: "NameTaken" });
  await expect(sortie.submit(task("bad", "true", { retrys: 1 }))).rejects.toMatchObject({ code: "InvalidDocument" });
  await expect(sortie.wait("absent")).rejects.toMatchObject({ name: "SortieError", code: "NotFound" });
  await expect(Array.fromAsync(sortie.logs("absent"))).rejects.toMatchObject({ name: "SortieError", code: "NotFound" });
  await expect(sortie.scale("taken", 2)).rejects.toMatchObject({ code: "NotApplicable" });
  await expect(connect({ stateDir: box.path("nothing") })).rejects.toMatchObject({ code: "Unavailable" });
});

test("many submits at once each get their own run, and list pages through them all", async () => {
  const empty = task("many-", "true", { array: { size: 0 } }, { namespace: "many" });
  const runs = await Promise.all(Array.from({ length: 230 }, () => sortie.run(empty)));
  const names = runs.map(({ name }) => name).sort();
  expect(new Set(names).size).toBe(230);
  expect((await Array.fromAsync(sortie.list({ namespace: "many" }))).map(({ name }) => name).sort()).toEqual(names);
  for (const limit of [0, 1, 200, 201])
    expect(await Array.fromAsync(sortie.list({ namespace: "many", limit }))).toHaveLength(limit);
  expect(await Array.fromAsync(sortie.list({ namespace: "many", limit: -1 }))).toEqual([]);
});

test("items past the document limit go in parts and stay data, and large outputs come back whole", async () => {
  const items = Array.from({ length: 12 }, (_, index) => `\${{ ${index} }}${"é".repeat(40_000)}`);
  const echo = task("bulky-", 'cat "$SORTIE_INPUT" > "$SORTIE_OUTPUT"', { inputs: { text: "${{ item }}" } });
  const run = await sortie.run(echo, { items });
  expect(run.outputs).toEqual({ text: items });
  expect((await sortie.get(run)).outputs).toEqual({ text: items });
  expect((await sortie.shard(run, 11)).outputs).toEqual({ text: items[11] });
});

test("a typed document's own items are uploaded too, and one that is too large is named", async () => {
  const withItems = (items: string[]) => task("own-", "true", { array: { items } });
  expect(await sortie.run(withItems(["a", "b"].map((each) => each.repeat(400_000))))).toMatchObject({
    counts: { succeeded: 2 },
  });
  await expect(sortie.submit(withItems(["a", "b".repeat(600_000)]))).rejects.toThrow(/Item 1 passes the limit/);
});

test("why names the holder of a pool, and the wait ends when the holder is aborted", async () => {
  const holder = await sortie.submit(task("holder", box.gate("never"), { pool: "one" }));
  await eventually(async () => expect(await sortie.pools()).toMatchObject([{ name: "one", used: 1 }]));
  const waiter = await sortie.submit(task("waiter", "true", { pool: "one" }));
  await eventually(async () =>
    expect((await sortie.why(waiter)).evidence.join(" ")).toMatch(/number 1 .* default\/holder/),
  );
  await sortie.abort(holder);
  expect(await sortie.wait(waiter)).toMatchObject({ phase: "Succeeded" });
});
