import { stripVTControlCharacters } from "node:util";
import * as fc from "fast-check";
import { afterEach, expect, test, vi } from "vitest";
import { decode, escapeJson, escapeText } from "../../src/cli/terminal/escape.js";
import { Output } from "../../src/cli/terminal/output.js";
import { Progress } from "../../src/cli/terminal/progress.js";
import type { Summary } from "../../src/spec/summary.js";

const CONTROL = /(?![\n\t])[\p{Cc}\u202e]/u;
const hostile = fc.string({
  unit: fc.constantFrom("\x1b", "[", "\x07", "\x9b", "\x7f", "\r", "\n", "\u202e", "é", "😀", "a"),
});

function screen(isTTY: boolean) {
  vi.stubEnv("TERM", "xterm");
  const written: string[] = [];
  const stream = {
    isTTY,
    columns: 80,
    on: () => {},
    hasColors: () => false,
    write: (text: string) => written.push(text),
  };
  return { output: new Output(stream as unknown as NodeJS.WriteStream), written };
}

function array(succeeded: number): Summary {
  const counts = { total: 10_000, pending: 9_895 - succeeded, running: 100, succeeded, failed: 5, aborted: 0 };
  const createdAt = new Date(0).toISOString();
  return { name: "big", phase: "Running", state: "Started", createdAt, parallelism: 100, counts } as Summary;
}

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
});

test("control characters are shown, and ordinary text is left alone", () => {
  expect(escapeText("\x1b]0;title\x07 \x9b2J 50%\r99%\r\n\tcafé \u202e")).toBe(
    "\\x1b]0;title\\x07 \\x9b2J 50%\\x0d99%\n\tcafé \\u202e",
  );
});

test("however bytes are cut into chunks, they are escaped alike", async () => {
  const property = fc.asyncProperty(hostile, fc.integer({ min: 1, max: 3 }), async (text, size) => {
    const bytes = Buffer.from(text);
    async function* chunks() {
      for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
    }
    let shown = "";
    for await (const piece of decode(chunks())) shown += escapeText(piece);
    expect(shown).toBe(escapeText(text));
    expect(shown).not.toMatch(CONTROL);
  });
  await fc.assert(property, { seed: 1 });
});

test("escaped JSON has no control character and the same value", async () => {
  const property = fc.property(hostile, (text) => {
    const json = escapeJson(JSON.stringify({ text }, null, 2));
    expect(json).not.toMatch(CONTROL);
    expect(JSON.parse(json)).toEqual({ text });
  });
  await fc.assert(property, { seed: 1 });
});

test("the status line never erases a line of logs that is half written", async () => {
  const { output, written } = screen(true);
  output.setStatus("one");
  await output.text("half");
  output.setStatus("two");
  await output.text(" a line\n");
  const all = written.join("");
  expect(all).toContain("\r\x1b[Khalf a line\n");
  expect(stripVTControlCharacters(all)).toBe("one\rhalf a line\ntwo");
});

test("on a terminal an array gets a bar, counts, a rate and the time left", () => {
  vi.useFakeTimers({ now: 0 });
  const { output, written } = screen(true);
  const progress = new Progress(output);
  progress.update(array(995));
  vi.advanceTimersByTime(10_000);
  progress.update(array(2995));
  vi.advanceTimersByTime(100);
  expect(stripVTControlCharacters(written.at(-1)!)).toContain(
    "10s ███░░░░░░░ 3,000/10,000, 5 failed, 100 running, 200/s, 35s left",
  );
  progress.stop();
  expect(written.at(-1)).toBe("\r\x1b[K");
});

test.each([1, 2, Infinity])("in a pipe an array gets twenty lines, with a shard starting in 1 of %d looks", (often) => {
  const { output, written } = screen(false);
  const progress = new Progress(output);
  for (let succeeded = 7; succeeded < 9_895; succeeded += 7) {
    const waiting = succeeded % often === 0 ? { reason: "ContainerCreating", message: "m" } : undefined;
    progress.update({ ...array(succeeded), waiting });
  }
  progress.stop();
  expect(written).toHaveLength(20);
  expect(written.join("")).not.toMatch(CONTROL);
});

test("on a terminal a workflow gets a line for each node that ends, once, above the live ones", () => {
  vi.useFakeTimers({ now: 0 });
  const { output, written } = screen(true);
  const progress = new Progress(output);
  const { createdAt, counts } = array(995);
  const nodes = [
    { name: "list", phase: "Succeeded", state: "Terminal", createdAt, finishedAt: new Date(2000).toISOString() },
    { name: "score", phase: "Running", state: "Started", createdAt, counts },
    { name: "reduce", phase: "Pending" },
  ];
  const summary = { ...array(0), counts: { ...counts, total: 3, succeeded: 1, failed: 0 }, nodes } as Summary;
  progress.update(summary);
  progress.update(summary);
  vi.advanceTimersByTime(100);
  expect(written.map(stripVTControlCharacters)).toEqual([
    "list: Succeeded in 2s\n",
    expect.stringMatching(/ 1\/3 nodes, score 1,000\/10,000$/),
  ]);
  progress.stop();
});

test("in a pipe, what every attempt goes through gets a line only where it lasts", () => {
  vi.useFakeTimers({ now: 0 });
  const { output, written } = screen(false);
  const progress = new Progress(output);
  const { createdAt } = array(0);
  const counts = { total: 1, pending: 1, running: 0, succeeded: 0, failed: 0, aborted: 0 };
  const see = (state: string, reason?: string) => {
    const waiting = reason && { reason, message: "m" };
    progress.update({ name: "job", phase: "Running", createdAt, counts, state, waiting, attempts: [{}] } as Summary);
  };
  see("NotStarted.WaitingForToken", "Token");
  see("AllocationTokenAcquired.Creating");
  see("Started.Queued", "Pending");
  see("Started.Initializing", "ContainerCreating");
  vi.advanceTimersByTime(5000);
  see("Started.Initializing", "ContainerCreating");
  see("Started.Initializing", "ContainerCreating");
  see("Started.Running");
  see("Started.Collecting", "Collecting");
  expect(written).toEqual([
    "job: NotStarted.WaitingForToken, waiting (Token): m\n",
    "job: Started.Initializing, waiting (ContainerCreating): m\n",
    "job: Started.Running\n",
  ]);

  const node = { name: "a", phase: "Pending", state: "Started", waiting: { reason: "Pending", message: "m" } };
  progress.update({ ...array(0), nodes: [node] } as Summary);
  expect(written).toHaveLength(3);
  vi.advanceTimersByTime(5000);
  progress.update({ ...array(0), nodes: [node] } as Summary);
  expect(written.at(-1)).toBe("a: Pending, waiting (Pending): m\n");
});
