import { beforeAll, describe, expect, test } from "vitest";
import { stateName, type Effect } from "../../src/machines/execution.js";
import { taskBehaviour } from "../../src/machines/task/intent.js";
import { taskMachine, type TaskSnapshot } from "../../src/machines/task/machine.js";
import { DEFAULTS, policyOf } from "../../src/machines/task/policy.js";
import type { TaskEvent } from "../../src/machines/task/types.js";
import type { CacheSummary } from "../../src/spec/summary.js";
import type { PolicyFields } from "../../src/spec/task.js";
import { after, explore, scenario } from "./support.js";

const failure = { code: "Error", blame: "user", message: "it exited with 1" } as const;
const outputs = { value: {}, bytes: 2 };
const lookup = {} as CacheSummary;
const plugin = { id: "pod", version: 1, state: {} };
const resource = { apiVersion: "v1", kind: "Pod", name: "job", uid: "uid", graceMs: 5000 };

const eventsOf = (attempt: number) =>
  ({
    granted: { type: "tokenGranted", attempt },
    released: { type: "tokenReleased", attempt },
    created: { type: "created", attempt, resource, plugin },
    running: { type: "progressed", attempt, phase: "running" },
    succeeded: { type: "succeeded", attempt, active: false, outputs },
    completed: { type: "completed", attempt, active: false, outputsIn: "files" },
    failed: { type: "failed", attempt, failure, permanent: false, active: false },
    stopped: { type: "stopped", attempt },
    removed: { type: "removed", attempt },
  }) as const;
const { granted, released, created, running, succeeded, completed, failed, stopped, removed } = eventsOf(0);
const abort = { type: "abortRequested" } as const;
const backedOff = { type: "deadlinePassed", name: "backoff", attempt: 0 } as const;

const inputOf = (fields: PolicyFields) => ({ at: 0, policy: policyOf(fields, DEFAULTS) });
const taskWith = (fields: PolicyFields) => scenario(taskBehaviour, inputOf(fields));
const given = taskWith({});
const givenPooled = taskWith({ pool: "gpus", retries: 1 });

test("the top-level states are exactly the four", () => {
  expect(Object.keys(taskMachine.states)).toEqual(["NotStarted", "AllocationTokenAcquired", "Started", "Terminal"]);
});

describe("tokens", () => {
  const resumed = { type: "resumed" } as const;
  const paused = { type: "paused" } as const;

  test("with no pool the token is a step of the same commit, and with one it is asked for", () => {
    expect(given(paused).when(resumed)).toMatchObject({ step: granted, effects: [] });
    expect(givenPooled(paused).when(resumed)).toMatchObject({ step: undefined, effects: ["acquireToken 0"] });
  });

  test("a grant that comes during a pause is answered with a release", () => {
    expect(givenPooled(paused).when(granted)).toMatchObject({ ignored: true, effects: ["releaseToken 0"] });
  });

  test("the release that a pause set off does not cancel the debt of the next request", () => {
    expect(givenPooled(paused, resumed, released).when(abort).effects).toEqual(["releaseToken 0"]);
  });

  test("a result does not wait for sidecars, but the token does", () => {
    const history = [granted, created, { ...succeeded, active: true }] as const;
    expect(givenPooled(granted, created).when(history[2])).toMatchObject({ phase: "Succeeded", effects: ["stop 0"] });
    expect(givenPooled(...history).when(stopped).effects).toEqual(["remove 0", "releaseToken 0"]);
  });
});

describe("an attempt", () => {
  test("that is aborted during its create is looked for, and then stopped", () => {
    expect(given(granted).when(abort)).toMatchObject({ state: "Started.Stopping", effects: ["locate 0"] });
    expect(given(granted, abort).when(created)).toMatchObject({ state: "Started.Stopping", effects: ["stop 0"] });
  });

  test("never moves backwards, and says nothing twice", () => {
    for (const phase of ["queued", "initializing", "running"] as const)
      expect(given(granted, created, running).when({ ...running, phase }).ignored).toBe(true);
  });

  test("keeps its first outcome", () => {
    expect(given(granted, created, succeeded).when(failed).ignored).toBe(true);
    expect(given(granted, created, completed).when(failed).ignored).toBe(true);
    expect(given(granted, created, abort).when(succeeded).ignored).toBe(true);
    expect(given(granted, created, succeeded).when(abort).ignored).toBe(true);
  });

  test("that failed is not followed while it may run, until its stop deadline", () => {
    const stillRuns = { ...failed, active: true, at: 1000 };
    const deadline = { name: "stop", attempt: 0, at: 66_000 } as const;
    expect(givenPooled(granted, created).when(stillRuns)).toMatchObject({ effects: ["stop 0"], deadline });
    expect(givenPooled(granted, created, stillRuns).when({ type: "deadlinePassed", ...deadline })).toMatchObject({
      state: "NotStarted.BackingOff",
      effects: ["remove 0", "releaseToken 0"],
    });
  });

  test("is cleaned up beside the next, which its late events do not touch", () => {
    const second = [granted, created, failed, backedOff, eventsOf(1).granted, eventsOf(1).created, eventsOf(1).running];
    expect(givenPooled(granted, created, failed).when(backedOff).effects).toEqual([
      "acquireToken 1",
      "remove 0",
      "releaseToken 0",
    ]);
    for (const late of [succeeded, failed, stopped, created, { ...backedOff, name: "timeout" } as const])
      expect(givenPooled(...second).when(late).ignored).toBe(true);
  });

  test("is clean only when its pod and its token are both gone", () => {
    expect(givenPooled(granted, created, succeeded).when(removed).clean).toBe(false);
    expect(givenPooled(granted, created, succeeded, removed).when(released)).toMatchObject({
      clean: true,
      effects: [],
    });
  });
});

test("each state has the earliest of its own deadlines", () => {
  const timed = taskWith({ queueTimeout: "10s", timeout: "20s", deadline: "25s" });
  expect(timed(granted).when(created).deadline).toMatchObject({ name: "queueTimeout", at: 10_000 });
  expect(timed(granted, created).when({ ...running, at: 3000 }).deadline).toMatchObject({
    name: "timeout",
    at: 23_000,
  });
  expect(timed(granted, created).when({ ...running, at: 9000 }).deadline).toMatchObject({
    name: "deadline",
    at: 25_000,
  });
  expect(timed(granted, created).when(completed).deadline).toBeUndefined();
});

describe("in every state that can be reached", () => {
  const timed = { queueTimeout: "1s", timeout: "1s", retries: 1 } as const;

  /** What the host may report of an effect. The first is what it reports when all goes well. */
  function resultsOf(effect: Effect): TaskEvent[] {
    const attempt = "attempt" in effect ? effect.attempt : 0;
    const of = eventsOf(attempt);
    const refused = { ...of.failed, permanent: true };
    const delays = (["Quota", "CreateRefused", "ApiUnavailable"] as const).map(
      (reason) => ({ type: "createDelayed", attempt, reason, message: "" }) as const,
    );
    const results: Partial<Record<Effect["type"], TaskEvent[]>> = {
      resolvePolicy: [
        ...[{}, { cache: {} }].map((fields) => ({ type: "policyResolved", policy: inputOf(fields).policy }) as const),
        { type: "unresolvable", failure },
      ],
      checkCache: [
        { type: "cacheMissed", lookup },
        { type: "cacheHit", lookup, outputs },
        { type: "cacheBusy", behind: "another" },
        { type: "unresolvable", failure },
      ],
      closeCache: [{ type: "cacheClosed" }],
      acquireToken: [of.granted, refused],
      releaseToken: [of.released],
      launch: [of.created, refused, ...delays],
      locate: [of.created, of.stopped],
      collect: [
        { type: "collected", attempt, outputs },
        { type: "collectFailed", attempt, failure, permanent: false },
      ],
      stop: [of.stopped, { type: "deleted", attempt, savedLogs: [] }],
      remove: [of.removed],
    };
    return results[effect.type]!;
  }

  function sightingsOf(attempt: number): TaskEvent[] {
    const of = eventsOf(attempt);
    return [
      ...(["queued", "initializing", "running"] as const).map((phase) => ({ ...of.running, phase, plugin })),
      ...[of.succeeded, of.completed, of.failed].flatMap((verdict) => [verdict, { ...verdict, active: true }]),
      of.stopped,
      { type: "pluginMigrated", plugin },
    ];
  }

  function events(snapshot: TaskSnapshot) {
    const { effects, deadline } = taskBehaviour.intent(snapshot);
    const current = snapshot.context.attempts.at(-1);
    return [
      abort,
      ...(snapshot.matches("NotStarted") ? [{ type: "paused" }, { type: "resumed" }] : []),
      ...(current?.owesToken && snapshot.matches({ NotStarted: "WaitingForToken" })
        ? [eventsOf(current.number).released]
        : []),
      ...effects.flatMap(resultsOf),
      ...(current?.resource && current.active ? sightingsOf(current.number) : []),
      deadline && { type: "deadlinePassed", ...deadline, at: 0 },
      taskBehaviour.step(snapshot, 0),
    ].filter((event) => event !== undefined);
  }

  let reached: ReturnType<typeof explore<typeof taskMachine>>;
  beforeAll(() => {
    reached = explore(taskMachine, {
      inputs: [{ at: 0 }, inputOf({ ...timed, pool: "gpus" }), inputOf({ deadline: "1s", retries: 1, cache: {} })],
      events,
      key: ({ context: { attempts, outcome, paused, cache } }) => [
        cache?.open,
        attempts.map((each) => [each.owesToken, each.active, each.closed, each.removed, !each.resource]),
        outcome?.phase,
        paused,
      ],
    });
  });

  test("the walk takes every state and transition of the definition", () => {
    expect(reached.missed).toEqual([]);
  });

  test("at most one attempt may run, and it keeps its token and its pod's finalizer", () => {
    for (const snapshot of reached.snapshots) {
      const { attempts } = snapshot.context;
      expect(attempts.slice(0, -1).filter((each) => each.active || !each.closed)).toEqual([]);
      const lettingGo = taskBehaviour
        .intent(snapshot)
        .effects.filter(({ type }) => type === "releaseToken" || type === "remove");
      expect(lettingGo.filter((effect) => "attempt" in effect && attempts[effect.attempt]!.active)).toEqual([]);
    }
  });

  test("an abort ends in Aborted unless the outcome was decided, and in either case clean", () => {
    for (const from of reached.snapshots) {
      let snapshot = after(taskMachine, from, abort);
      for (let effect, done = 0; (effect = taskBehaviour.intent(snapshot).effects[0]) && done < 20; done++)
        snapshot = after(taskMachine, snapshot, resultsOf(effect)[0]!);
      expect([stateName(snapshot.value), taskBehaviour.status(snapshot).clean, taskBehaviour.intent(snapshot)]).toEqual(
        [`Terminal.${from.context.outcome?.phase ?? "Aborted"}`, true, { effects: [] }],
      );
    }
  });
});
