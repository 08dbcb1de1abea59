import { readFileSync } from "node:fs";
import { Ajv } from "ajv";
import { expect, test, vi } from "vitest";
import { parse } from "yaml";
import { checkDocument, checkRunnable, readDocuments } from "../../src/spec/read.js";
import { warningsOf } from "../../src/spec/render.js";
import { graphOf } from "../../src/spec/workflow/graph.js";
import type { WorkflowTemplate } from "../../src/spec/workflow/schema.js";
import { documentWith, refusal } from "./samples.js";

const textOf = (spec: string, kind = "Workflow") =>
  documentWith(spec.replaceAll("TASK", "task: { image: i }")).replace("kind: Task", `kind: ${kind}`);
const read = (spec: string, kind?: string) => readDocuments(textOf(spec, kind))[0]!;
const complaint = (spec: string, kind?: string) => refusal(() => read(spec, kind)).message;
const when = (source: string) => `when: '\${{ ${source} }}', TASK`;

test.each([
  ["nodes: { a: { after: [a], TASK } }", "spec.nodes.a: is on a cycle, in which each waits for the next: a -> a"],
  [
    `nodes: { z: { after: [a], TASK }, a: { after: [b], TASK }, b: { ${when("nodes.a.outputs.ok")} } }`,
    ": a -> b -> a",
  ],
  ["nodes: {}\nfinally: { a: { after: [b], TASK }, b: { after: [a], TASK } }", "spec.finally.a: is on a cycle"],
  ["nodes: { train: { TASK }, b: { after: [trian], TASK } }", 'no node "trian" to wait for; did you mean "train"?'],
  [`nodes: { train: { TASK }, b: { ${when("nodes.trian.outputs.ok")} } }`, 'did you mean "train"?'],
  [`nodes: { a: { TASK }, b: { ${when("nodes.a.output.ok")} } }`, 'did you mean "outputs"?'],
  [`inputs: { rate: 1 }\nnodes: { a: { ${when("inputs.rat > 1")} } }`, 'did you mean "rate"?'],
  [`nodes: { a: { ${when("input.rate > 1")} } }`, 'unknown name "input"; did you mean "inputs"?'],
  [`nodes: { fit-all: { TASK }, b: { ${when("nodes.fit-all.outputs.ok")} } }`, 'write nodes["fit-all"]'],
  [`inputs: { n: a }\nnodes: { a: { ${when("nodes[inputs.n].outputs.ok")} } }`, "a node must be named outright"],
  ["nodes: { a: { TASK } }\noutputs: { all: '${{ nodes }}' }", "spec.outputs.all: a node must be named outright"],
  [`nodes: { a: { ${when("run.phase == 1")} } }`, 'run has no "phase" here'],
  ["nodes: { a: { after: [z], TASK } }\nfinally: { z: { TASK } }", 'there is no node "z"'],
  ["nodes: { a: { TASK } }\nfinally: { a: { TASK } }", "spec.finally.a: is also the name of one of nodes"],
  [
    `inputs: { n: 1 }\nnodes: { w: { workflow: { nodes: { a: { ${when("inputs.n > 0")} } } } } }`,
    'inputs has no "n" here',
  ],
  [
    "nodes: { w: { workflow: { nodes: {}, outputs: { sum: 1 } } } }\noutputs: { s: '${{ nodes.w.outputs.sun }}' }",
    'mean "sum"?',
  ],
  ["nodes: { w: { workflow: { inputs: { n: { type: int } }, nodes: {} } } }", 'required input "n"'],
  [
    "nodes: { w: { inputs: { n: x }, workflow: { inputs: { n: { type: int } }, nodes: {} } } }",
    "w.inputs.n: must be a whole",
  ],
  ["inputs: { n: { type: int, default: 1.5 } }\nnodes: {}", "spec.inputs.n: must be a whole number, not 1.5"],
  ["inputs: { n: { type: file, default: a.txt } }\nnodes: {}", "must be a file reference"],
  ["inputs: { n: { type: integer } }\nnodes: {}", "spec.inputs.n.type"],
  ["inputs: { n: { type: int, defualt: 1 } }\nnodes: {}", 'did you mean "default"?'],
  ["cache: { ignoreInputs: [n] }\nnodes: {}", "ignoreInputs[0]: is not one of the inputs"],
  ["nodes: { a/b: { TASK } }", 'with no "/"'],
  ["nodes: { a: { ref: b, TASK } }", "spec.nodes.a"],
  ["nodes: { a: { array: { size: 2 }, TASK } }", "put it under task"],
  ["nodes: { a: { childRun: true, TASK } }", "needs ref"],
  ["nodes: { a: { image: i } }", "spec.nodes.a.image: unknown field; it belongs under task"],
  ["nodes: { a: { gate: { sleep: 1s, prompt: p } } }", "gate.prompt: is for a gate that waits for a value"],
  ["image: i\nnodes: {}", "it belongs in a node's task"],
])("%j is refused", (spec, message) => {
  expect(complaint(spec)).toContain(message);
});

test.each([
  ["description: nothing", "spec: "],
  ["workflow: { inputs: { rate: 1 }, nodes: {} }\nfixedInputs: { rat: 2 }", 'did you mean "rate"?'],
  ["workflow: { inputs: { n: { type: int } }, nodes: {} }\nfixedInputs: { n: x }", "fixedInputs.n: must be a whole"],
  ["workflow: { inputs: { n: { type: int } }, nodes: {} }\ninputs: { n: x }", "inputs.n: must be a whole"],
  ["inputs: { word: a }\ntask: { image: '${{ inputs.wrod }}' }", 'did you mean "word"?'],
])("the definition %j is refused", (spec, message) => {
  expect(complaint(spec, "Definition")).toContain(message);
});

test("a fault deep in a workflow has its line and column", () => {
  const spec =
    "nodes:\n  outer:\n    workflow:\n      nodes:\n        a:\n          TASK\n          after:\n            - b";
  expect(complaint(spec)).toMatch(/^12:17: spec\.nodes\.outer\.workflow\.nodes\.a\.after\[0\]: /);
});

test("a default is kept as typed where its input is text", () => {
  const inputs = "{ a: { type: string, default: 1.10 }, b: { default: 1.10 }, c: { type: string, default: null } }";
  expect(read(`inputs: ${inputs}\nnodes: {}`).spec.inputs).toMatchObject({
    a: { default: "1.10" },
    b: { default: 1.1 },
    c: { default: null },
  });
});

test("a workflow with required inputs is valid, and cannot run without them", () => {
  const document = read("inputs: { a: { type: int }, b: { description: B }, c: 1 }\nnodes: {}");
  expect(() => checkRunnable(document)).toThrow('the required inputs "a" and "b"');
});

test("an expression that names a node waits for it, also by a dashed name", () => {
  const { spec } = read(`nodes: { fit-all: { TASK }, b: { ${when('nodes["fit-all"].outputs.ok')} } }`);
  expect(graphOf(spec as WorkflowTemplate).get("b")!.dependencies).toEqual(["fit-all"]);
});

test("ten times the nodes take ten times the work to check, up to 10,000", () => {
  // Entries that are listed stand for the work, since a scan of all nodes for each node would have to list them.
  const workFor = (size: number) => {
    const nodes = Array.from({ length: size }, (_, at) => [`n${at}`, { ref: "d", after: at ? [`n${at - 1}`] : [] }]);
    const document = { ...read("nodes: {}"), spec: { nodes: Object.fromEntries(nodes) } };
    const spies = [vi.spyOn(Object, "keys"), vi.spyOn(Object, "entries"), vi.spyOn(Object, "values")];
    checkDocument(document);
    const work = spies.flatMap((spy) => spy.mock.results).reduce((sum, { value }) => sum + value.length, 0);
    vi.restoreAllMocks();
    return work;
  };
  expect(workFor(10_000) / workFor(1000)).toBeLessThan(11);
});

const SCRIPT = "[sh, -c, 'echo ${{ inputs.x }}']";

test.each([
  [`task: { image: i, command: ${SCRIPT} }`, "task.command[2]"],
  [`dynamic: { image: i, command: ${SCRIPT} }`, "dynamic.command[2]"],
  [
    `workflow: { inputs: { x: a }, nodes: {}, finally: { inputs: { task: { image: i, command: ${SCRIPT} } } } }`,
    "workflow.finally.inputs.task.command[2]",
  ],
  [
    "task: { image: i, inputs: { s: 'echo ${{ inputs.x }}' }, command: [sh, -c, '${{ inputs.s }}'] }",
    "task.command[2]",
  ],
  [`task: { image: i, inputs: { c: ${SCRIPT} }, command: '\${{ inputs.c }}' }`, "task.inputs.c[2]"],
  ["task: { image: i, env: { X: '${{ inputs.x }}' }, command: [sh, -c, 'echo $(X)'] }", "task.command[2]"],
  ["task: { image: i, env: { X: '${{ inputs.x }}' }, command: [sh, -c, 'echo \"$X\" $$(X)'] }", undefined],
  [`task: { image: i, inputs: { command: ${SCRIPT} } }`, undefined],
])("shell splices in the node %j", (node, path) => {
  const warnings = warningsOf(read(`inputs: { x: a }\nnodes: { a: { ${node} } }`));
  expect(warnings.map((warning) => warning.split(": ")[0])).toEqual(path ? [`spec.nodes.a.${path}`] : []);
});

const schema = JSON.parse(readFileSync(new URL("../../schema/document.json", import.meta.url), "utf8"));
const isDocument = new Ajv({ validateFormats: false }).compile(schema);

test.each([
  ["Workflow", `parallelism: \${{ 2 }}\nnodes: { w: { workflow: { nodes: { a: { ${when("true")} } } } } }`, true],
  ["Workflow", "nodes: { w: { workflow: { nodes: { a: { task: { image: i, retrys: 1 } } } } } }", false],
  ["Workflow", "nodes: { a: { gate: { value: '${{ 1 }}' } } }", false],
  ["Workflow", "ref: nightly@2", true],
  ["Definition", "workflow: { nodes: { a: { ref: b } } }", true],
  ["Definition", "ref: b", false],
])("an editor and Sortie agree on the %s %j", (kind, spec, isValid) => {
  expect(isDocument(parse(textOf(spec, kind)))).toBe(isValid);
  if (isValid) expect(read(spec, kind).kind).toBe(kind);
  else expect(complaint(spec, kind)).toContain("spec.");
});
