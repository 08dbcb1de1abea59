import { describe, expect } from "vitest";
import { idOf, simulate } from "../support/world.js";
import { job, obey, phases, step, workflow } from "./support.js";

describe("a graph", () => {
  simulate("passes outputs along, and gives its own", async (world) => {
    const pods = obey(world);
    const summary = await world.run(
      workflow("report", {
        inputs: { who: "world" },
        nodes: {
          greet: step({ SAY: "hello ${{ inputs.who }}" }, { when: "${{ nodes.count.outputs.rows > 2 }}" }),
          count: step({ OUT: '{"rows": 9007199254740993}' }),
        },
        outputs: { next: "${{ nodes.count.outputs.rows + 1 }}" },
      }),
    );
    expect(summary).toMatchObject({ kind: "Workflow", phase: "Succeeded", outputs: { next: 9007199254740994n } });
    expect(summary.counts).toMatchObject({ total: 2, succeeded: 2, pending: 0 });
    expect(pods.paths()).toEqual(["count", "greet"]);
    expect(pods.started[1]!.env.SAY).toBe("hello world");
    expect(world.eventsOf("report").filter((type) => type !== "node.started")).toEqual([
      "run.accepted",
      "run.started",
      "node.finished",
      "node.finished",
      "run.finished",
    ]);
  });

  simulate("admits the next step in the commit that ends the one before", async (world) => {
    obey(world);
    await world.run(workflow("chain", { nodes: { a: step(), b: step({}, { after: ["a"] }) } }));
    const commits = world.journal.logs.get("run.default.chain")!.map(({ body }) => JSON.parse(body).records);
    const ending = commits.find((records) => records.some((each: any) => each.event.type === "succeeded"));
    expect(ending.map((each: any) => `${each.path}:${each.event.type}`)).toEqual([
      "a:succeeded",
      ":childEnded",
      ":nodesAdmitted",
      "b:tokenGranted",
    ]);
  });

  simulate("keeps to its parallelism, which gates do not use and a command can change", async (world) => {
    const pods = obey(world);
    const nodes = Object.fromEntries(["a", "b", "c", "d", "e"].map((name) => [name, step({ TAKES: "1m" })]));
    world.submit(workflow("wide", { parallelism: 2, nodes: { nap: { gate: { sleep: "5m" } }, ...nodes } }));
    await world.advance("30s");
    expect(pods.paths()).toEqual(["a", "b"]);
    world.control("wide", { type: "scale", parallelism: 4 });
    await world.advance("1s");
    expect(pods.paths()).toEqual(["a", "b", "c", "d"]);
  });

  simulate("starts nothing while it is paused", async (world) => {
    const pods = obey(world);
    const inner = { nodes: { a: step({ TAKES: "1m" }), b: step({}, { after: ["a"] }) } };
    world.submit(workflow("held", { nodes: { inner: { workflow: inner } } }));
    await world.reach("held", "Started.Running", "inner/a");
    world.control("held", { type: "pause" });
    await world.advance("5m");
    expect(pods.paths()).toEqual(["inner/a"]);
    expect((await world.get("held")).waiting?.reason).toBe("Paused");
    world.control("held", { type: "resume" });
    expect((await world.settled("held")).phase).toBe("Succeeded");
  });

  simulate("takes any text as a node's name, and keeps distinct names distinct", { dataStore: true }, async (world) => {
    const pods = obey(world);
    const names = ["campaña", "campana", "Train", "train", "x".repeat(128), "x".repeat(127), "constructor", "a b.c"];
    const nodes = Object.fromEntries(names.map((name, n) => [name, step({ OUT: `{"n": ${n}}` })]));
    const outputs = { all: names.map((name) => `\${{ nodes["${name}"].outputs.n }}`) };
    expect((await world.run(workflow("names", { nodes, outputs }))).outputs).toEqual({ all: [0, 1, 2, 3, 4, 5, 6, 7] });
    expect(pods.paths().sort()).toEqual(names.toSorted());
  });

  simulate("reads and passes on outputs that are too large for the log", { dataStore: true }, async (world) => {
    const big = "x".repeat(100_000);
    world.cluster.decide = () => ({ type: "succeed", message: JSON.stringify({ big }) });
    const inner = { inputs: { text: { type: "string" } }, nodes: {}, outputs: { size: "${{ size(inputs.text) }}" } };
    const nodes = { a: step(), b: { workflow: inner, inputs: { text: "${{ nodes.a.outputs.big }}" } } };
    const summary = await world.run(workflow("big", { nodes, outputs: "${{ nodes.b.outputs }}" }));
    expect(summary.outputs).toEqual({ size: 100_000 });
    expect(JSON.stringify(world.records("big"))).not.toContain(big);
  });
});

describe("a failure", () => {
  const nodes = { bad: step({ FAIL: true }), slow: step({ TAKES: "1m" }), next: step({}, { after: ["bad"] }) };

  simulate("stops the other nodes at once, and names its node", async (world) => {
    obey(world);
    const summary = await world.run(workflow("w", { nodes: { inner: { workflow: { nodes } } } }));
    expect(summary.failure).toMatchObject({ code: "Error", node: "inner/bad", attempt: 0 });
    expect(phases(summary)).toEqual({
      inner: "Failed",
      "inner/bad": "Failed",
      "inner/slow": "Aborted",
      "inner/next": "Skipped",
    });
  });

  simulate("lets independent nodes finish with failFast off", async (world) => {
    obey(world);
    const summary = await world.run(workflow("w", { failFast: false, nodes }));
    expect(summary.phase).toBe("Failed");
    expect(phases(summary)).toEqual({ bad: "Failed", slow: "Succeeded", next: "Skipped" });
  });

  simulate("still lets a node run that waits for any outcome", async (world) => {
    const pods = obey(world);
    const report = step({ HOW: "${{ nodes.bad.phase }} ${{ nodes.bad.failure.code }}" }, { runIf: "always" });
    const summary = await world.run(workflow("w", { nodes: { bad: nodes.bad, report } }));
    expect(summary.failure?.node).toBe("bad");
    expect(pods.started.at(-1)!.env.HOW).toBe("Failed Error");
  });

  for (const [where, spec, node] of [
    ["when", { nodes: { a: step(), b: step({}, { when: "${{ nodes.a.outputs.rows > 1 }}" }) } }, "b"],
    ["a task", { nodes: { a: step(), b: step({ X: "${{ nodes.a.outputs.rows }}" }) } }, "b"],
    ["a gate", { nodes: { a: step(), b: { gate: { sleep: "${{ nodes.a.outputs.rows }}" } } } }, "b"],
    ["the outputs", { nodes: { a: step() }, outputs: { x: "${{ nodes.a.outputs.rows }}" } }, undefined],
  ] as const) {
    simulate(`of an expression in ${where} shows the expression and the cause`, async (world) => {
      obey(world);
      const { failure } = await world.run(workflow("w", spec));
      expect([failure?.code, failure?.node]).toEqual(["ExpressionError", node]);
      expect(failure?.message).toMatch(/nodes\.a\.outputs\.rows.*No such key: rows/);
    });
  }

  simulate("of an input's type is found when the value is known", async (world) => {
    obey(world);
    const inner = { inputs: { n: { type: "int" } }, nodes: {} };
    const spec = {
      nodes: { a: step({ OUT: '{"n": "3"}' }), b: { workflow: inner, inputs: { n: "${{ nodes.a.outputs.n }}" } } },
    };
    expect((await world.run(workflow("w", spec))).failure).toMatchObject({
      code: "InputInvalid",
      node: "b",
      message: 'inputs.n: must be a whole number, not the text "3"',
    });
  });

  simulate("to give a required input is a rejection that names it", async (world) => {
    const { data } = await world.answerTo(
      world.submit(workflow("w", { inputs: { day: { type: "string" } }, nodes: {} })),
    );
    expect(data.error).toEqual({
      code: "InvalidDocument",
      message: 'spec.inputs: the required input "day" must be given a value',
    });
  });
});

describe("a branch", () => {
  simulate("that is not taken skips all that depends on it, but for a join", async (world) => {
    const pods = obey(world);
    const summary = await world.run(
      workflow("w", {
        inputs: { ship: false },
        nodes: {
          approve: { gate: { approve: "Ship it?" }, when: "${{ inputs.ship }}" },
          deploy: step({}, { after: ["approve"] }),
          tell: step({}, { after: ["deploy"] }),
          shelve: step({}, { when: "${{ !inputs.ship }}" }),
          join: step({ HOW: "${{ nodes.deploy.phase }}" }, { after: ["shelve"], runIf: "anySucceeded" }),
          never: step({}, { after: ["deploy", "tell"], runIf: "anySucceeded" }),
        },
      }),
    );
    expect(summary).toMatchObject({ phase: "Succeeded", counts: { succeeded: 2, skipped: 4 } });
    expect(pods.paths()).toEqual(["shelve", "join"]);
    expect(pods.started[1]!.env.HOW).toBe("Skipped");
    expect(world.events.filter(({ data }) => (data as any).phase === "Skipped")).toHaveLength(4);
  });

  simulate("skips a chain of any length", async (world) => {
    const chain = Array.from({ length: 9000 }, (_, n) => [`n${n + 1}`, { after: [`n${n}`], gate: { sleep: 0 } }]);
    const summary = await world.run(
      workflow("w", { nodes: { n0: step({}, { when: false }), ...Object.fromEntries(chain) } }),
    );
    expect(summary).toMatchObject({ phase: "Succeeded", counts: { skipped: 9001 }, omittedNodes: 8801 });
  });
});

describe("finally", () => {
  const tell = step({
    HOW: "${{ run.phase }}",
    WHY: "${{ run.failure == null ? '' : run.failure.code }}",
    A: "${{ nodes.a.phase }}",
  });

  for (const [how, spec, expected] of [
    ["success", { nodes: { a: step() } }, { HOW: "Succeeded", WHY: "", A: "Succeeded" }],
    ["failure", { nodes: { a: step({ FAIL: true }) } }, { HOW: "Failed", WHY: "Error", A: "Failed" }],
    [
      "deadline",
      { deadline: "1m", nodes: { a: step({ TAKES: "1h" }) } },
      { HOW: "Failed", WHY: "DeadlineExceeded", A: "Aborted" },
    ],
  ] as const) {
    simulate(`runs after ${how}`, async (world) => {
      const pods = obey(world);
      expect((await world.run(workflow("w", { ...spec, finally: { tell } }))).phase).toBe(expected.HOW);
      expect(pods.started.at(-1)).toMatchObject({ path: "tell", env: expected });
    });
  }

  simulate("runs after an abort that comes right behind the submission", async (world) => {
    const pods = obey(world);
    world.submit(workflow("w", { nodes: { a: step({ TAKES: "1h" }) }, finally: { tell } }));
    world.control("w", { type: "abort" });
    expect((await world.settled("w")).phase).toBe("Aborted");
    expect(pods.started.at(-1)).toMatchObject({ path: "tell", env: { HOW: "Aborted" } });
  });

  simulate("runs in a sub-workflow that its parent stops, before the parent's own", async (world) => {
    const pods = obey(world);
    const inner = { nodes: { a: step({ TAKES: "1h" }) }, finally: { tell } };
    await world.run(
      workflow("w", { nodes: { a: step({ FAIL: true, TAKES: "1s" }), inner: { workflow: inner } }, finally: { tell } }),
    );
    expect(pods.paths().slice(2)).toEqual(["inner/tell", "tell"]);
  });

  simulate("fails a workflow that had succeeded, and never hides an earlier failure", async (world) => {
    obey(world);
    const final = { bad: step({ FAIL: true }), other: step({ TAKES: "1s" }) };
    const good = await world.run(workflow("good", { nodes: { a: step() }, finally: final }));
    expect([good.failure?.node, phases(good).other]).toEqual(["bad", "Succeeded"]);
    expect(
      (await world.run(workflow("bad", { nodes: { a: step({ FAIL: true }) }, finally: final }))).failure?.node,
    ).toBe("a");
  });

  simulate("is stopped only by force, at any depth", async (world) => {
    obey(world);
    const inner = { nodes: { a: step({ TAKES: "1h" }) }, finally: { hang: step({ TAKES: "9h" }) } };
    world.submit(
      workflow("w", { nodes: { each: { array: { size: 1 }, workflow: inner } }, finally: { last: step() } }),
    );
    await world.reach("w", "Started.Running", "each/0/a");
    world.control("w", { type: "abort" });
    await world.reach("w", "Started.Running", "each/0/hang");
    world.control("w", { type: "abort" });
    await world.advance("5m");
    expect(world.stateOf("w", "each/0/hang")).toBe("Started.Running");
    world.control("w", { type: "abort", force: true });
    expect(phases(await world.settled("w"))).toEqual({ each: "Aborted", last: "Skipped" });
  });
});

describe("an array in a workflow", () => {
  simulate("runs over a node's output, and tolerates what it may", async (world) => {
    obey(world);
    const array = { items: "${{ nodes.list.outputs.xs }}", minSuccesses: 2 };
    const summary = await world.run(
      workflow("w", {
        nodes: {
          list: step({ OUT: '{"xs": [1, 2, 3]}' }),
          score: step({ OUT: "${{ {'y': item * 10} }}", FAIL: "${{ item == 2 }}" }, {}, { array }),
        },
        outputs: { ys: "${{ nodes.score.outputs.y }}", failed: "${{ nodes.score.failedIndexes }}" },
      }),
    );
    expect(summary).toMatchObject({ outputs: { ys: [10, null, 30], failed: [1] }, failuresWithin: 1 });
    expect((await world.queries.execution({ ...idOf("w"), node: "score", index: 2 })).outputs).toEqual({ y: 30 });
  });

  simulate("that is empty gives an empty list for any name", async (world) => {
    const nodes = { none: { task: job({}, { array: { items: [] } }) } };
    expect((await world.run(workflow("w", { nodes, outputs: { ys: "${{ nodes.none.outputs.y }}" } }))).outputs).toEqual(
      { ys: [] },
    );
  });

  simulate("maps over a sub-workflow, and locates a failure within it", async (world) => {
    obey(world);
    const inner = {
      inputs: { x: { type: "int" } },
      nodes: { double: step({ OUT: "${{ {'y': inputs.x * 2} }}", FAIL: "${{ inputs.x < 0 }}" }) },
      outputs: { y: "${{ nodes.double.outputs.y }}" },
    };
    const spec = (items: number[]) => ({
      nodes: { each: { array: { items }, inputs: { x: "${{ item }}" }, workflow: inner } },
      outputs: { ys: "${{ nodes.each.outputs.y }}" },
    });
    expect((await world.run(workflow("good", spec([1, 2, 3])))).outputs).toEqual({ ys: [2, 4, 6] });
    expect((await world.run(workflow("bad", spec([1, -1])))).failure).toMatchObject({
      code: "Error",
      node: "each/1/double",
    });
  });
});
