import { expect, test } from "vitest";
import { checkDocument } from "../../src/spec/read.js";
import { evaluateCel } from "../../src/spec/render.js";
import { simulate } from "../support/world.js";
import { definition, job, obey, step, workflow } from "./support.js";

simulate("a node's fields lie over those of its template, and so do its task's", async (world) => {
  const { started } = obey(world);
  world.submit(definition("stored", { task: job({ WHO: "stored" }) }));
  const templates = {
    greet: { task: job({ WHO: "${{ inputs.who }}", OUT: '{"to": "next"}' }, { inputs: { who: "nobody" } }) },
    call: { after: ["second"], ref: "stored" },
  };
  const nodes = {
    first: { use: "greet" },
    second: { use: "greet", task: { inputs: { who: "${{ nodes.first.outputs.to }}" } } },
    never: { use: "greet", when: false },
  };
  world.submit(workflow("w", { templates, nodes: { ...nodes, third: { use: "call" } } }));
  expect((await world.settled("w")).phase).toBe("Succeeded");
  expect(started.map(({ path, env }) => `${path} ${env.WHO}`)).toEqual(["first nobody", "second next", "third stored"]);
});

simulate("a cached workflow misses when a template changes", async (world) => {
  const { paths } = obey(world);
  for (const [name, WHO] of Object.entries({ one: "a", two: "a", three: "b" })) {
    world.submit(workflow(name, { cache: {}, templates: { t: step({ WHO }) }, nodes: { n: { use: "t" } } }));
    await world.settled(name);
  }
  expect([paths("two"), paths("three")]).toEqual([[], ["n"]]);
});

test.each([
  [{ templates: { greet: step() }, nodes: { a: { use: "gret" } } }, /nodes.a.use: there is no template "gret".*greet/],
  [{ nodes: { a: { use: "constructor" } } }, /there is no template/],
  [{ templates: { a: step(), b: { use: "a" } }, nodes: {} }, /a template cannot use another/],
  [{ templates: { t: step({ X: "${{ inputs.x }}" }) }, nodes: { a: { use: "t" } } }, /nodes.a.task.env.X/],
])("%j is refused", (spec, message) => {
  expect(() => checkDocument(workflow("w", spec))).toThrow(message);
});

test("templates within templates cannot make a small document stand for a huge one", () => {
  const nodes = Object.fromEntries(Array.from({ length: 100 }, (_, at) => [`n${at}`, { use: "t" }]));
  let spec: object = { nodes: { a: step() } };
  for (let depth = 0; depth < 8; depth++) spec = { templates: { t: { workflow: spec } }, nodes };
  expect(() => checkDocument(workflow("w", spec))).toThrow(/templates pass the limit of 16 MiB/);
});

test("omit drops a key at any depth", () => {
  const item = { token: 1, list: [{ token: 2, kept: "token" }, 3] };
  expect(evaluateCel('omit(item, "token")', { item })).toEqual({ list: [{ kept: "token" }, 3] });
});
