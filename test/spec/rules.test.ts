import { expect, test } from "vitest";
import { checkTask, RUN_VARIABLES } from "../../src/spec/checking/task.js";
import { readDocuments } from "../../src/spec/read.js";
import { complaint, documentWith, refusal, specOf } from "./samples.js";

const POD = "pod: { containers: [{ name: a }] }";
const TWO = "pod: { containers: [{ name: main }, { name: proxy }] }";
const resource = (fields: string) => `resource: { manifest: { apiVersion: v1, kind: K }, ${fields} }`;

test.each([
  ["retries: 1", "spec: needs one of image, pod, resource or plugin"],
  ["command: [a]", "spec.image: is required to run command"],
  [`image: i\n${POD}`, "spec.pod: cannot be used with image"],
  [`${POD}\nenv: {}`, "spec.env: cannot be used with pod"],
  ["pod: {}", "spec.pod.containers: is required"],
  ["pod: { containers: [] }", "needs at least one container"],
  ["pod: { containers: [{ image: i }] }", "spec.pod.containers[0].name: is required"],
  ["pod: { containers: [{ name: a, command: ls }] }", "spec.pod.containers[0].command: must be a list"],
  ["pod: { containers: [{ name: a, resources: { limits: { memory: 1GB } } }] }", "memory: must be a quantity"],
  ["pod: { containers: [{ name: a }], restartPolicy: Always }", 'spec.pod.restartPolicy: must be "Never"'],
  [TWO, "spec.primaryContainer: is required, to say which container decides the outcome: main or proxy"],
  [`${TWO}\nprimaryContainer: mian`, 'pod has no container "mian"; did you mean "main"?'],
  [`${resource("successWhen: 'true'")}\nnodeSelector: {}`, "spec.nodeSelector: applies only to a pod"],
  [
    resource("successWhen: objet.done"),
    'spec.resource.successWhen: in `objet.done`: unknown name "objet"; did you mean "object"?',
  ],
  [resource("successWhen: '${{ object.done }}'"), "written without ${{ }}"],
  [resource("successWhen: '1'"), "must give a bool, not int"],
  [resource("successWhen: 'true', outputs: { a: 'object.' }"), "spec.resource.outputs.a: in `object.`"],
  ["resource: { successWhen: 'true', manifest: { kind: K } }", "spec.resource.manifest.apiVersion: is required"],
  [
    "resource: { successWhen: 'true', manifest: { apiVersion: v1, kind: K, metadata: { labels: { sortie.dev/run: a } } } }",
    "keeps for itself",
  ],
  ["plugin: ${{ 'a' }}", "spec.plugin: cannot be an expression"],
])("%j is refused", (spec, message) => expect(complaint(spec)).toContain(message));

test.each([
  ["with: {}", "spec.with: holds a plugin's settings"],
  ["env: [{ name: A, value: b, valueFrom: {} }]", "spec.env[0].valueFrom: cannot be used with value"],
  ["array: {}", "spec.array: needs size or items; `sortie run --items FILE`"],
  ["array: { size: 1, items: [] }", "spec.array.items: cannot be used with size"],
  ["array: { size: 2, minSuccesses: 3 }", "is more than the 2 shards that there are"],
  ["array: { size: 1, minSuccesses: 1, minSuccessRatio: 1 }", "cannot be used with minSuccesses"],
  ["array: { size: 1000001 }", "spec.array.size: makes 1000001 shards"],
  ["onOOM: { max: 1Gi }", "spec.onOOM: needs retries of 1 or more"],
  ["resources: { requests: { cpu: -1 } }", "spec.resources.requests.cpu: must be a quantity"],
  ["files: { in: { ../a: r } }", 'the key must be a path with no ".."'],
  ["files: { out: { a: b/.. } }", 'spec.files.out.a: must be a path with no ".."'],
  ["labels: { sortie.dev/run: a }", "keeps for itself"],
  ["annotations: { sortie.dev/recovers: a/b }", "keeps for itself"],
  ["nodeSelector: { a: two words }", "spec.nodeSelector.a: must be at most 63 letters"],
  ["timeout: 0s", "spec.timeout: must be more than zero"],
  ["deadline: 0", "spec.deadline: must be more than zero"],
  ["queueTimeout: 1e300", "must be at most 3650d"],
  ["backoff: { initial: -1 }", "must be zero or more"],
  ["workingDir: ${{ atempt }}", 'spec.workingDir: in `atempt`: unknown name "atempt"; did you mean "attempt"?'],
  ["workingDir: ${{ run.nmae }}", 'did you mean "name"?'],
  ["workingDir: ${{ inputs.rat }}\ninputs: { rate: 1 }", 'inputs has no "rat" here; did you mean "rate"?'],
  ["workingDir: ${{ inputs['a'] }}", "declare it under inputs"],
  ["workingDir: ${{ inputs.a-b }}\ninputs: { a-b: 1 }", 'write inputs["a-b"]'],
  ["workingDir: ${{ item }}", "only the shards of an array"],
  ["workingDir: ${{ [1].map(x, x) + [x] }}", 'unknown name "x"'],
  ["workingDir: ${{ run.name.shout() }}", "no matching overload"],
  ["workingDir: ${{ run.name", "no closing }}"],
  ["workingDir: ${{ }}", "the expression is empty"],
  ["timeout: ${{ attempt }}", 'unknown name "attempt"; this field is settled before'],
  ["inputs: { a: '${{ attempt }}' }", 'unknown name "attempt"'],
  ["inputs: { a: 1, b: '${{ inputs.a }}' }", "no inputs are in scope here"],
  ["array: { size: '${{ index }}' }", 'unknown name "index"'],
  ["array: { size: '${{ inputs.a }}' }\ninputs: { a: '${{ index }}' }", 'inputs has no "a" here'],
  ["retries: 1${{ 0 }}", "an expression with anything around it gives text"],
  ["env: { '${{ run.name }}': a }", "a key cannot hold an expression"],
])("%j is refused beside an image", (spec, message) => expect(complaint(`image: i\n${spec}`)).toContain(message));

test.each([
  "podTemplate: t\ncommand: [a]",
  "plugin: p\nwith: { a: '${{ attempt }}' }",
  `${TWO}\nprimaryContainer: proxy\nserviceAccountName: s`,
  `${TWO}\nprimaryContainer: \${{ run.name }}`,
  "pod: ${{ inputs.pod }}\ninputs: ${{ {} }}",
  `${resource("successWhen: 'object.n > ${{ attempt }}'")}\nlabels: { a: b }`,
  "image: i\nonOOM: { max: 1Gi }\nretries: ${{ 1 }}",
  "image: i\narray: { size: 2000000, batchSize: 2 }",
  "image: i\narray: ${{ {} }}\npool: gpu-${{ index }}\ntimeout: ${{ item }}m",
  "image: i\nfiles: { out: { a: ..b/c.. } }\nbackoff: { initial: 0 }",
  "image: \"${{ has(inputs.a) ? inputs.a : inputs.?b.orValue('i') }}\"",
  "image: ${{ cel.bind(a, [1], a.exists(b, type(b) == int)) }}",
])("%j is accepted", (spec) => expect(() => specOf(spec)).not.toThrow());

test("metadata has one name, and only our own annotation of those reserved", () => {
  const read = (metadata: string) => readDocuments(documentWith("image: i").replace("name: sample", metadata));
  const message = (metadata: string) => refusal(() => read(metadata)).message;
  expect(message("")).toContain("metadata: needs one of name or generateName");
  expect(message("name: a, generateName: a-")).toContain("cannot be used with name");
  expect(message("name: a, annotations: { sortie.dev/attempt: '1' }")).toContain("keeps for itself");
  expect(message("name: a, annotations: { sortie.dev/recovers: old }")).toContain("NAME/UID");
  expect(read("name: a, annotations: { sortie.dev/recovers: old/0f-1e }")).toHaveLength(1);
});

test("a task inside something else sees its variables, and its inputs see the enclosing ones", () => {
  const enclosing = { ...RUN_VARIABLES, nodes: { count: true }, inputs: { who: true } } as const;
  const task = { image: "${{ nodes.count.outputs.image }}", inputs: { name: "${{ inputs.who }}" } };
  expect(() => checkTask(task, enclosing)).not.toThrow();
  expect(() => checkTask({ image: "${{ nodes.cuont }}" }, enclosing)).toThrow('did you mean "count"?');
});
