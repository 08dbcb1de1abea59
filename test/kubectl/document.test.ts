import { expect, test } from "vitest";
import { definitionsIn, documentOf, runNamesOf } from "../../src/actors/kubectl/document.js";
import { dnsLabel } from "../../src/spec/fields.js";

const resourceOf = (spec: object, metadata: object = {}, kind = "Task") => ({
  apiVersion: "sortie.dev/v1",
  kind,
  metadata: { name: "a", namespace: "team", uid: "u", generation: 1, ...metadata },
  spec,
});
const read = (spec: object, metadata?: object): any => documentOf(resourceOf({ image: "i", ...spec }, metadata));

test("a document has what the author wrote, and none of the API server's or kubectl's own fields", () => {
  const annotations = { "kubectl.kubernetes.io/last-applied-configuration": "{}", note: "n" };
  expect(read({}, { generateName: "a-", finalizers: ["x"], labels: { team: "t" }, annotations }).metadata).toEqual({
    name: "a",
    namespace: "team",
    labels: { team: "t" },
    annotations: { note: "n", "sortie.dev/resource": expect.stringMatching(/^u\/[0-9a-f]{16}$/) },
  });
});

test.each([
  [
    { env: { false: "3" } },
    "spec.env: has the key false, which is what kubectl makes of n, N, no and off; put that key",
  ],
  [{ array: { items: [{ x: 1, true: 2 }] } }, "spec.array.items[0]: has the key true"],
  [{ env: { DEBUG: true } }, "spec.env.DEBUG: must be text, not true; put it in quotes"],
  [{ args: ["python", 3.1] }, "spec.args[1]: must be text, not 3.1; put it in quotes, as kubectl turns 1.10 into 1.1"],
  [{ env: { A: "$(B)", B: "$(A)", C: "c" } }, 'spec.env: the order of "A" and "B" matters'],
  [{ retrys: 1 }, 'spec.retrys: unknown field; did you mean "retries"?'],
])("%j is rejected with the cure", (spec, message) => {
  expect(read(spec)).toEqual({ code: "InvalidDocument", message: expect.stringContaining(message) });
});

test("numbers, booleans and nulls stay where they are not text", () => {
  const spec = {
    retries: 1,
    timeout: 30,
    resources: { limits: { cpu: 1 } },
    inputs: { on: true, none: null, list: [1.5, null] },
    env: { EMPTY: null },
  };
  expect(read(spec).spec).toEqual({ ...spec, image: "i", env: { EMPTY: "" } });
});

test("each variable of a sorted env comes after those that it uses, at any depth", () => {
  const env = { A: "$(M)/$(Z)", B: "$$(A)", M: "$(Z) $(ELSEWHERE)", PATH: "$(PATH):/x", Z: "z" };
  const order = ["B", "PATH", "Z", "M", "A"];
  expect(Object.keys(read({ env }).spec.env)).toEqual(order);
  const nested = { nodes: { outer: { workflow: { nodes: { inner: { task: { image: "i", env } } } } } } };
  const { spec }: any = documentOf(resourceOf(nested, {}, "Workflow"));
  expect(Object.keys(spec.nodes.outer.workflow.nodes.inner.task.env)).toEqual(order);
  expect(read({ inputs: { env: { A: "$(B)", B: "$(A)" } } }).kind).toBe("Task");
});

test("the second name of a run is a name too, and differs with the uid", () => {
  const [first, second] = ["u1", "u2"].map((uid) => runNamesOf(resourceOf({}, { name: "x".repeat(63), uid }))[1]);
  expect(dnsLabel.parse(first)).not.toBe(dnsLabel.parse(second));
});

test("the definitions of a spec are found at any depth, and only by names that can be", () => {
  const spec = { nodes: { a: { ref: "one@2" }, b: { workflow: { nodes: { c: { ref: "two" } } } } }, ref: "../x" };
  expect([...definitionsIn(spec)]).toEqual(["one", "two"]);
});
