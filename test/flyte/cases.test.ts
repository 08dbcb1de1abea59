import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { stringifyJson } from "../../src/spec/json.js";
import { LONG } from "../support/engine.js";
import { hasFlytekit } from "../support/flytekit.js";
import { casesIn, Project, runArguments, type Case } from "./support.js";

vi.setConfig({ maxConcurrency: 2, testTimeout: 300_000 });

/** Each task costs a second, so the usual run has those that show the most for the fewest tasks. */
const USUAL = [
  'basics.chain {"x":2,"name":"whole"}',
  "basics.attributes",
  "basics.loose_dict",
  'control.mapped {"n":0}',
  'control.mapped_tolerant {"xs":[1,2,3,4]}',
  'control.branch {"x":-1}',
  'control.approval {"x":3} {"go-ahead":true}',
  "control.asking",
  "control.dynamic_empty",
  'failures.retried {"succeed_on":2}',
  "failures.handled",
  "pods.sidecar",
  "data_types.coffee",
  "data_types.extremes",
  'data_types.unions {"given":7}',
  "data_types.word_count",
  'composition.shapes {"x":7.5}',
];

/** Where an engine rightly differs from local execution, or has its own words for the cause. */
function expected({ workflow, inputs, signals, outputs, error }: Case) {
  if (workflow.endsWith(".retried")) return { code: 0, phase: "Succeeded", outputs: { o0: inputs.succeed_on } };
  if (!error) return { code: 0, phase: "Succeeded", outputs };
  const failure = signals ? { code: "Rejected" } : { message: expect.stringContaining(error.message) };
  return { code: 1, phase: "Failed", outputs: {}, failure };
}

const titleOf = ({ workflow, inputs, signals }: Case) =>
  `${workflow} ${stringifyJson(inputs)} ${signals ? stringifyJson(signals) : ""}`;
const cases = [...casesIn("expected.json"), ...casesIn("recorded/guide.json")];

test("the usual cases are among the recorded ones", () => {
  expect(USUAL.filter((usual) => !cases.some((each) => titleOf(each).includes(usual)))).toEqual([]);
});

describe.runIf(await hasFlytekit())("it gives what flytekit's local execution does", () => {
  const project = new Project();
  beforeAll(() => project.up());
  afterAll(() => project.remove());

  async function signalled({ workflow, inputs, signals = {} }: Case) {
    const { name } = await project.result([...runArguments(workflow, inputs), "--detach"]);
    for (const [gate, value] of Object.entries(signals)) {
      const answer =
        typeof value === "boolean" ? [value ? "--approve" : "--reject"] : ["--value", stringifyJson(value)];
      expect(await project.sortie(["signal", name, gate, ...answer])).toMatchObject({ code: 0 });
    }
    return project.result(["wait", name]);
  }

  const chosen = cases.filter((each) => LONG || USUAL.some((usual) => titleOf(each).includes(usual)));
  test.concurrent.for(chosen.map((each) => [titleOf(each), each] as const))("%s", async ([, each]) => {
    const result = await (each.signals ? signalled(each) : project.result(runArguments(each.workflow, each.inputs)));
    const { outputs, ...ending } = expected(each);
    expect(result, result.stderr).toMatchObject(ending);
    expect(result.outputs).toStrictEqual(outputs);

    if (result.failure?.code === "USER:RuntimeError") expect(result.stderr).toMatch(/- .*Python raised: Traceback/);
    if (each.workflow.endsWith(".not_retried")) expect(result.nodes).toMatchObject([{ name: "broken", attempts: 1 }]);
    if (!each.workflow.endsWith(".handled")) return;
    expect((await project.sortie(["logs", result.name, "--node", "clean_up"])).stdout).toContain(
      "cleaned pump after n0",
    );
    const { stdout } = await project.sortie(["why", result.name]);
    expect(stdout).toMatch(/node broken .*ValueError: pump is broken[^]*failures.py", line \d+, in broken/);
  });
});
