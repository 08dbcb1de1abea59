import { expect, test } from "vitest";
import { why, type Subject } from "../../src/client/why.js";

const none = { total: 1, pending: 0, running: 0, succeeded: 0, failed: 0, aborted: 0 };
const run = (fields: Partial<Subject>): Subject => ({
  namespace: "ml",
  name: "train",
  phase: "Failed",
  state: "Terminal.Failed",
  outputs: {},
  createdAt: "2027-01-01T00:00:00.000Z",
  counts: none,
  ...fields,
});
const oom = { code: "OOMKilled", blame: "user", message: "main ran out of memory" } as const;

test("an array is grouped by cause", () => {
  const { cause, next } = why(
    run({
      phase: "Succeeded",
      parallelism: 100,
      counts: { ...none, total: 5000, succeeded: 4963, failed: 37 },
      causes: [
        {
          ...oom,
          count: 35,
          memory: "8Gi",
          indexes: [
            [12, 12],
            [40, 73],
          ],
        },
        { code: "Error", blame: "user", message: "main exited", count: 2, exitCode: 1, indexes: [[98, 99]] },
      ],
    }),
  );
  expect(cause).toBe("4,963 succeeded; 35 OOMKilled at 8Gi (indexes 12, 40-73); 2 exited 1 (indexes 98-99)");
  expect(next.join("\n")).toMatch(
    /resources\.limits\.memory[^]*sortie logs train -n ml --index 12[^]*sortie recover train -n ml/,
  );
});

test("every shard that the summary has is named, and the way to the others", () => {
  const indexes = Array.from({ length: 10 }, (_, at): [number, number] => [2 * at, 2 * at]);
  const explain = (count: number) =>
    why(run({ parallelism: 9, counts: { ...none, total: 99, failed: count }, causes: [{ ...oom, count, indexes }] }));
  expect(explain(10).evidence).toContain("OOMKilled: indexes 0, 2, 4, 6, 8, 10, 12, 14, 16, 18.");
  expect(explain(10).next.join()).not.toContain("failedIndexes");
  expect(explain(11).next.join()).toContain("`sortie get train -n ml --json` has `failedIndexes`");
});

test("what an array's summary leaves out is counted, and a cut list of indexes says so", () => {
  const { cause } = why(
    run({
      parallelism: 100,
      counts: { ...none, total: 1000, failed: 30, aborted: 970 },
      causes: [{ ...oom, count: 20, indexes: [[1, 2]] }],
    }),
  );
  expect(cause).toBe("0 succeeded; 20 OOMKilled (indexes 1-2, …); 10 failed in other ways; 970 aborted");
});

test("a failed task gives its cause, each attempt's evidence, and the cure first", () => {
  const attempt = {
    attempt: 0,
    pod: "train-0",
    node: "n1",
    exitCode: 137,
    memory: "8Gi",
    startedAt: "x",
    failure: oom,
  };
  const { cause, evidence, next } = why(run({ failure: oom, attempts: [{ ...attempt, warnings: ["Killing: it"] }] }));
  expect(cause).toBe("It failed with OOMKilled: main ran out of memory.");
  expect(evidence.slice(0, 2)).toEqual([
    "Attempt 0: OOMKilled, exit code 137, memory limit 8Gi, pod train-0, node n1.",
    "Kubernetes warned: Killing: it",
  ]);
  expect(next[0]).toContain("onOOM");
});

test("a cause is one line, also where the message quotes a log", () => {
  const message = 'Container "main" exited with code 1: Traceback:\n  File "x.py"\nValueError: bad rate\n';
  expect(why(run({ failure: { code: "Error", blame: "user", message } })).cause).toBe(
    'It failed: Container "main" exited with code 1: … ValueError: bad rate.',
  );
});

test("a task that waits for a token is told its place and the holders", () => {
  const pool = { name: "gpus", size: 8, position: 3, holders: [{ namespace: "a", run: "big", tasks: 4, tokens: 8 }] };
  const { evidence } = why(run({ phase: "Pending", waiting: { reason: "Token", message: "it needs 1", pool } }));
  expect(evidence).toEqual([
    "It is number 3 in the queue of pool gpus, which has 8 tokens.",
    "They are held by a/big (8 tokens).",
  ]);
});

test("a plugin's own code is explained without advice of ours", () => {
  const { cause, next } = why(run({ failure: { code: "constructor", blame: "user", message: "odd" } }));
  expect(cause).toBe("It failed with constructor: odd.");
  expect(next).toEqual([expect.stringContaining("sortie recover")]);
});
