import { randomUUID } from "node:crypto";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import type { Bulletin, SettledRun } from "../../src/actors/ports/bulletin.js";
import { HINT_BATCH_BYTES, type HintBatch, type HintChannel } from "../../src/actors/ports/hints.js";
import type { Inbox, InboxMessage } from "../../src/actors/ports/inbox.js";
import { ENTRY_BYTES, type Journal } from "../../src/actors/ports/journal.js";
import type { Store } from "../../src/actors/ports/store.js";
import { publicEvent, type PublicEvent } from "../../src/spec/events.js";
import { storeContract } from "./store-contract.js";

/** The engine's ports, and what a client does at their other end. */
export interface PortsUnderTest {
  journal: Journal;
  inbox: Inbox;
  bulletin: Bulletin;
  hints: HintChannel;
  natsStore: Store;
  publish(subject: string, body: Uint8Array, id?: string): Promise<number>;
  unacknowledged(): Promise<number>;
  eventsOf(namespace: string): Promise<PublicEvent[]>;
}

export const fresh = () => `x${randomUUID()}`;
export const eventually = <T>(check: () => T) => vi.waitFor(check, { timeout: 45_000, interval: 5 });
export const range = (length: number) => [...Array(length).keys()];

/** Aborted when the test ends, if not before. */
export function term() {
  const controller = new AbortController();
  onTestFinished(() => controller.abort());
  return controller;
}

export const bodiesOf = async (journal: Journal, log: string) =>
  (await Array.fromAsync(journal.read(log))).map(({ body }) => body);

/** Gives the revisions. */
export async function appendAll(journal: Journal, log: string, bodies: string[]) {
  const { signal } = term();
  const revisions: number[] = [];
  for (const body of bodies) {
    const result = await journal.append(log, body, revisions.at(-1) ?? 0, signal);
    if (result.kind !== "appended") throw new Error(`a conflict at ${body.slice(0, 20)}`);
    revisions.push(result.revision);
  }
  return revisions;
}

export function consume(inbox: Inbox) {
  const controller = term();
  const messages: InboxMessage[] = [];
  inbox.consume((message) => messages.push(message), controller.signal);
  const got = (count: number) => eventually(() => expect(messages).toHaveLength(count));
  return { messages, got, stop: () => controller.abort(), sequences: () => messages.map((each) => each.sequence) };
}

export const started = (namespace: string, id: string) =>
  publicEvent("dev.sortie.run.started", `${namespace}.${id}`, 0, { namespace, name: "job", uid: id, phase: "Running" });

const settledRun = (namespace: string, name: string, lastMessage = 1) =>
  ({ summary: { namespace, name, outputs: { exact: 2n ** 60n } }, digest: "d", lastMessage }) as unknown as SettledRun;

/** Declares the tests that every set of ports must pass. Each one leaves the inbox empty. */
export function portContracts(ports: () => PortsUnderTest) {
  describe("journal", () => journalContract(() => ports().journal));
  describe("inbox", () => inboxContract(ports));
  describe("bulletin", () => bulletinContract(ports));
  describe("hints", () => hintsContract(() => ports().hints));
  describe("store", () => storeContract(() => ports().natsStore));
}

function journalContract(journal: () => Journal) {
  test("following gives every log's entries in order, those to come too, until the signal", async () => {
    const [one, other, following] = [fresh(), fresh(), term()];
    const [, from] = await appendAll(journal(), one, ["before", "old"]);
    const seen = [];
    for await (const { log, body } of journal().follow(from!, following.signal)) {
      if (log === one || log === other) seen.push([log, body]);
      if (body === "old") await appendAll(journal(), other, ["new"]);
      if (body === "new") following.abort();
    }
    expect(seen).toEqual([
      [one, "old"],
      [other, "new"],
    ]);
  });

  test("keeps each log's entries in order, apart from those of a log named below it", async () => {
    const log = fresh();
    expect([await journal().last(log), await bodiesOf(journal(), log)]).toEqual([undefined, []]);
    const bodies = ["first", "", "日本語\n"];
    const [revisions] = await Promise.all([
      appendAll(journal(), log, bodies),
      appendAll(journal(), `${log}.inner`, ["a", "b"]),
    ]);
    const entries = bodies.map((body, at) => ({ body, revision: revisions[at] }));
    expect([await Array.fromAsync(journal().read(log)), await journal().last(log)]).toEqual([entries, entries[2]]);
  });

  test("fences a writer that is behind, ahead or takes the log for new", async () => {
    const log = fresh();
    const [first, second] = (await appendAll(journal(), log, ["a", "b"])) as [number, number];
    for (const revision of [0, first, second + 1])
      expect(await journal().append(log, "b", revision, term().signal)).toEqual({ kind: "conflict" });
    expect(await bodiesOf(journal(), log)).toEqual(["a", "b"]);
  });

  test("lets one of many rivals win, though they write the same", async () => {
    const [log, { signal }] = [fresh(), term()];
    const results = await Promise.all(range(20).map(() => journal().append(log, "same", 0, signal)));
    expect(results.filter(({ kind }) => kind === "appended")).toHaveLength(1);
  });

  test("writes nothing once the signal is aborted", async () => {
    const log = fresh();
    await expect(journal().append(log, "late", 0, AbortSignal.abort(new Error("over")))).rejects.toThrow("over");
    expect(await journal().last(log)).toBeUndefined();
  });

  test("trims one log only, and keeps its fence", async () => {
    const [log, other] = [fresh(), fresh()];
    await appendAll(journal(), other, ["older"]);
    const revisions = await appendAll(journal(), log, ["a", "b", "c"]);
    await journal().trim(log, revisions[1]!);
    expect([await bodiesOf(journal(), log), await bodiesOf(journal(), other)]).toEqual([["b", "c"], ["older"]]);
    expect((await journal().append(log, "d", 0, term().signal)).kind).toBe("conflict");
    expect((await journal().append(log, "d", revisions[2]!, term().signal)).kind).toBe("appended");
  });

  test("reads a long log, with entries of the largest size, under the longest name", async () => {
    const log = `run.${fresh().padEnd(63, "n")}.${"r".repeat(63)}`;
    const bodies = range(300).map((at) => (at % 100 === 0 ? "é".repeat(ENTRY_BYTES / 2) : String(at)));
    await appendAll(journal(), log, bodies);
    expect((await bodiesOf(journal(), log)).join() === bodies.join()).toBe(true);
  });

  test("ends a reading although the log is trimmed under it", async () => {
    const log = fresh();
    const revisions = await appendAll(journal(), log, range(200).map(String));
    const read = [];
    for await (const { body } of journal().read(log))
      if (read.push(body) === 1) await journal().trim(log, revisions[198]!);
    expect(read.slice(-2)).toEqual(["198", "199"]);
  });
}

function inboxContract(ports: () => PortsUnderTest) {
  const publishAll = (count: number) =>
    Promise.all(range(count).map(() => ports().publish("sortie.submit.team", Buffer.from("x"))));

  function drain({ messages }: ReturnType<typeof consume>) {
    return eventually(async () => {
      for (const message of messages) message.acknowledge();
      expect(await ports().unacknowledged()).toBe(0);
    });
  }

  test("gives submits and commands in order, from before and after it began", async () => {
    const [id, body] = [fresh(), Uint8Array.of(0, 255)];
    const first = await ports().publish("sortie.submit.team", body, id);
    const consumer = consume(ports().inbox);
    await consumer.got(1);
    const second = await ports().publish("sortie.control.team.job.more", body);
    await consumer.got(2);
    expect(consumer.messages).toMatchObject([
      { address: ["submit", "team"], sequence: first, id },
      { address: ["control", "team", "job", "more"], sequence: second, id: undefined },
    ]);
    expect([...consumer.messages[0]!.body]).toEqual([0, 255]);
    await drain(consumer);
  });

  test("gives the next consumer just what was not acknowledged, as it was", async () => {
    await publishAll(4);
    const first = consume(ports().inbox);
    await first.got(4);
    for (const at of [0, 2]) first.messages[at]!.acknowledge();
    await eventually(async () => expect(await ports().unacknowledged()).toBe(2));
    first.stop();
    const second = consume(ports().inbox);
    await second.got(2);
    const identity = ({ sequence, storedAt }: InboxMessage) => [sequence, storedAt];
    expect(second.messages.map(identity)).toEqual([1, 3].map((at) => identity(first.messages[at]!)));
    await drain(second);
  });

  test("holds back a backlog until there are acknowledgements", async () => {
    const sequences = await publishAll(600);
    const consumer = consume(ports().inbox);
    await consumer.got(512);
    expect(await ports().unacknowledged()).toBe(600);
    expect(consumer.messages).toHaveLength(512);
    await drain(consumer);
    expect(consumer.sequences()).toEqual(sequences);
  });

  test("goes on for a consumer that a rival displaced, once that has gone", async () => {
    const rightful = consume(ports().inbox);
    const [first] = await publishAll(1);
    await rightful.got(1);
    const rival = consume(ports().inbox);
    await eventually(() => expect(rival.sequences()).toContain(first));
    rival.stop();
    const [second] = await publishAll(1);
    await eventually(() => expect(rightful.sequences().slice(-2)).toEqual([first, second]));
    await drain(rightful);
  });
}

function bulletinContract(ports: () => PortsUnderTest) {
  test("announces in order, and an id only once", async () => {
    const namespace = fresh();
    for (const id of ["a", "b", "a", "c"]) await ports().bulletin.announce(started(namespace, id), term().signal);
    expect(await ports().eventsOf(namespace)).toEqual(["a", "b", "c"].map((id) => started(namespace, id)));
  });

  test("keeps the last that was filed under a name, exactly", async () => {
    const [namespace, { bulletin }] = [fresh(), ports()];
    const runs = [settledRun(namespace, "a"), settledRun(namespace, "b"), settledRun(namespace, "a", 2)];
    for (const run of runs) await bulletin.file(run, term().signal);
    expect([await bulletin.find(namespace, "a"), await bulletin.find(namespace, "c")]).toEqual([runs[2], undefined]);
    expect((await Array.fromAsync(bulletin.browse(namespace))).map(({ run }) => run)).toEqual([runs[2], runs[1]]);
    expect(await Array.fromAsync(bulletin.browse(fresh()))).toEqual([]);
  });

  test("browses backwards from any position, among other namespaces' runs", async () => {
    const [rare, common, { bulletin }, { signal }] = [fresh(), fresh(), ports(), term()];
    const namespaceOf = (at: number) => (at % 100 === 0 ? rare : common);
    await Promise.all(range(500).map((at) => bulletin.file(settledRun(namespaceOf(at), String(at)), signal)));
    const browse = async (namespace?: string, position?: number) =>
      (await Array.fromAsync(bulletin.browse(namespace, position))).map((each) => ({
        ...each,
        at: Number(each.run.summary.name),
      }));
    const everything = (await browse()).slice(0, 500);
    expect(everything.map(({ at }) => at)).toEqual(range(500).reverse());
    expect(Math.abs(everything[0]!.filedAt - Date.now())).toBeLessThan(3_600_000);
    expect((await browse(rare)).map(({ at }) => at)).toEqual([400, 300, 200, 100, 0]);
    for (const from of [0, 63, 64, 65, 498, 499]) {
      const rest = everything.slice(from + 1).filter(({ at }) => namespaceOf(at) === common);
      expect(await browse(common, everything[from]!.position)).toEqual(rest);
    }
  });
}

function hintsContract(hints: () => HintChannel) {
  test("reach each listener in order, at the largest size too, until it stops", async () => {
    const [stays, leaves] = [term(), term()];
    const heard: HintBatch[][] = [[], []];
    [stays, leaves].forEach(({ signal }, at) => hints().subscribe((batch) => heard[at]!.push(batch), signal));
    const batches = [0, HINT_BATCH_BYTES - 100, 0].map((size, sequence) => ({
      watcher: "w".repeat(size),
      sequence,
      hints: [],
    }));
    for (const batch of batches.slice(0, 2)) hints().publish(JSON.stringify(batch));
    await eventually(() => expect(heard[1]).toHaveLength(2));
    leaves.abort();
    hints().publish(JSON.stringify(batches[2]));
    await hints().flush();
    await eventually(() => expect(heard).toEqual([batches, batches.slice(0, 2)]));
  });
}
