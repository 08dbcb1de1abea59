import { beforeAll, describe, expect, test } from "vitest";
import { ExportError, readExport } from "../../src/actors/replay/index.js";
import type { ListQuery } from "../../src/spec/queries.js";
import { idOf, simulate, task, World } from "../support/world.js";

describe("list", () => {
  /** Two seconds apart: 0 to 5 have settled, the odd ones as failures, and 6 to 8 run. */
  async function populate(world: World) {
    for (let each = 0; each < 9; each++) {
      world.cluster.decide = () => ({ type: each > 5 ? "run" : each % 2 ? "fail" : "succeed" });
      world.submit(task(`${each === 4 ? "team" : "default"}/run-${each}`, {}, { labels: { third: String(each % 3) } }));
      await world.advance("2s");
    }
  }

  async function pages(world: World, query: Partial<ListQuery>) {
    const all = [];
    let { cursor } = query;
    do {
      const page = await world.queries.list({ namespace: "default", ...query, cursor });
      all.push(page.runs.map(({ name }) => name.at(-1)).join(""));
      cursor = page.next;
    } while (cursor);
    return all;
  }

  simulate("pages through live runs and then settled ones, newest first", async (world) => {
    await populate(world);
    expect(await pages(world, { limit: 2 })).toEqual(["87", "65", "32", "10"]);
    world.restart();
    expect(await pages(world, { namespace: "_", limit: 3 })).toEqual(["876", "543", "210"]);
    world.finishPods();
  });

  for (const limit of [1, 2, 3, 4]) {
    simulate(`has each run once, where the live ones settle after a first page of ${limit}`, async (world) => {
      await populate(world);
      const { runs, next } = await world.queries.list({ namespace: "default", limit });
      world.finishPods();
      await world.advance("2s");
      expect((await world.get("run-8")).settled).toBe(true);
      const rest = await pages(world, { limit: 1, cursor: next });
      expect([...runs.map(({ name }) => name.at(-1)), ...rest].join("")).toBe("87653210");
    });
  }

  simulate("filters by namespace, phase, label and time", async (world) => {
    const began = world.now;
    const second = (seconds: number) => new Date(began + seconds * 1000).toISOString();
    await populate(world);
    expect(await pages(world, { namespace: "team" })).toEqual(["4"]);
    expect(await pages(world, { phases: ["Failed", "Running"], limit: 4 })).toEqual(["8765", "31"]);
    expect(await pages(world, { labels: { third: "0" } })).toEqual(["630"]);
    expect(await pages(world, { since: second(3), until: second(13) })).toEqual(["6532"]);
    world.finishPods();
  });
});

describe("an exported log", () => {
  let lines: string[];

  beforeAll(async () => {
    const world = new World();
    world.cluster.decide = (pod) => ({ type: world.ownerOf(pod).attempt ? "succeed" : "fail", message: '{"a":1.0}' });
    await world.run(task("job", { retries: 1, array: { size: 2 } }));
    lines = (await world.download("export", idOf("job"))).trimEnd().split("\n");
  });

  function isSound(text: string) {
    try {
      return readExport(text).damage.length === 0;
    } catch (error) {
      if (error instanceof ExportError) return false;
      throw error;
    }
  }
  const soundOnes = (variants: string[][]) => variants.map((each) => each.join("\n")).filter(isSound);

  test("is sound as it is, and with CRLF and a byte-order mark", () => {
    expect(lines.length).toBeGreaterThan(15);
    expect([isSound(lines.join("\n")), isSound(`\uFEFF${lines.join("\r\n")}\r\n`)]).toEqual([true, true]);
  });

  test("shows any line that is removed, repeated or moved", () => {
    expect(soundOnes(lines.map((_, at) => lines.toSpliced(at, 1)))).toEqual([]);
    expect(soundOnes(lines.map((line, at) => lines.toSpliced(at, 0, line)))).toEqual([]);
    expect(soundOnes(lines.slice(1).map((line, at) => lines.toSpliced(at, 2, line, lines[at]!)))).toEqual([]);
  });

  test("shows a change to any word or number of any line", () => {
    const variants = lines.flatMap((line, at) =>
      [...line.matchAll(/\w\b/g)].map(({ 0: last, index }) =>
        lines.with(at, `${line.slice(0, index)}${last === "1" ? "2" : "1"}${line.slice(index + 1)}`),
      ),
    );
    expect(soundOnes(variants)).toEqual([]);
  });

  test("shows a cut at the start, middle or end of any line", () => {
    const cuts = lines.flatMap((line, at) =>
      [0, 1, line.length >> 1, line.length - 1].map((length) => [...lines.slice(0, at), line.slice(0, length)]),
    );
    expect(soundOnes(cuts)).toEqual([]);
  });
});

simulate(
  "queries at once share one replay of a settled run, and a list of live runs reads no summary",
  async (world) => {
    await world.run(task("job", { array: { size: 5 } }));
    await world.settled("job");
    const calls: string[] = [];
    world.intercept = ({ method }, proceed) => (calls.push(method), proceed());
    const { queries } = world;
    const shards = await Promise.all([0, 1, 2].map((index) => queries.execution({ ...idOf("job"), index })));
    expect(shards.map(({ phase }) => phase)).toEqual(["Succeeded", "Succeeded", "Succeeded"]);
    expect(calls.filter((method) => method === "read")).toHaveLength(1);
    expect(await queries.list({ namespace: "default", phases: ["Pending", "Running"] })).toEqual({ runs: [] });
    expect(calls).not.toContain("browse");
    await queries.list({ namespace: "default", phases: ["Running", "Succeeded"] });
    expect(calls).toContain("browse");
  },
);
