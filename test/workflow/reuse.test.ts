import { describe, expect } from "vitest";
import { idOf, ROUGH, simulate, task, World } from "../support/world.js";
import { definition, job, obey, phases, recover, step, workflow } from "./support.js";

const define = async (world: World, name: string, spec: object) =>
  (await world.answerTo(world.submit(definition(name, spec)))).data;
const refusal = async (world: World, document: object) => (await world.answerTo(world.submit(document))).data.error;

const scale = (factor: number) => ({
  inputs: { x: { type: "int" }, plus: 0 },
  fixedInputs: { factor },
  task: job({ OUT: "${{ {'y': inputs.x * inputs.factor + inputs.plus} }}" }),
});

describe("a definition", () => {
  simulate("gets a new version only when it changes, and old ones stay", async (world) => {
    obey(world);
    const answers = [];
    for (const factor of [2, 2, 3]) answers.push(await define(world, "scale", scale(factor)));
    expect(answers.map(({ version, duplicate }) => [version, duplicate])).toEqual([
      [1, false],
      [1, true],
      [2, false],
    ]);
    world.restart();
    const run = (name: string, ref: string) => world.run({ ...task(name), spec: { ref, inputs: { x: 5 } } });
    expect(await run("latest", "scale")).toMatchObject({
      kind: "Task",
      outputs: { y: 15 },
      definition: { name: "scale", version: 2 },
    });
    expect((await run("first", "scale@1")).outputs).toEqual({ y: 10 });
    expect(await world.queries.definitions({ namespace: "default" })).toMatchObject([
      { name: "scale", version: 2, inputs: { x: { type: "int" } } },
    ]);
  });

  simulate(
    "is found by a run that is submitted right behind it",
    { faults: { delayMs: 50, lostAcks: 0.5 } },
    async (world) => {
      obey(world);
      for (const factor of [2, 3, 4]) {
        world.submit(definition("scale", scale(factor)));
        world.submit({ ...task(`by-${factor}`), spec: { ref: "scale", inputs: { x: 1 } } });
      }
      await world.settle();
      for (const factor of [2, 3, 4]) expect((await world.get(`by-${factor}`)).outputs).toEqual({ y: factor });
      expect((await world.queries.definition({ namespace: "default", ref: "scale" })).version).toBe(3);
    },
  );

  simulate("is pinned when a run starts, also for its child runs", async (world) => {
    obey(world);
    await define(world, "scale", scale(2));
    await define(world, "outer", {
      workflow: { nodes: { a: { ref: "scale", inputs: { x: 1 } } }, outputs: "${{ nodes.a.outputs }}" },
    });
    const nodes = {
      nap: { gate: { sleep: "1m" } },
      inline: { after: ["nap"], ref: "scale", inputs: { x: 1 } },
      child: { after: ["nap"], ref: "outer", childRun: true },
    };
    world.submit(
      workflow("w", { nodes, outputs: { ys: ["${{ nodes.inline.outputs.y }}", "${{ nodes.child.outputs.y }}"] } }),
    );
    await world.reach("w", "Started.Sleeping", "nap");
    await define(world, "scale", scale(100));
    world.restart();
    const summary = await world.settled("w");
    expect(summary.outputs).toEqual({ ys: [2, 2] });
    expect((await world.get(summary.nodes![2]!.childRun!)).parent).toEqual({
      name: "w",
      uid: summary.uid,
      node: "child",
    });
  });

  simulate("is checked against each call before anything runs", async (world) => {
    await define(world, "scale", scale(2));
    await define(world, "ping", { workflow: { nodes: { a: { ref: "pong" } } } });
    await define(world, "pong", { workflow: { nodes: { a: { ref: "ping" } } } });
    await define(world, "other/secret", scale(2));
    for (const [node, message] of [
      [{ ref: "scale" }, 'spec.nodes.a.inputs: the required input "x" must be given a value'],
      [{ ref: "scale", inputs: { x: 1, pluss: 1 } }, 'spec.nodes.a.inputs.pluss: unknown input; did you mean "plus"?'],
      [{ ref: "scale", inputs: { x: 1, factor: 9 } }, "spec.nodes.a.inputs.factor: is fixed by the definition"],
      [{ ref: "scale", inputs: { x: "1" } }, "spec.nodes.a.inputs.x: must be a whole number"],
      [{ ref: "scale@2" }, "there is no definition scale@2"],
      [{ ref: "secret" }, "there is no definition secret in the namespace default"],
      [{ ref: "ping" }, "ping@1 -> pong@1 -> ping@1"],
    ] as const) {
      expect((await refusal(world, workflow("w", { nodes: { a: node } }))).message).toContain(message);
    }
  });

  simulate("can be mapped over, also where it is an array itself", async (world) => {
    obey(world);
    await define(world, "row", {
      inputs: { n: 1 },
      task: job({ OUT: "${{ {'y': inputs.n * item} }}" }, { array: { items: [1, 2] } }),
    });
    const nodes = { table: { ref: "row", array: { items: [10, 20] }, inputs: { n: "${{ item }}" } } };
    expect((await world.run(workflow("w", { nodes, outputs: "${{ nodes.table.outputs }}" }))).outputs).toEqual({
      y: [
        [10, 20],
        [20, 40],
      ],
    });
  });
});

describe("a child run", () => {
  const parent = workflow("w", { nodes: { child: { ref: "slow", childRun: true } } });
  const slow = {
    workflow: { nodes: { a: step({ TAKES: "1m" }), b: step({}, { after: ["a"] }) }, finally: { tidy: step() } },
  };
  const childName = async (world: World) => {
    await world.reach("w", "Started.Running", "child");
    return (await world.get("w")).nodes![0]!.childRun!;
  };

  simulate("is paused and aborted with its parent, which waits for it", async (world) => {
    const pods = obey(world);
    await define(world, "slow", slow);
    world.submit(parent);
    const child = await childName(world);
    await world.reach(child, "Started.Running", "a");
    world.control("w", { type: "pause" });
    await world.advance("5m");
    world.control("w", { type: "abort" });
    await world.reach("w", "Terminal.Aborted");
    expect(world.stateOf(child)).toBe("Terminal.Aborted");
    expect(pods.paths(child)).toEqual(["a", "tidy"]);
  });

  simulate("that somebody aborts fails its node", async (world) => {
    obey(world);
    await define(world, "slow", slow);
    world.submit(parent);
    world.control(await childName(world), { type: "abort" });
    expect((await world.settled("w")).failure).toMatchObject({ code: "ChildRunAborted", node: "child" });
  });

  for (const aborts of [false, true]) {
    simulate(`starts once, whenever the engine dies${aborts ? " and the parent is aborted" : ""}`, async () => {
      for (let ms = 0; ms < 30; ms++) {
        const world = new World({ seed: ms });
        const pods = obey(world);
        await define(world, "slow", slow);
        world.submit(parent);
        await world.advance(ms);
        world.restart();
        if (aborts) world.control("w", { type: "abort" });
        expect((await world.settled("w")).phase).toBe(aborts ? "Aborted" : "Succeeded");
        await world.check();
        expect(pods.paths().filter((path) => path === "b")).toHaveLength(aborts ? 0 : 1);
      }
    });
  }
});

describe("a dynamic step", () => {
  const makes = (spec: object) => ({ dynamic: job({ OUT: JSON.stringify(spec).replaceAll("${{", "${{ '${{' }}") }) });
  const made = {
    nodes: { a: step({ OUT: '{"n": 1}' }), ok: { gate: { approve: "" } } },
    outputs: { n: "${{ nodes.a.outputs.n + 1 }}" },
  };

  simulate("runs the workflow that its task gives, in its place", { faults: ROUGH }, async (world) => {
    const pods = obey(world);
    world.submit(workflow("w", { nodes: { plan: makes(made) }, outputs: "${{ nodes.plan.outputs }}" }));
    world.control("w", { type: "signal", node: "plan/ok", approve: true });
    await world.reach("w", "Started", "plan");
    world.restart();
    expect((await world.settled("w")).outputs).toEqual({ n: 2 });
    expect(pods.paths()).toEqual(["plan/@generate", "plan/a"]);
  });

  simulate("fails on a workflow that is not valid, before any of it runs", async (world) => {
    const pods = obey(world);
    const summary = await world.run(
      workflow("w", { nodes: { plan: makes({ nodes: { a: step({}, { after: ["a"] }) } }) } }),
    );
    expect(summary.failure).toMatchObject({
      code: "WorkflowInvalid",
      node: "plan",
      message: expect.stringContaining("a -> a"),
    });
    expect(pods.paths()).toEqual(["plan/@generate"]);
  });

  simulate("fails with its task", async (world) => {
    obey(world);
    expect(
      (await world.run(workflow("w", { nodes: { plan: { dynamic: job({ FAIL: true }) } } }))).failure,
    ).toMatchObject({ code: "Error", node: "plan/@generate" });
  });

  simulate("that makes itself ends at the limit on depth", async (world) => {
    const again = { nodes: { again: { dynamic: job() } } };
    world.cluster.decide = () => ({ type: "succeed", message: JSON.stringify(again) });
    expect((await world.run(workflow("w", again))).failure?.code).toBe("TooDeep");
  });
});

describe("a recovery", () => {
  const scoring = {
    inputs: { factor: 10, memory: "1Gi" },
    nodes: {
      list: step({ OUT: '{"xs": [1, 2, 3]}' }),
      ok: { after: ["list"], gate: { approve: "" } },
      off: step({}, { when: "${{ inputs.factor < 0 }}" }),
      aside: step({}, { after: ["list", "off"], runIf: "anySucceeded" }),
      score: step(
        { OUT: "${{ {'y': item * inputs.factor} }}", FAIL: "${{ item == 2 }}" },
        { after: ["ok"] },
        {
          array: { items: "${{ nodes.list.outputs.xs }}", minSuccesses: 1 },
          resources: { limits: { memory: "${{ inputs.memory }}" } },
        },
      ),
      reduce: step({ OUT: "${{ {'ys': nodes.score.outputs.y} }}" }),
    },
    finally: { tidy: step() },
    outputs: "${{ nodes.reduce.outputs }}",
  };
  const fixed = (spec: any) => ((spec.nodes.score.task.image = "fixed"), spec);
  const runFirst = async (world: World) => {
    world.submit(workflow("first", scoring));
    world.control("first", { type: "signal", node: "ok", approve: true });
    expect((await world.settled("first")).outputs).toEqual({ ys: [10, null, 30] });
  };

  simulate("runs only a tolerated failure and what used it, and keeps an approval", async (world) => {
    const pods = obey(world);
    await runFirst(world);
    const second = await recover(world, "first", "second", (spec) =>
      fixed({ ...spec, inputs: { factor: 10, memory: "8Gi" } }),
    );
    expect(await world.queries.previewRecovery({ ...idOf("first"), document: second })).toMatchObject({
      keep: 3,
      nodes: ["score", "reduce", "tidy"],
    });
    const summary = await world.run(second);
    expect(summary.outputs).toEqual({ ys: [10, 20, 30] });
    expect(pods.paths("second")).toEqual(["score/1", "reduce", "tidy"]);
    expect(summary.nodes!.filter((node) => node.kept).map((node) => node.name)).toEqual(["list", "ok", "aside"]);
    expect((await world.queries.execution({ ...idOf("second"), node: "list" })).outputs).toEqual({ xs: [1, 2, 3] });
  });

  simulate("of a recovery keeps what both had", async (world) => {
    const pods = obey(world);
    await runFirst(world);
    await world.run(await recover(world, "first", "second"));
    expect((await world.run(await recover(world, "second", "third", fixed))).outputs).toEqual({ ys: [10, 20, 30] });
    expect(pods.paths("third")).toEqual(["score/1", "reduce", "tidy"]);
  });

  simulate("runs again what read an input that has changed", async (world) => {
    const pods = obey(world);
    await runFirst(world);
    const second = await recover(world, "first", "second", (spec) =>
      fixed({ ...spec, inputs: { factor: 7, memory: "1Gi" } }),
    );
    expect((await world.run(second)).outputs).toEqual({ ys: [7, 14, 21] });
    expect(pods.paths("second")).not.toContain("list");
  });

  simulate("runs again a node that had succeeded and was given other work", async (world) => {
    const pods = obey(world);
    const nodes = { a: step(), each: step({}, {}, { array: { size: 2 } }), same: step(), bad: step({ FAIL: true }) };
    await world.run(workflow("first", { failFast: false, nodes }));
    const change = (spec: any) => {
      for (const name of ["a", "each"]) spec.nodes[name].task.command = ["other"];
      spec.nodes.same.task.image = "newer";
      return spec;
    };
    await world.run(await recover(world, "first", "second", change));
    expect(pods.paths("second").sort()).toEqual(["a", "bad", "each/0", "each/1"]);
  });

  simulate("goes into sub-workflows and child runs", async (world) => {
    const pods = obey(world);
    const inner = { nodes: { a: step(), b: step({ FAIL: true }, { after: ["a"] }) } };
    await define(world, "inner", { workflow: inner });
    await world.run(
      workflow("first", {
        failFast: false,
        nodes: { inline: { workflow: inner }, child: { ref: "inner", childRun: true } },
      }),
    );
    inner.nodes.b.task.image = "fixed";
    await define(world, "inner", { workflow: inner });
    const before = pods.started.length;
    const summary = await world.run(
      await recover(world, "first", "second", (spec) => ((spec.nodes.inline.workflow = inner), spec)),
    );
    expect(phases(summary)).toEqual({
      inline: "Succeeded",
      "inline/a": "Succeeded",
      "inline/b": "Succeeded",
      child: "Succeeded",
    });
    expect(pods.paths().slice(before).sort()).toEqual(["b", "inline/b"]);
  });

  simulate("trusts nothing that came after a node which runs again", async (world) => {
    const pods = obey(world);
    const each = step(
      { FAIL: "${{ item == 1 }}" },
      { after: ["prepare"], runIf: "always" },
      { array: { size: 2, failFast: false } },
    );
    await world.run(workflow("first", { nodes: { prepare: step({ FAIL: true }), each } }));
    await world.run(await recover(world, "first", "second"));
    expect(pods.paths("second")).toEqual(["prepare", "each/0", "each/1"]);
  });
});
