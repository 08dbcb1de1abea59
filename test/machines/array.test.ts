import * as fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { hasIndex, indexSetOf, rangesOf } from "../../src/machines/array/index-set.js";
import { arrayBehaviour } from "../../src/machines/array/intent.js";
import { arrayMachine, type ArraySnapshot } from "../../src/machines/array/machine.js";
import { planOf } from "../../src/machines/array/plan.js";
import type { ArrayPlan } from "../../src/machines/array/types.js";
import { stateName } from "../../src/machines/execution.js";
import { DEFAULTS } from "../../src/machines/task/policy.js";
import { LIMITS } from "../../src/spec/limits.js";
import { after, explore, scenario } from "./support.js";

const given = scenario(arrayBehaviour, { at: 0 });
const failure = { code: "Error", blame: "user", message: "it exited with 1" } as const;
const planned = (plan: Partial<ArrayPlan> = {}) =>
  ({
    type: "planned",
    plan: { size: 3, parallelism: 2, minSuccesses: plan.size ?? 3, failFast: true, ...plan },
  }) as const;
const admitted = (from: number, to: number, count = to - from) =>
  ({ type: "shardsAdmitted", from, to, count }) as const;
const succeeded = { type: "childEnded", child: "0", phase: "Succeeded" } as const;
const failed = { type: "childEnded", child: "1", phase: "Failed", failure } as const;
const aborted = { ...succeeded, phase: "Aborted" } as const;
const abort = { type: "abortRequested" } as const;

describe("admission", () => {
  test("fills the parallelism, and then replaces each shard that ends", () => {
    expect(given().when(planned()).step).toEqual(admitted(0, 2));
    expect(given(planned()).when(admitted(0, 2)).step).toBeUndefined();
    expect(given(planned(), admitted(0, 2)).when(succeeded).step).toEqual(admitted(2, 3));
  });

  test("goes in bounded batches, and waits while too many ended shards still have pods", () => {
    expect(given().when(planned({ size: 100_000, parallelism: 100_000 })).step).toEqual(admitted(0, 250));
    expect(given().when(planned({ size: 100_000 }), 2502).step).toBeUndefined();
  });

  test("passes over the shards that a recovery kept", () => {
    const kept = {
      indexes: indexSetOf(5, (index) => index % 2 === 0),
      count: 3,
      outputs: { store: "nats", key: "", bytes: 0 } as const,
    };
    expect(given().when(planned({ size: 5, kept })).step).toEqual(admitted(0, 4, 2));
  });

  test("obeys a pause and a scale that came before the plan", () => {
    expect(given({ type: "paused" }).when(planned())).toMatchObject({
      state: "Started.Running.Paused",
      step: undefined,
    });
    expect(given({ type: "scaled", parallelism: 1 }).when(planned()).step).toEqual(admitted(0, 1));
  });
});

describe("the outcome", () => {
  test("of an empty array needs only gathering", () => {
    expect(given().when(planned({ size: 0 })).effects).toEqual(["gather"]);
  });

  test("is decided at the failure that is one too many, and shown once the rest has stopped", () => {
    expect(given(planned(), admitted(0, 2)).when(failed)).toMatchObject({
      ending: true,
      phase: "Running",
      step: undefined,
    });
    expect(given(planned(), admitted(0, 2), failed).when(aborted).outcome).toMatchObject({
      failure: { code: "Error", index: 1 },
    });
  });

  test("is a failure at once where the threshold is above the size", () => {
    const { outcome } = given().when(planned({ minSuccesses: 4, failFast: false }));
    expect(outcome).toMatchObject({ failure: { code: "TooFewShards" } });
  });
});

test.for([
  [100, 0.07, 7],
  [3, 0.5, 2],
  [10, 0, 0],
  [0, 1, 0],
] as const)("of %i shards, a ratio of %d needs %i", ([size, minSuccessRatio, needed]) => {
  expect(planOf({ minSuccessRatio }, size, DEFAULTS).minSuccesses).toBe(needed);
});

test("an index set, and its ranges, hold just the indexes that they were given", async () => {
  const holdsJust = (members: boolean[]) => {
    const indexes = members.flatMap((isMember, index) => (isMember ? [index] : []));
    const set = JSON.parse(JSON.stringify(indexSetOf(members.length, (index) => members[index]!)));
    const candidates = [...Array(members.length + 10).keys()];
    const ranges = rangesOf(indexes, Infinity);
    expect(candidates.filter((index) => hasIndex(set, index))).toEqual(indexes);
    expect(candidates.filter((index) => ranges.some(([from, to]) => from <= index && index <= to))).toEqual(indexes);
  };
  await fc.assert(fc.property(fc.array(fc.boolean(), { maxLength: 40, size: "max" }), holdsJust), { seed: 1 });
});

describe("in every state that can be reached", () => {
  const plans = [{ deadlineMs: 1 }, { minSuccesses: 2, failFast: false }].map(planned);

  function events(snapshot: ArraySnapshot) {
    const { effects, deadline } = arrayBehaviour.intent(snapshot);
    const { open, outcome } = snapshot.context;
    const wants = (type: string) => effects.some((effect) => effect.type === type);
    const huge = { ...succeeded, outputBytes: LIMITS.arrayOutputBytes + 1 };
    return [
      abort,
      { ...abort, force: true },
      { type: "paused" },
      { type: "resumed" },
      { type: "scaled", parallelism: 2 },
      wants("resolveArray") && [...plans, { type: "unresolvable", failure }],
      wants("gather") && [
        { type: "gathered", outputs: { value: {}, bytes: 2 } },
        { type: "gatherFailed", failure },
      ],
      open > 0 && [succeeded, failed, outcome ? aborted : huge],
      deadline && { type: "deadlinePassed", name: deadline.name },
      arrayBehaviour.step(snapshot, open, 0),
    ].flatMap<object>((each) => each || []);
  }

  let reached: ReturnType<typeof explore<typeof arrayMachine>>;
  beforeAll(() => {
    reached = explore(arrayMachine, {
      inputs: [{ at: 0 }],
      events,
      key: ({ context: { plan, paused, next, open, succeeded, failed, outcome } }) => [
        plan,
        paused,
        next,
        open,
        succeeded,
        failed,
        outcome?.phase,
      ],
    });
  });

  test("the walk takes every state and transition of the definition", () => {
    expect(reached.missed).toEqual([]);
  });

  test("no more shards are open than the parallelism, and none once it has ended", () => {
    for (const snapshot of reached.snapshots)
      expect(snapshot.context.open).toBeLessThanOrEqual(snapshot.matches("Terminal") ? 0 : 2);
  });

  test("an abort admits nothing more, and ends in Aborted unless the outcome was decided", () => {
    for (const from of reached.snapshots) {
      let snapshot = after(arrayMachine, from, abort);
      expect([arrayBehaviour.step(snapshot, 0, 0), arrayBehaviour.intent(snapshot)]).toEqual([
        undefined,
        { effects: [] },
      ]);
      for (let open = from.context.open; open > 0; open--) snapshot = after(arrayMachine, snapshot, aborted);
      expect(stateName(snapshot.value)).toBe(`Terminal.${from.context.outcome?.phase ?? "Aborted"}`);
    }
  });
});
