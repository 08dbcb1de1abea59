import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { PermanentError } from "../../src/spec/failure.js";
import { WholeFloat, type Json } from "../../src/spec/json.js";
import { checkDocument, readDocuments } from "../../src/spec/read.js";
import {
  asLiteral,
  hasExpression,
  renderArray,
  renderInputs,
  renderPolicy,
  renderTask,
  renderText,
  warningsOf,
} from "../../src/spec/render.js";
import { documentWith, specOf } from "./samples.js";

const render = (spec: string, item: Json) => renderTask(specOf(`${spec}\narray: { size: 1 }`), { item });

test("each part of a task is rendered apart", () => {
  const template = specOf(`image: i:\${{ attempt }}
retries: \${{ inputs.n }}
timeout: \${{ inputs.?limit }}
pool: |-
  \${{ {'name': 'gpus', 'tokens': 2.0} }}
inputs: { n: "\${{ 1 + 1 }}", mine: ["\${{ item }}"] }
array:
  size: >
    \${{ inputs.n * 2 }}`);
  const inputs = renderInputs(template, {}, { shared: true });
  expect(inputs).toEqual({ n: 2 });
  expect(renderInputs(template, { item: new WholeFloat(1) })).toEqual({ n: 2, mine: [new WholeFloat(1)] });
  expect(renderArray(template, { inputs })).toEqual({ size: 4 });
  expect(renderPolicy(template, { inputs })).toStrictEqual({ retries: 2, pool: { name: "gpus", tokens: 2 } });
  expect(renderTask(template, { attempt: 1 })).toStrictEqual({ image: "i:1" });
});

test("what has no expression is shared, and the template is left alone", () => {
  const template = specOf("image: i\ncommand: [a]\nargs: ['${{ attempt }}']");
  const [first, second] = [0, 1].map((attempt) => renderTask(template, { attempt }));
  expect(first!.command).toBe(template.command);
  expect([first!.args, second!.args, template.args]).toEqual([["0"], ["1"], ["${{ attempt }}"]]);
  expect([template, template.command, "${{ 1 }}", undefined].map(hasExpression)).toEqual([true, false, true, false]);
});

test("a whole expression keeps its type, except where text is wanted", () => {
  const item = [1, new WholeFloat(3), 2n ** 63n - 1n, null, { a: [true] }];
  expect(render("image: i\nargs: ${{ item }}\nenv: { A: '${{ item[4] }}' }", item)).toMatchObject({
    args: ["1", "3.0", "9223372036854775807", "null", '{"a":[true]}'],
    env: { A: '{"a":[true]}' },
  });
  expect(render("plugin: p\nwith: { a: '${{ item }}' }", item).with).toEqual({ a: item });
  const pod = "pod: { priority: '${{ item }}', containers: [{ name: a, env: [{ name: A, value: '${{ item }}' }] }] }";
  expect(render(pod, 7).pod).toEqual({ priority: 7, containers: [{ name: "a", env: [{ name: "A", value: "7" }] }] });
});

describe("escaping", () => {
  const container = (text: string, escaped: string) => ({
    name: "a",
    workingDir: text,
    command: [escaped],
    args: [escaped],
    env: [{ name: "A", value: escaped }],
    volumeMounts: [{ mountPath: text, subPathExpr: escaped }],
    livenessProbe: { exec: { command: [escaped] } },
    lifecycle: { preStop: { exec: { command: [text] } } },
  });
  const pod = (text: string, escaped = text) => ({
    containers: [container(text, escaped)],
    initContainers: [container(text, escaped)],
  });
  const resource = (spec: Json) => ({
    successWhen: "true",
    manifest: { apiVersion: "v1", kind: "K", spec: { a: [{ spec }] } },
  });
  const expected = pod("$(S)", "$$(S)");

  test("applies to just the fields that Kubernetes expands", () => {
    expect(render(`pod: ${JSON.stringify(pod("${{ item }}"))}`, "$(S)").pod).toEqual(expected);
    expect(render(`resource: ${JSON.stringify(resource(pod("${{ item }}")))}`, "$(S)").resource).toEqual(
      resource(expected),
    );
  });

  test("applies inside a whole object from one expression", () => {
    expect(render("pod: ${{ item }}", pod("$(S)")).pod).toEqual(expected);
    expect(render("resource: ${{ item }}", resource(pod("$(S)"))).resource).toEqual(resource(expected));
    expect(render("image: i\nenv: ${{ item }}", [{ name: "A", value: "$(S)" }]).env).toEqual([
      { name: "A", value: "$$(S)" },
    ]);
  });

  test("a value is not evaluated again", () => {
    expect(render("image: i\nworkingDir: ${{ item }}", "${{ 1 }}").workingDir).toBe("${{ 1 }}");
  });
});

test.each([
  ["${{ '${{' }} 1 }}", "${{ 1 }}"],
  ["${{ '}}' }}${{ \"'}}\" }}${{ '\\'}}' }}", "}}'}}'}}"],
  ["${{ '''it's }}''' }}", "it's }}"],
  ["${{{'a':{'b':1}}}}}", '{"a":{"b":1}}}'],
  ["${{ 1 // it's one\n + 1 }}", "2"],
  ["${{ namespace + ' namespace' }}/${{ run.namespace }}", "a namespace/b"],
  ["$ {{ 1 }} ${1}", "$ {{ 1 }} ${1}"],
])("%j is scanned", (template, text) => {
  expect(renderText(template, { namespace: "a", run: { namespace: "b" } })).toBe(text);
});

test("a literal stays data, whatever it holds", async () => {
  const text = fc.array(fc.constantFrom("${{", "}}", "$", "{", "'", "\\", " item ")).map((each) => each.join(""));
  const property = fc.property(text, text, (key, value) => {
    const inputs = { a: [{ [key]: value }] };
    const { spec } = checkDocument({
      ...readDocuments(documentWith("image: i"))[0],
      spec: { image: "i", inputs: asLiteral(inputs) },
    });
    expect(renderInputs(spec, {})).toEqual(inputs);
    expect(renderInputs(spec, {}).a).toBe(renderInputs(spec, {}).a);
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test.each<[string, Json, string]>([
  ["image: i\nargs: [a, '${{ item.b }}']", {}, "spec.args[1]: in `item.b`: No such key: b"],
  ["image: ${{ item }}", "", "spec.image: the result of `${{ item }}`: must not be empty"],
  ["image: i\nargs: ${{ item }}", "a", 'must be a list, not the text "a"'],
  ["image: i\nresources: ${{ item }}", { limts: {} }, "spec.resources.limts: the result of"],
  ["image: i\nfiles: { out: { a: 'out/${{ item }}' } }", "../../etc", 'must be a path with no ".."'],
  ["image: i\nfiles: { in: \"${{ {item: 'r'} }}\" }", "../a", 'must be a path with no ".."'],
  ["image: i\nlabels: ${{ item }}", { "sortie.dev/run": "a" }, "keeps for itself"],
  ["pod: ${{ item }}", { containers: [{ name: "a" }], restartPolicy: "${{ 1 }}" }, 'must be "Never"'],
  ["pod: ${{ item }}", null, "needs one of image"],
  ["pod: { containers: '${{ item }}' }", null, "must be a list, not null"],
])("%j fails for good with %j", (spec, item, message) => {
  expect(() => render(spec, item)).toThrow(PermanentError);
  expect(() => render(spec, item)).toThrow(
    expect.objectContaining({ code: "ExpressionError", message: expect.stringContaining(message) }),
  );
});

test("the policy and the array are checked once rendered", () => {
  expect(() => renderPolicy(specOf("image: i\ntimeout: ${{ 0 }}s"), {})).toThrow(
    "spec.timeout: the result of `${{ 0 }}s`: must be more than zero",
  );
  expect(() => renderArray(specOf("image: i\narray: { size: '${{ 1000 * 1001 }}' }"), {})).toThrow(
    "makes 1001000 shards",
  );
});

test("the expressions of a task share one budget", () => {
  const item = Array.from({ length: 1000 }, (_, at) => at);
  const args = (count: number) => `image: i\nargs: [${"'${{ item.all(a, item.all(b, a >= 0)) }}',".repeat(count)}]`;
  expect(render(args(1), item).args).toEqual(["true"]);
  expect(() => render(args(2), item)).toThrow("spec.args[1]: in `item.all");
});

test.each([
  ["command: [sh, -c, 'echo ${{ item }}']", "spec.command[2]"],
  ["command: [/bin/bash, -euo, pipefail, -c]\nargs: ['echo ${{ index }} ${{ item }}']", "spec.args[0]"],
  ["pod: { containers: [{ name: a, command: [env, sh, -ec, '${{ item }}'] }] }", "spec.pod.containers[0].command[3]"],
  ["command: [sh, -c, 'echo \"$1\"', sh, '${{ item }}']", undefined],
  ["command: [sh, -c, 'echo ${{ index }} ${{ int(item) }} ${{ run.name }}']", undefined],
  ["command: [sh, run.sh, -c, '${{ item }}']", undefined],
  ["command: [wc, -c, '${{ item }}']", undefined],
])("shell splices in %j", (spec, path) => {
  const [document] = readDocuments(documentWith(`podTemplate: t\narray: { size: 1 }\n${spec}`));
  const warnings = warningsOf(document!);
  expect(warnings.map((warning) => warning.split(": ")[0])).toEqual(path ? [path] : []);
  for (const warning of warnings) expect(warning).toMatch(/\$\{\{ item \}\} is spliced .* through env/);
});

test.each([
  ["env: { A: '{{ item }}' }", ["spec.env.A: {{ item }} stays as it is; for its value, write ${{ item }}"]],
  ["args: ['-{{inputs.x}}']", ["spec.args[0]: {{inputs.x}} stays as it is; for its value, write ${{inputs.x}}"]],
  ["args: ['{{ .Name }}', '{{ items }}', '${{ item }}']", []],
  ["inputs: { template: '{{ item }}' }", []],
])("an expression without its $ in %j", (spec, warnings) => {
  const [document] = readDocuments(documentWith(`podTemplate: t\narray: { size: 1 }\n${spec}`));
  expect(warningsOf(document!)).toEqual(warnings);
});
