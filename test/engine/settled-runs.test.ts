import { expect, test } from "vitest";
import { filterOf } from "../../src/actors/queries/filter.js";
import { SettledRuns } from "../../src/actors/queries/settled.js";
import { MemoryBulletin } from "../support/world/memory.js";

const summaryOf = (number: number, uid = `uid-${number}`): any => ({
  namespace: number % 2 ? "odd" : "even",
  name: `run-${number}`,
  uid,
  kind: "Task",
  phase: "Succeeded",
  labels: {},
  createdAt: new Date(number).toISOString(),
});

test("a search pauses while it reads, and the next reads only what is new and what matches", async () => {
  const bulletin = new MemoryBulletin({ now: () => 0 } as any);
  const file = (summary: any) => bulletin.file({ summary, digest: "", lastMessage: 0 }, new AbortController().signal);
  for (let number = 0; number < 5000; number++) await file(summaryOf(number));
  let read = 0;
  const runs = new SettledRuns({
    find: (namespace: string, name: string) => (read++, bulletin.find(namespace, name)),
    async *browse(namespace: string, position: number) {
      for await (const each of bulletin.browse(namespace, position)) yield (read++, each);
    },
  } as any);

  async function search(text: string, namespace?: string) {
    const [names, matches] = [[] as string[], filterOf({ namespace: "_", text })];
    let [before, answers] = [undefined as number | undefined, 0];
    read = 0;
    do {
      const found = runs.newestFirst({ namespace, before, filedSince: 0, matches });
      before = undefined;
      answers++;
      for await (const { summary, place } of found) {
        if (summary) names.push(summary.name);
        else before = place;
      }
    } while (before !== undefined);
    return { names, answers };
  }
  const named = (...numbers: number[]) => numbers.map((number) => `run-${number}`);

  expect(await search("999")).toEqual({ names: named(4999, 3999, 2999, 1999, 999), answers: 4 });
  await bulletin.unfile(summaryOf(2777));
  await file(summaryOf(1777, "again"));
  expect(await search("777")).toEqual({ names: named(1777, 4777, 3777, 777), answers: 1 });
  expect(read).toBeLessThan(600);
  expect((await search("run-", "odd")).names).toHaveLength(2499);
  expect((await search("run-", "odd")).names).toHaveLength(2499);
});
