import { expect, test } from "vitest";
import { Ledger } from "../../src/actors/ledger.js";
import type { Journal } from "../../src/actors/ports/journal.js";
import { MemoryJournal } from "../support/world/memory.js";

const clock = { now: () => 0, at: () => () => {}, soon: queueMicrotask };
const never = () => new Promise<never>(() => {});
const open = (journal: Journal, onFenced = () => {}) =>
  Ledger.open<number>("ledger", { journal, clock, signal: new AbortController().signal, onFenced });
const altered = (journal: Journal, changes: Partial<Journal>): Journal =>
  Object.assign(Object.create(journal), changes);

/** Keeps 600 keys while it works through many more. */
async function churn(ledger: Ledger<number>, rounds: number, onCommit = (_: number) => {}) {
  for (let round = 0; round < rounds; round++) {
    for (let key = round * 200; key < (round + 1) * 200; key++) {
      void ledger.set(`key-${key}`, key);
      void ledger.delete(`key-${key - 600}`);
    }
    await ledger.committed();
    onCommit(round + 1);
  }
}

const after = (rounds: number) => {
  const keys = Array.from({ length: 600 }, (_, each) => rounds * 200 - 600 + each).filter((key) => key >= 0);
  return new Map(keys.map((key) => [`key-${key}`, key]));
};

test("its log stays short however much passes through it", async () => {
  const journal = new MemoryJournal();
  await churn(await open(journal), 100);
  expect((await open(journal)).entries).toEqual(after(100));
  expect(journal.logs.get("ledger")!.length).toBeLessThan(15);
});

test("a log that is seldom written does not come to span the journal's history", async () => {
  const journal = new MemoryJournal();
  const span = () => journal.logs.get("ledger")!.at(-1)!.revision - journal.logs.get("ledger")![0]!.revision;
  const ledger = await open(journal);
  await ledger.set("early", 1);
  journal.head += 1e6;
  await ledger.set("late", 2);
  await ledger.committed();
  expect(span()).toBeLessThan(5);

  journal.head += 1e6;
  await (await open(journal)).committed();
  expect(span()).toBeLessThan(5);
  expect(Object.fromEntries((await open(journal)).entries)).toEqual({ early: 1, late: 2 });
});

test("a crash after any write, of a restatement too, keeps just what was committed", async () => {
  for (let writes = 2; writes < 26; writes++) {
    const journal = new MemoryJournal();
    let committed = 0;
    await new Promise<void>((crash) => {
      const append: Journal["append"] = (...args) =>
        journal.head < writes ? journal.append(...args) : (crash(), never());
      void open(altered(journal, { append })).then((ledger) => churn(ledger, 100, (rounds) => (committed = rounds)));
    });
    expect((await open(journal)).entries).toEqual(after(committed));
  }
});

test("an old leader's trim that lands during the reading brings back nothing that was deleted", async () => {
  const journal = new MemoryJournal();
  const trims: (() => Promise<void>)[] = [];
  await churn(
    await open(altered(journal, { trim: async (...args) => void trims.push(() => journal.trim(...args)) })),
    12,
  );
  expect(trims).toHaveLength(1);
  async function* read(log: string) {
    let entries = 0;
    for await (const entry of journal.read(log)) {
      yield entry;
      if (++entries === 2) await trims[0]!();
    }
  }
  expect((await open(altered(journal, { read }))).entries).toEqual(after(12));
});

test("opening it fences the earlier writer", async () => {
  const journal = new MemoryJournal();
  await new Promise<void>((onFenced) => {
    void open(journal, onFenced).then(async (earlier) => {
      await open(journal);
      await earlier.set("late", 1);
    });
  });
  expect((await open(journal)).entries.size).toBe(0);
});
