import { beforeAll, describe, expect, test } from "vitest";
import { childRunBehaviour, childRunMachine } from "../../src/machines/child-run/machine.js";
import { inline, stateName } from "../../src/machines/execution.js";
import { gateBehaviour } from "../../src/machines/gate/intent.js";
import { gateMachine } from "../../src/machines/gate/machine.js";
import { workflowBehaviour } from "../../src/machines/workflow/intent.js";
import { workflowMachine, type WorkflowSnapshot } from "../../src/machines/workflow/machine.js";
import { GENERATOR } from "../../src/machines/workflow/types.js";
import { after, explore } from "./support.js";

const failure = { code: "Error", blame: "user", message: "it failed" };
const outputs = inline({});
const abort = { type: "abortRequested" };
const force = { ...abort, force: true };
const controls = [abort, force, { type: "paused" }, { type: "resumed" }];
const present = (events: unknown[]) => events.flatMap<object>((each: any) => each || []);
const isOver = ({ value }: { value: any }) => stateName(value).startsWith("Terminal");

describe("every path of a gate", () => {
  const plans = [{ sleepMs: 5 }, { sleepMs: 5, timeoutMs: 1 }, {}, { type: "string", timeoutMs: 1 }];
  const signals = [{ approve: true }, { approve: false }, { value: "text" }];
  const { snapshots, missed } = explore(gateMachine, {
    inputs: [{ at: 0 }],
    events(snapshot) {
      const { effects, deadline } = gateBehaviour.intent(snapshot);
      return present([
        controls,
        effects.length > 0 && [...plans.map((plan) => ({ type: "opened", plan })), { type: "unresolvable", failure }],
        signals.map((signal) => ({ type: "signalled", signal })),
        deadline && { type: "deadlinePassed", name: deadline.name },
      ]);
    },
    key: ({ context }) => context,
  });

  test("the walk takes every state and transition of the definition", () => {
    expect(missed).toEqual([]);
  });

  test("only its sleep or a signal that fits lets it through", () => {
    const passed = snapshots.filter((each) => each.matches({ Terminal: "Succeeded" }));
    expect(passed.map(({ context: { plan, signal } }) => [plan, signal])).toEqual([
      [plans[0], undefined],
      [plans[2], signals[0]],
      [plans[3], signals[2]],
    ]);
  });

  test("an abort ends it at once, and changes no outcome", () => {
    for (const from of snapshots)
      expect(after(gateMachine, from, abort).context.outcome).toEqual(from.context.outcome ?? { phase: "Aborted" });
  });
});

describe("every path of a child run", () => {
  const ends = [
    { phase: "Succeeded", outputs },
    { phase: "Failed", failure },
  ].map((outcome) => ({ type: "childRunEnded", outcome }));
  const { snapshots, missed } = explore(childRunMachine, {
    inputs: [{ at: 0 }],
    events: () => [...controls, { type: "childRunStarted", name: "child", uid: "1" }, ...ends],
    key: ({ context }) => ({ ...context, round: 0 }),
  });

  test("the walk takes every state and transition of the definition", () => {
    expect(missed).toEqual([]);
  });

  test("it starts or follows its child until that has ended, and no longer", () => {
    for (const each of snapshots) expect(childRunBehaviour.intent(each).effects).toHaveLength(isOver(each) ? 0 : 1);
  });

  test("an abort waits for the child, and then stands however that ended", () => {
    for (const from of snapshots.filter((each) => !isOver(each))) {
      const stopping = after(childRunMachine, from, abort);
      expect(stateName(stopping.value)).toBe("Started.Stopping");
      for (const end of ends) expect(stateName(after(childRunMachine, stopping, end).value)).toBe("Terminal.Aborted");
    }
  });
});

describe("every path of a workflow", () => {
  const task = { image: "local/busybox:1" };
  const workflow = {
    nodes: { first: { task }, second: { task, after: ["first"], when: "${{ true }}" } },
    finally: { last: { task, when: "${{ true }}" } },
  };
  const plan = { inputs: outputs, parallelism: 1, failFast: true };
  const plans = [plan, { ...plan, failFast: false, deadlineMs: 1, cache: { version: "", serialize: true } }];
  const lookup = { key: "key", status: "miss" };
  const answers: Record<string, object[]> = {
    expand: [
      { type: "expanded", workflow, definitions: {} },
      { type: "unresolvable", failure },
    ],
    bind: [...plans.map((each) => ({ type: "bound", plan: each })), { type: "unresolvable", failure }],
    checkCache: [
      { type: "cacheBusy", behind: "other" },
      { type: "cacheMissed", lookup },
      { type: "cacheHit", lookup: { ...lookup, status: "hit" }, outputs },
    ],
    closeCache: [{ type: "cacheClosed" }],
    evaluateOutputs: [
      { type: "gathered", outputs },
      { type: "gatherFailed", failure },
    ],
  };

  /** With one at a time, it is the first that has not ended. */
  function openNode({ context: { plan, progress } }: WorkflowSnapshot) {
    if (progress.open === 0) return undefined;
    return plan ? ["first", "second", "last"].find((name) => !progress.ended.has(name)) : GENERATOR;
  }

  /** What happens with no command from outside. */
  function progressOf(snapshot: WorkflowSnapshot) {
    const { effects, deadline } = workflowBehaviour.intent(snapshot);
    const { round, progress } = snapshot.context;
    const child = openNode(snapshot);
    const ends = [
      { phase: "Succeeded" },
      { phase: "Failed", failure },
      workflowBehaviour.status(snapshot).halt && { phase: "Aborted" },
    ];
    const decisions = [true, false, failure].map((result) => ({ type: "decided", round, results: [result] }));
    return present([
      ...effects.map(({ type }) => (type === "decide" ? decisions : answers[type])),
      child && present(ends).map((end) => ({ type: "childEnded", child, ...end })),
      deadline && { type: "deadlinePassed", name: deadline.name },
      workflowBehaviour.step(snapshot, progress.open),
    ]);
  }

  let reached: ReturnType<typeof explore<typeof workflowMachine>>;
  beforeAll(() => {
    reached = explore(workflowMachine, {
      inputs: [{ at: 0, workflow }, { at: 0 }],
      events: (snapshot) => [...controls, { type: "scaled", parallelism: 1 }, ...progressOf(snapshot)],
      key: ({ context: { plan, progress, paused, forced, halted, firstFailure, outcome, cache } }) => [
        [plan?.failFast, paused, forced, halted, firstFailure !== undefined, outcome?.phase, cache?.open],
        [progress.ended.size, progress.ended.get("first"), progress.open, progress.undecided, progress.ready],
      ],
    });
  });

  test("the walk takes every state and transition of the definition", () => {
    // The walk cannot see what happens at birth, nor a state that is left as soon as it is entered.
    expect(reached.missed).toEqual(["workflow.NotStarted.Generating on always 0", "concluding"]);
  });

  test("it is never stuck, unless it is paused", () => {
    const stuck = reached.snapshots.filter(
      (each) => !isOver(each) && !each.context.paused && progressOf(each).length === 0,
    );
    expect(stuck.map(({ value }) => stateName(value))).toEqual([]);
  });

  test("no node is open once it has ended, and no command changes its outcome", () => {
    for (const from of reached.snapshots.filter(isOver)) {
      expect(from.context.progress.open).toBe(0);
      for (const command of controls)
        expect(after(workflowMachine, from, command).context.outcome).toEqual(from.context.outcome);
    }
  });

  test("a forced abort admits nothing more", () => {
    for (const from of reached.snapshots)
      expect(workflowBehaviour.step(after(workflowMachine, from, force), 0)).toBeUndefined();
  });
});
