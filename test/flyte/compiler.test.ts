import { clone } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { definitionOf, findPlan } from "../../src/flyte/compiler/documents.js";
import { asWritten } from "../../src/flyte/compiler/map.js";
import { labelOf } from "../../src/flyte/compiler/names.js";
import { scheduleOf } from "../../src/flyte/compiler/schedule.js";
import { NodeSchema } from "../../src/flyte/idl/core/workflow_pb.js";
import { readPackage } from "../../src/flyte/package.js";
import { stringifyJson } from "../../src/spec/json.js";
import { checkDocument } from "../../src/spec/read.js";
import { evaluateCel } from "../../src/spec/render.js";
import { graphOf } from "../../src/spec/workflow/graph.js";
import { recorded } from "../support/flytekit.js";
import { compiled } from "./support.js";

const libraryOf = async (name: string) => (await readPackage(recorded(`${name}.tgz`))).library;
const nodeOf = (document: any, name: string) => graphOf(document.spec).get(name)!.template as any;
const evaluate = (text: string, scope: object) => evaluateCel(text.slice(3, -2), scope as any);

test.each(["flows", "guide", "special"])("every launch plan of %s is a valid Definition", async (name) => {
  const library = await libraryOf(name);
  expect(library.plans.size).toBeGreaterThan(10);
  for (const plan of library.plans.keys()) checkDocument(definitionOf(plan, undefined, { library, inherited: {} }));
});

test("the documents do not depend on the order in which flytekit wrote its maps and upstream nodes", async () => {
  function reverse(value: any): void {
    if (typeof value !== "object" || value === null || value instanceof Uint8Array) return;
    value.upstreamNodeIds?.reverse();
    value.boundInputs?.reverse();
    for (const [key, each] of Array.isArray(value) ? [] : Object.entries(value).reverse()) {
      delete value[key];
      value[key] = each;
    }
    Object.values(value).forEach(reverse);
  }
  for (const name of ["flows", "guide", "special"]) {
    const library = await libraryOf(name);
    const all = () =>
      [...library.plans.keys()].map((plan) => stringifyJson(definitionOf(plan, undefined, { library, inherited: {} })));
    const before = all();
    for (const part of [library.tasks, library.workflows, library.plans]) part.forEach(reverse);
    expect(all()).toEqual(before);
  }
});

test("nodes have their Python names, and inputs their types and defaults", async () => {
  const chain = await compiled("flows.basics.chain", { x: 5 });
  expect(chain.metadata.generateName).toBe("chain-");
  expect(chain.spec.inputs).toMatchObject({
    x: { type: "int", default: 5 },
    name: { type: "string", default: "half" },
  });
  expect(Object.keys(chain.spec.nodes)).toEqual(["add", "halve", "describe"]);
  const names = async (workflow: string, inputs: object) => Object.keys((await compiled(workflow, inputs)).spec.nodes);
  expect(await names("flows.control.outer", { x: 1 })).toEqual(["inner", "inner-2", "add"]);
  expect(await names("flows.control.mapped", { n: 1 })).toEqual(["count_up", "map_square"]);
  expect(await names("flows.control.launcher", { x: 1 })).toEqual(["chain_plan"]);
  expect(await names("guide.composition.decorated", { word: "w" })).toEqual(["shout", "read-it"]);
});

test("order without data, and an approval, are waited for", async () => {
  expect(nodeOf(await compiled("flows.basics.ordered", { x: 1 }), "add").after).toEqual(["nothing"]);
  const approval = await compiled("flows.control.approval", { x: 1 });
  expect(nodeOf(approval, "go-ahead")).toMatchObject({ after: ["square"], gate: { timeout: 300 } });
  expect(nodeOf(approval, "add").after).toEqual(["go-ahead"]);
  expect(nodeOf(await compiled("flows.control.napping", { x: 1 }), "sleep")).toEqual({ gate: { sleep: 1 } });
});

test("policies become a task's own fields, and a node's overrides win", async () => {
  expect(nodeOf(await compiled("flows.failures.retried", { succeed_on: 0 }), "flaky").task).toMatchObject({
    retries: 2,
    timeout: 120,
  });
  expect(nodeOf(await compiled("flows.control.cached", { x: 1 }), "cached_triple").task.cache).toEqual({
    version: "2",
    serialize: true,
    ignoreInputs: ["note"],
  });
  expect(nodeOf(await compiled("guide.composition.decorated", { word: "w" }), "read-it").task).toMatchObject({
    retries: 1,
    timeout: 300,
    interruptible: true,
    resources: { requests: { cpu: "250m", memory: "100Mi" }, limits: { memory: "1Gi" } },
  });
  expect((await compiled("special.engine.held", { n: 1 })).spec.failFast).toBe(false);

  const placed = await compiled("special.engine.placed");
  const [templated, overridden, train] = ["add", "add-2", "train"].map((name) => nodeOf(placed, name).task);
  expect(templated).toMatchObject({
    labels: { tier: "spot" },
    primaryContainer: "primary",
    pod: { tolerations: [{ key: "spot" }] },
  });
  expect([templated.interruptible, overridden.interruptible]).toEqual([undefined, true]);
  expect(overridden).toMatchObject({
    image: "other:2",
    resources: { limits: { memory: "2Gi" } },
    cache: { version: "7" },
  });
  expect(train).toMatchObject({
    podTemplate: "team",
    nodeSelector: { "k8s.amazonaws.com/accelerator": "nvidia-tesla-t4" },
    pod: {
      volumes: [{ emptyDir: { medium: "Memory", sizeLimit: "1Gi" } }],
      containers: [{ resources: { requests: { "ephemeral-storage": "1Gi" }, limits: { "nvidia.com/gpu": "1" } } }],
    },
  });
});

test("a ratio is the decimal that its author wrote", async () => {
  expect([0.1, 0.75, 0.07, 0.333].map((ratio) => asWritten(Math.fround(ratio)))).toEqual([0.1, 0.75, 0.07, 0.333]);
  const powers = await compiled("guide.composition.powers", { offset: [], base: 1, exponents: [] });
  expect(nodeOf(powers, "map_refuse_odd").task.array.minSuccessRatio).toBe(0.2);
});

test("lists of different lengths fail a map task before any shard starts", async () => {
  const powers = await compiled("guide.composition.powers", { offset: [], base: 1, exponents: [] });
  const [map, check] = [nodeOf(powers, "map_power"), nodeOf(powers, "map_power-lengths")];
  const runs = (exponents: number[]) =>
    [map, check].map(({ when }) => evaluate(when, { inputs: { offset: [1], exponents } }));
  expect([runs([1]), runs([1, 2])]).toEqual([
    [true, false],
    [false, true],
  ]);
  expect(check.gate.fail).toBe('the lists "base" and "exponent" of a map task differ in length');
});

test("a conditional compares floats that JSON has as text", async () => {
  const { inputs } = nodeOf(await compiled("guide.composition.shapes", { x: 1 }), "sign").workflow.nodes.fraction;
  const caseOf = (x: unknown) => evaluate(inputs.case, { inputs: { x, whole: 13 } });
  expect(["-Infinity", 50, "Infinity", "NaN"].map(caseOf)).toEqual([0, 0, 2, 2]);
});

test("5,000 calls of one task fit in a document", async () => {
  const library = await libraryOf("special");
  const workflow = library.workflows.get("special.engine.ten")!;
  const [first] = workflow.nodes;
  workflow.nodes = Array.from({ length: 5000 }, (_, at) => ({ ...clone(NodeSchema, first!), id: `n${at}` }));
  const { spec } = checkDocument(definitionOf("special.engine.ten", undefined, { library, inherited: {} })) as any;
  expect([Object.keys(spec.workflow.templates), graphOf(spec.workflow).size]).toEqual([["add"], 5000]);
});

test.each([
  ["sparkling", { x: 1 }, /task "unsupported.refused.count" cannot run: .* its type, "spark"/],
  ["legacy", { xs: [] }, /"container_array", is the legacy map task/],
  ["referring", { x: 1 }, /task "other.task" is not in the package/],
  ["two_in_a_branch", { x: 1 }, /conditional "twice" calls several tasks/],
  ["two_attributes", { r: { low: 0, high: 10 } }, /conditional "wide" reads ".r" twice/],
])("%s is refused by name", async (name, inputs, message) => {
  await expect(compiled(`unsupported.refused.${name}`, inputs)).rejects.toThrow(message);
});

test("only what a workflow uses is refused", async () => {
  expect((await compiled("unsupported.refused.fine", { x: 1 })).kind).toBe("Workflow");
  expect((await compiled("unsupported.refused.attributes_apart", { r: { low: 0, high: 10 } })).kind).toBe("Workflow");
  expect((await compiled("flows.pods.raw", { a: 1, b: 2 })).kind).toBe("Workflow");
  await expect(compiled("flows.pods.raw", { a: 1, b: 2 }, { isLocal: true })).rejects.toThrow(
    /"shell_sum".*--backend kubernetes/,
  );
});

test("a plan is found by the end of its name, and a Definition's name is a DNS label", async () => {
  const library = await libraryOf("flows");
  expect(["chain", "basics.chain", "chain_plan"].map((name) => findPlan(library, name))).toEqual([
    "flows.basics.chain",
    "flows.basics.chain",
    "chain_plan",
  ]);
  const long = ["a", "b"].map((start) => labelOf(`${start}.${"x_".repeat(50)}`));
  for (const label of [...long, labelOf("数")]) expect(label).toMatch(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/);
  expect(long[0]).not.toBe(long[1]);
});

test("schedules are paused, and give their plan its time", async () => {
  const { plans } = await libraryOf("special");
  const of = (name: string) => scheduleOf(name, plans.get(name)!) as any;
  expect(checkDocument(of("nightly")).spec).toEqual({
    cron: "0 3 * * *",
    paused: true,
    overlap: "Allow",
    ref: "nightly",
    inputs: { at: "${{ run.scheduledTime }}" },
  });
  expect([of("often").spec.cron, of("odd"), of("plus_ten")]).toEqual([
    "*/10 * * * *",
    expect.stringContaining("no Schedule"),
    undefined,
  ]);
  const rule = plans.get("nightly")!.entityMetadata!.schedule!.ScheduleExpression.value as any;
  const crons = ["hours", "@daily", "days", "weekly", "@annually"].map(
    (schedule) => (Object.assign(rule, { schedule }), of("nightly").spec.cron),
  );
  expect(crons).toEqual(["@hourly", "@daily", "@daily", "@weekly", "@yearly"]);
});
