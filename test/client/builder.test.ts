import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { cel, WorkflowBuilder, type Ref } from "../../src/index.js";
import { checkDocument } from "../../src/spec/read.js";

const task = { image: "busybox" };

test("a misspelt node, input or output does not compile, and the example does", () => {
  const args = ["node_modules/typescript/bin/tsc", "-p", "test/fixtures/types"];
  expect(spawnSync(process.execPath, args, { encoding: "utf8" })).toMatchObject({ stdout: "", status: 0 });
});

test("it gives an ordinary document, whatever the names", () => {
  const inner = new WorkflowBuilder({ n: { type: "int" } });
  const doubling = inner.build({ outputs: { twice: cel<number>`${inner.inputs.n} * 2` } });
  const flow = new WorkflowBuilder({ "learning-rate": { type: "float", default: 0.5 } });
  const first = flow.node('a "}}', { task: { ...task, args: [`r=${flow.inputs["learning-rate"]}`] } }, { in: "int" });
  const second = flow.call("double", doubling, { n: cel`${cel<number>`${first.outputs.in} + ${1}`} * 2` });
  flow.finally("report", { after: [second], task: { ...task, args: [flow.run.phase] } });
  const document = flow.build({ deadline: "1h", outputs: { n: second.outputs.twice } }).document({ name: "built" });

  expect(checkDocument(document)).toEqual(document);
  expect(document.spec).toEqual({
    inputs: { "learning-rate": { type: "float", default: 0.5 } },
    nodes: {
      'a "}}': { task: { ...task, args: ['r=${{ inputs["learning-rate"] }}'] } },
      double: {
        workflow: { inputs: { n: { type: "int" } }, nodes: {}, outputs: { twice: "${{ inputs.n * 2 }}" } },
        inputs: { n: '${{ ((nodes["a \\"}}"].outputs["in"]) + 1) * 2 }}' },
      },
    },
    finally: { report: { after: ["double"], task: { ...task, args: ["${{ run.phase }}"] } } },
    deadline: "1h",
    outputs: { n: "${{ nodes.double.outputs.twice }}" },
  });
});

test("a name that is taken, and text in an expression, are refused", () => {
  const flow = new WorkflowBuilder();
  flow.node("a", { task });
  expect(() => flow.finally("a", { task })).toThrow('has a node "a" already');
  expect(() => cel`${"true || x" as Ref} && y`).toThrow("not text");
});
