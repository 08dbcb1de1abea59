import { readFileSync } from "node:fs";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { stringifyJson, WholeFloat } from "../../src/spec/json.js";
import { LIMITS } from "../../src/spec/limits.js";
import {
  checkDocument,
  DocumentError,
  readCommand,
  readConfig,
  readDocument,
  readDocuments,
  readValue,
} from "../../src/spec/read.js";
import { bytes, complaint, documentWith, HEADER, refusal, specOf } from "./samples.js";

const sample = readFileSync(new URL("../fixtures/documents/tasks.yaml", import.meta.url), "utf8");
const clean = readDocuments(sample);
const json = (spec: string) =>
  `{"apiVersion":"sortie.dev/v1","kind":"Task","metadata":{"name":"sample"},"spec":${spec}}`;

describe("forms of one file", () => {
  test("CRLF, a byte-order mark and empty documents change nothing", () => {
    expect(clean.map(({ metadata }) => metadata.name ?? metadata.generateName)).toEqual(["squares", "train-", "job"]);
    expect(readDocuments(sample.replaceAll("\n", "\r\n"))).toEqual(clean);
    expect(readDocuments(sample.replaceAll("\n", "\r"))).toEqual(clean);
    expect(readDocuments(`\uFEFF${sample}`)).toEqual(clean);
    expect(readDocuments(bytes(`\uFEFF${sample}`))).toEqual(clean);
    expect(readDocuments(`%YAML 1.1\n---\n# nothing\n---\n${sample}...\n---\n`)).toEqual(clean);
  });

  test("a checked document reads the same again, as JSON and from memory", () => {
    for (const document of clean) {
      expect(readDocument(bytes(stringifyJson(document)))).toEqual(document);
      expect(readDocument(bytes(stringifyJson(document, 1).replace(/^ +/gm, "\t")))).toEqual(document);
      expect(checkDocument(document)).toEqual(document);
    }
  });

  test("own keys beat merged ones, and earlier merges beat later ones", () => {
    const { inputs } = specOf(
      "image: i\ninputs:\n  a: &a { x: 1, y: 1 }\n  b: &b { y: 2, z: 2 }\n  c: { x: 0, <<: [*a, *b], '<<': 3 }",
    );
    expect(inputs).toMatchObject({ c: { x: 0, y: 1, z: 2, "<<": 3 } });
  });

  test("an alias is read for the field that it is in", () => {
    expect(specOf("image: i\nretries: &n 010\nargs: [*n]")).toMatchObject({ retries: 8, args: ["010"] });
  });
});

describe("scalars", () => {
  const typed = ["1.10", "007", "yes", "true", "1e3", "0x1F", "12:30", "2030-01-01", "9007199254740993", ".inf", "~"];

  test.each(typed)("%s stays as typed where text is wanted", (word) => {
    const short = specOf(
      `image: i\ncommand: [${word}]\nargs: [${word}]\nenv: { A: ${word} }\nannotations: { a: ${word} }`,
    );
    expect(short).toEqual({ image: "i", command: [word], args: [word], env: { A: word }, annotations: { a: word } });
  });

  test.each(["1.10", "007", "no"])("%s stays as typed in Kubernetes objects", (word) => {
    const pod = (text: string) => `{"nodeSelector": {"a": ${text}}, "tolerations": [{"key": ${text}, "value": ${text}}],
      "volumes": [{"name": ${text}, "secret": {"secretName": ${text}}}],
      "containers": [{"name": ${text}, "image": ${text}, "args": [${text}], "env": [{"name": "A", "value": ${text}}],
        "readinessProbe": {"exec": {"command": [${text}]}}}]}`;
    const expected = JSON.parse(pod(`"${word}"`));
    expect(specOf(`pod: ${pod(word)}`).pod).toEqual(expected);
    const manifest = `{ apiVersion: v1, kind: K, metadata: { labels: { a: ${word} } }, spec: { deep: [${pod(word)}] } }`;
    expect(specOf(`resource: { successWhen: true, manifest: ${manifest} }`).resource).toMatchObject({
      manifest: { metadata: { labels: { a: word } }, spec: { deep: [expected] } },
    });
  });

  test("JSON numbers stay as typed too", () => {
    const { spec } = readDocument(
      bytes(json('{"image":"i","args":[1.10,1e3,7,true,12345678901234567890],"retries":2.0}')),
    );
    expect(spec).toEqual({ image: "i", args: ["1.10", "1e3", "7", "true", "12345678901234567890"], retries: 2 });
  });

  test("other fields are read as kubectl reads them", () => {
    const pod =
      "{ containers: [{ name: a, tty: on }], hostPID: no, future: { defaultMode: 0400, n: 1_000, cpu: 2.0 } }";
    expect(specOf(`pod: ${pod}\ncheckpoint: yes\ninterruptible: Off`)).toEqual({
      pod: { containers: [{ name: "a", tty: true }], hostPID: false, future: { defaultMode: 256, n: 1000, cpu: 2 } },
      checkpoint: true,
      interruptible: false,
    });
  });

  test("a custom resource may use a familiar name in its own way", () => {
    const spec = {
      args: { rate: 0.1 },
      image: { tag: "a" },
      value: 3,
      useHostPath: true,
      containers: { main: { replicas: 2 } },
    };
    const resource = { successWhen: "true", manifest: { apiVersion: "a/v1", kind: "K", spec } };
    expect(specOf(`resource: ${JSON.stringify(resource)}`).resource).toEqual(resource);
  });

  test("data loses no digits and gains no booleans", () => {
    const text = "[010, no, 3.0, 9007199254740993, 2024_01, 12e4567, true, ~, !!str 1, { __proto__: 1, on: 2 }]";
    const last = JSON.parse('{"__proto__": 1, "on": 2}');
    const expected = ["010", "no", new WholeFloat(3), 9007199254740993n, "2024_01", "12e4567", true, null, "1", last];
    expect(readValue(text)).toEqual(expected);
    expect(specOf(`image: i\narray: { items: ${text} }`).array).toEqual({ items: expected });
    expect(readValue("")).toBeNull();
  });

  test("a field with nothing after it is left out, and an entry is empty", () => {
    expect(specOf("image: i\nenv:\nworkingDir: null\nlabels:\n  a:")).toEqual({ image: "i", labels: { a: "" } });
  });
});

describe("errors", () => {
  test("name the file, line, column and field", () => {
    const text = `${documentWith("image: i")}---\n${documentWith("image: i\nretrys: 2")}`;
    expect(refusal(() => readDocuments(text, "a.yaml")).message).toBe(
      'a.yaml:12:3: spec.retrys: unknown field; did you mean "retries"?',
    );
    expect(refusal(() => readDocument(bytes(json('{"image":"i",\n "args":["a",[]]}')))).message).toMatch(
      /^2:14: spec.args\[1\]: must be text/,
    );
    expect(refusal(() => checkDocument(JSON.parse(json("{}")))).message).toBe(
      "spec: needs one of image, pod, resource or plugin",
    );
  });

  test("point into an anchor", () => {
    const spec = "image: i\ninputs: &shared\n  limts: {}\nresources:\n  <<: *shared";
    expect(refusal(() => specOf(spec)).message).toBe(
      '7:5: spec.resources.limts: unknown field; did you mean "limits"?',
    );
  });

  test.each([
    ["image: j", "spec.image: duplicate key"],
    ["env:\n\tA: b", "indent with spaces"],
    ["command: [echo, ${{ item }}]", "quote it"],
    ["env: { A: ${{ attempt }} }", "quote it"],
    ["retries: ${{ true ? 1 : 2 }}", "quote it"],
    ["array:\n  items:\n    - ${{ true ? 1 : 2 }}", "quote it"],
    ["workingDir: {{ item }}", 'an expression is written "${{ item }}"'],
    ["workingDir: a: b", 'quote text that holds ": "'],
    ["args: [*.txt]", 'quote text that starts with "*"'],
    ["args: &a [*a]", 'no anchor "a" is complete'],
    ["args: [!Ref a]", "tags are not supported"],
    ["workingDir: ! grep", 'drops a leading "!"'],
    ["env: { <<: 1 }", '"<<" takes a map'],
    ["args: [a", "not valid YAML"],
    ["args: echo hi", 'spec.args: must be a list, not the text "echo hi"'],
    ["args:\n  - echo a: b", "spec.args[0]: must be text, not a map; if it is meant as text, quote it"],
    ["retries: '3'", 'spec.retries: must be a whole number, not the text "3"'],
    ["retries: 1.5", "spec.retries: must be a whole number, not 1.5"],
    ["retries: 101", "spec.retries: must be at most 100, not 101"],
    ["checkpoint: maybe", "spec.checkpoint: must be true or false"],
    ["env: A=b", "spec.env: must be a map or a list"],
    ["env: [A=b]", 'spec.env[0]: must be a map, not the text "A=b"; write it as { name: NAME, value: VALUE }'],
    ["env: [{ name: A, valeu: b }]", 'spec.env[0].valeu: unknown field; did you mean "value"?'],
    ["env: [{ value: b }]", "spec.env[0].name: is required"],
    ["env: { A=b: c }", "the key must be a variable name"],
    ["pool: GPUs", "spec.pool: must be at most 63 lower-case"],
    ["pool: { name: a, tokens: 0 }", "spec.pool.tokens: must be at least 1, not 0"],
    ["timeout: 10 min", 'spec.timeout: must be a duration such as 90s, 10m or 1h30m, not "10 min"'],
    ["timeout: [1]", "spec.timeout: must be a duration"],
    ["zzzzzz: 1", "spec.zzzzzz: unknown field; the nearest known one is"],
    ["command: echo hi", "write it as [python, train.py], or [sh, -c, 'SCRIPT']"],
    ["array: [1, 2]", "spec.array: must be a map, not a list; write it as { items: [a, b] }"],
    ["parallelism: 3", "spec.parallelism: unknown field; it belongs under array"],
    ["resources: { memory: 1Gi }", 'the known ones are "requests", "limits" and "claims"'],
    ["constructor: 1", "spec.constructor: unknown field"],
    ["volumes: []", "it belongs under pod"],
  ])("%j", (spec, message) => expect(complaint(`image: i\n${spec}`)).toContain(message));

  const WORKFLOW = "apiVersion: sortie.dev/v1\nkind: Workflow\nmetadata: { name: a }\nspec:\n  nodes: ";

  test.each([
    ["apiVersion: v1\nkind: Pod\nstatus: {}", "put its spec under spec.pod"],
    ["apiVersion: batch/v1\nkind: Job", "put it under spec.resource.manifest"],
    ["apiVersion: argoproj.io/v1alpha1\nkind: Workflow", "this is for Argo"],
    ["apiVersion: sortie.dev/v1\nkind: task", 'or "Definition", not "task"'],
    ["apiVersion: v1\nkind: Task", 'apiVersion: must be "sortie.dev/v1"'],
    ["apiVersion:\u00a0v1\nkind: Task", 'expected "key: value", not "apiVersion:\\u00a0v1"'],
    [HEADER, "spec: is required"],
    ["kind: Task", 'apiVersion: is required; add "apiVersion: sortie.dev/v1"'],
    ["apiversion: sortie.dev/v1\nkind: Task", 'did you mean "apiVersion"?'],
    ["name: ci\njobs: {}", "a document is a map that starts with"],
    ["apiVersion: sortie.dev/v1\nkind: Task\nmetadata:\nname: a", "name: unknown field; it belongs under metadata"],
    [`${WORKFLOW}{ a: { dependsOn: [b] } }`, 'the known ones are "use", "after"'],
    [`${WORKFLOW}{ a: { when: 1 > 2 } }`, "write it as ${{ CONDITION }}"],
    [`${WORKFLOW}{ a: { after: b } }`, "write it as [NODE]"],
    [`${WORKFLOW}[a]`, "write it as { NAME: { task: … } }"],
    ["hello", "a document is a map"],
    ["# nothing\n---\n", "there is no document"],
    [json('{"image":"i","image":"i"}'), "spec.image: duplicate key"],
    [
      documentWith("image: i")
        .repeat(2)
        .replace(/\n(?=apiVersion)/, "\n---\n"),
      "7:1: a second document starts here",
    ],
  ])("%j", (text, message) => expect(refusal(() => readDocument(bytes(text))).message).toContain(message));

  test("text that is not UTF-8 is refused", () => {
    expect(refusal(() => readDocuments(Buffer.from(`\uFEFF${sample}`, "utf16le"), "a")).message).toBe(
      "a: this is not UTF-8 text; save it as UTF-8",
    );
  });

  test("what JSON cannot hold is refused in memory, and undefined is left out", () => {
    const withInputs = (inputs: unknown) =>
      checkDocument({ ...clean[0], spec: { image: "i", env: undefined, inputs } });
    expect(withInputs({ a: undefined }).spec).toStrictEqual({ image: "i", inputs: {} });
    for (const a of [NaN, new Date(0), new Map(), () => 1]) {
      expect(refusal(() => withInputs({ a })).message).toMatch(/^spec.inputs.a: must be JSON data/);
    }
    const cycle = { a: {} };
    cycle.a = cycle;
    expect(refusal(() => withInputs(cycle)).message).toContain("nested more than 64");
  });

  test("carry the run's name wherever it was valid", () => {
    const large = "x".repeat(LIMITS.documentBytes);
    const texts = [
      documentWith("retrys: 1"),
      documentWith("args: [a"),
      documentWith(`image: ${large}`),
      json(`"${large}"`),
    ];
    for (const text of texts) expect(refusal(() => readDocument(bytes(text))).runName).toBe("sample");
    expect(
      refusal(() => readDocument(bytes(documentWith("image: i").replace("sample", "a.*")))).runName,
    ).toBeUndefined();
  });

  test("are one short, printable line for any damage to a file", async () => {
    const damage = fc.constantFrom(
      "",
      "\n",
      "\u001b[2J",
      "\u009b",
      ": ",
      "${{",
      "}}",
      "[",
      "&a ",
      "*a",
      "? ",
      "- ",
      '"',
      "\t",
      "null",
      "x".repeat(5000),
    );
    const property = fc.property(fc.nat(sample.length), fc.nat(12), damage, (at, cut, added) => {
      try {
        readDocuments(sample.slice(0, at) + added + sample.slice(at + cut));
      } catch (error) {
        expect(error).toBeInstanceOf(DocumentError);
        expect((error as Error).message).toMatch(/^\d+:\d+: \P{Cc}{1,1500}$/u);
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 1000 });
  });
});

describe("limits", () => {
  const withInput = (value: string) => documentWith(`image: i\ninputs:\n  a: ${value}`);
  const message = (text: string) => refusal(() => readDocuments(text)).message;

  test("size counts bytes, for each document of a file", () => {
    const large = withInput("x".repeat(LIMITS.documentBytes - 200));
    expect(readDocuments(`${large}---\n${large}`)).toHaveLength(2);
    expect(message(`${large}---\n${withInput("é".repeat(LIMITS.documentBytes / 2))}`)).toMatch(
      /^8:1: the document is larger than 512 KiB/,
    );
    expect(message(`${large}---\n`.repeat(17))).toContain("a file may be at most 8 MiB");
    expect(refusal(() => readValue("x".repeat(LIMITS.valueBytes + 1))).message).toBe("a file may be at most 2 MiB");
  });

  test("size counts again as JSON", () => {
    expect(message(withInput(`[&a ${"x".repeat(300_000)}, *a]`))).toContain(
      "as JSON, the document is larger than 512 KiB",
    );
  });

  test("aliases that multiply are refused", () => {
    const levels = Array.from({ length: 30 }, (_, at) => `&a${at + 1} [*a${at}, *a${at}, *a${at}]`);
    expect(message(withInput(`[&a0 [], ${levels.join(", ")}]`))).toContain("aliases expand to more than 512 KiB");
  });

  test("64 levels are allowed, and no more, in every form", () => {
    const nested = (levels: number) => "[".repeat(levels) + "1" + "]".repeat(levels);
    const forms = [
      (levels: number) => withInput(nested(levels)),
      (levels: number) => withInput(`\n    ${"- ".repeat(levels)}1`),
      (levels: number) => withInput(`[&a ${nested(levels - 2)}, [*a]]`),
      (levels: number) => json(`{"image":"i","inputs":{"a":${nested(levels)}}}`),
    ];
    for (const form of forms) {
      expect(readDocuments(form(61))).toHaveLength(1);
      expect(message(form(62))).toContain("nested more than 64 levels deep");
      expect(message(form(200_000))).toContain("nested more than 64 levels deep");
    }
  });

  test("a duplicate is found among many keys", () => {
    const keys = Array.from({ length: 30_000 }, (_, at) => `k${at}: 1`).join(", ");
    expect(message(withInput(`{${keys}, k0: 1}`))).toContain("spec.inputs.a.k0: duplicate key");
  });
});

describe("the configuration", () => {
  test("is read like a document, and may be empty", () => {
    const text =
      "defaults: { env: { A: 1.10 } }\nlogLinks: [{ name: a, url: 'https://a/${{ namespace }}/${{ pod }}' }]";
    expect(readConfig(text)).toMatchObject({ defaults: { env: { A: "1.10" } }, logLinks: [{ name: "a" }] });
    expect(readConfig("# nothing\n")).toEqual({});
  });

  test.each([
    ["pool: {}", 'c.yaml:1:1: pool: unknown field; did you mean "pools"?'],
    ["pools: { a: { size: '${{ 1 }}' } }", "pools.a.size: must be a whole number"],
    [HEADER, "this is a document, which `sortie run` takes"],
    ["pools:\n  a:", "pools.a.size: is required"],
    ["store: {}", "store: needs one of directory or s3"],
    ["store: { directory: { path: a }, s3: { bucket: b } }", "store.s3: cannot be used with directory"],
    ["store: { s3: { bucket: b, endpoint: 'localhost:9000' } }", "must be an http or https URL"],
    [
      "logLinks: [{ name: a, url: '${{ pods }}' }]",
      'logLinks[0].url: in `pods`: unknown name "pods"; did you mean "pod"?',
    ],
    ["sweepInterval: 0", "must be more than zero"],
  ])("%j", (text, message) => expect(refusal(() => readConfig(text, "c.yaml")).message).toContain(message));
});

describe("a command", () => {
  test("is read by its type", () => {
    expect(readCommand(bytes('{"type":"scale","parallelism":2}'))).toEqual({ type: "scale", parallelism: 2 });
  });

  test.each([
    ['{"type":"stop"}', 'type: must be "abort", '],
    ['{"type":"abort","reasn":""}', 'did you mean "reason"?'],
    ['{"type":"scale"}', "parallelism: is required"],
    ["abort", "a command is a map"],
  ])("%s", (text, message) => expect(refusal(() => readCommand(bytes(text))).message).toContain(message));
});
