import { readFileSync } from "node:fs";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { DynamicJobSpecSchema } from "../../src/flyte/idl/core/dynamic_job_pb.js";
import { LiteralMapSchema } from "../../src/flyte/idl/core/literals_pb.js";
import { flytePlugin } from "../../src/flyte/plugin/index.js";
import { fromLiterals } from "../../src/flyte/values/from-literal.js";
import { inPlace, toLiterals } from "../../src/flyte/values/to-literal.js";
import type { BuildContext } from "../../src/plugins/plugin.js";
import { expandVariables } from "../../src/spec/expansion.js";
import { parseJson, stringifyJson } from "../../src/spec/json.js";
import { checkGenerated } from "../../src/spec/read.js";
import { renderTask } from "../../src/spec/render.js";
import { graphOf } from "../../src/spec/workflow/graph.js";
import { context, thrownBy } from "../plugins/support.js";
import { recorded } from "../support/flytekit.js";
import { compiled } from "./support.js";

const POD = { files: "/sortie/files", isLocal: false };
const LOCAL = { files: "/state/$(HOME)/files", isLocal: true };

function built(document: any, node: string, inputs: object, rest: Partial<BuildContext> = {}) {
  const { task, dynamic } = graphOf(document.spec).get(node)!.template;
  const { resource, files, state } = flytePlugin.build(
    context({ ...renderTask((task ?? dynamic)!, {}), inputs: inputs as any }, { hasStore: true, view: POD, ...rest }),
  );
  const spec = resource.spec as any;
  const [container] = spec.containers;
  const words = [...container.command, ...(container.args ?? [])].map((word) =>
    expandVariables(word, new Map([["HOME", "leaked"]])),
  );
  const read = (documents: Record<string, Uint8Array | string>, references = {}) =>
    flytePlugin.collect!.read(
      {
        documents: Object.fromEntries(
          Object.entries(documents).map(([name, content]) => [name, { content: Buffer.from(content) }]),
        ),
        references,
      },
      parseJson(stringifyJson(state)) as any,
    ) as any;
  return {
    spec,
    container,
    words,
    files: files!,
    state,
    read,
    flag: (name: string) => words[words.indexOf(name) + 1],
    env: Object.fromEntries(container.env.map((each: any) => [each.name, each.value ?? each.valueFrom])),
    inputs: () =>
      fromLiterals(
        fromBinary(LiteralMapSchema, files!.documents.FLYTE_INPUTS!.content as Uint8Array).literals,
        () => undefined,
        inPlace,
      ),
  };
}

const pb = (name: string) => readFileSync(recorded(`${name}.pb`));
const outputsPb = (values: object, type: any) =>
  toBinary(LiteralMapSchema, create(LiteralMapSchema, { literals: toLiterals(values as any, () => type, inPlace) }));

const chain = await compiled("flows.basics.chain", { x: 5 });
const retried = await compiled("flows.failures.retried", { succeed_on: 1 });
const wordCount = await compiled("guide.data_types.word_count", { texts: "t" });

test("a pod keeps its image's entry point, and a process gets paths that nothing expands", () => {
  const pod = built(chain, "add", { a: 1, b: 2 });
  expect([pod.container.command, pod.flag("--inputs"), pod.flag("--output-prefix")]).toEqual([
    [],
    "/sortie/inputs.pb",
    "/sortie",
  ]);
  expect([pod.inputs(), pod.files.out]).toEqual([{ a: 1, b: 2 }, {}]);
  const local = built(chain, "add", { a: 1, b: 2 }, { view: LOCAL });
  expect([local.container.command[0], local.flag("--inputs")]).toEqual(["pyflyte-execute", "/state/$(HOME)/inputs.pb"]);
});

test("a retry knows its number and its checkpoint", () => {
  const [first, second] = [0, 1].map((attempt) => built(retried, "flaky", { succeed_on: 1 }, { attempt }));
  expect([first!.flag("--prev-checkpoint"), first!.files.checkpoint]).toEqual(['""', true]);
  expect([second!.flag("--prev-checkpoint"), second!.env.FLYTE_ATTEMPT_NUMBER]).toEqual(["$(SORTIE_CHECKPOINT)", "1"]);
});

test("a shard gets a list of its own item alone", async () => {
  const shard = built(
    await compiled("flows.control.mapped_partial", { xs: [], b: 1 }),
    "map_add",
    { a: 7, b: 1 },
    { index: 3 },
  );
  expect([shard.inputs(), shard.env.FLYTE_K8S_ARRAY_INDEX, shard.words.includes("")]).toEqual([
    { a: [7], b: 1 },
    "0",
    false,
  ]);
});

test("what cannot be built says why", () => {
  expect(thrownBy(() => built(chain, "add", { a: "1", b: 2 }))).toMatchObject({
    code: "InputInvalid",
    message: expect.stringMatching(/flows.basics.add: inputs.a: must be a whole/),
  });
  expect(thrownBy(() => built(chain, "add", { a: 1, b: 2 }, { view: undefined }))).toMatchObject({
    code: "StoreRequired",
  });
  expect(thrownBy(() => flytePlugin.build(context({ plugin: "flyte" })))).toMatchObject({ code: "BuildFailed" });
});

test("files are staged once, and come back as references, also those that are only handed on", () => {
  const report = { summary: { path: "sortie://team/a/parts/s.txt" }, parts: { path: "sortie://team/a/parts" } };
  const conclude = built(wordCount, "conclude", { report, counts: [], first: 0 });
  expect(conclude.files.in).toEqual({ "flyte-in/team/a/parts": "sortie://team/a/parts" });
  expect(conclude.inputs().report).toMatchObject({ summary: { path: "/sortie/files/flyte-in/team/a/parts/s.txt" } });

  const paths = ["/sortie/files/flyte-out/ab/x.txt", "/sortie/files/flyte-in/team/a/parts/s.txt", "gs://elsewhere/y"];
  const { outputs } = built(wordCount, "list_parts", { parts: "sortie://team/a/parts" }).read(
    { "outputs.pb": outputsPb({ o0: paths }, { list: { file: "" } }) },
    { "flyte-out": "sortie://team/b/out" },
  );
  expect(outputs.o0).toEqual(["sortie://team/b/out/ab/x.txt", "sortie://team/a/parts/s.txt", "gs://elsewhere/y"]);
});

test("an error is retried only if it is recoverable, and shows the user's frames and the exception", () => {
  const { read } = built(retried, "flaky", { succeed_on: 1 });
  expect(read({ "error.pb": pb("error-recoverable") })).toMatchObject({ phase: "retryable-failure", blame: "user" });
  const failure = read({ "error.pb": pb("error") });
  expect(failure).toMatchObject({ phase: "permanent-failure", blame: "user", code: "USER:RuntimeError" });
  expect(failure.message).toMatch(
    /^Python raised: Traceback .*\n {2}File "\/app\/flows\/failures.py", line \d+, in broken\n.*\nValueError: pump is broken$/,
  );
});

test("a result that is absent or damaged fails the task, and nothing else", () => {
  const { read } = built(chain, "add", { a: 1, b: 2 });
  expect(read({})).toMatchObject({ code: "OutputMissing" });
  for (const name of ["outputs.pb", "error.pb", "futures.pb"])
    expect(read({ [name]: "\xff\xff\xff" })).toMatchObject({ code: "OutputInvalid" });
  expect(read({ "futures.pb": pb("futures") })).toMatchObject({ code: "OutputInvalid" });
});

test("a dynamic task's result is a workflow, and so are its outputs where it made no nodes", async () => {
  const { read } = built(await compiled("flows.control.dynamic_sum", { n: 4 }), "fan_out", { n: 4 });
  const workflow = checkGenerated(read({ "futures.pb": pb("futures") }).outputs);
  expect([...graphOf(workflow).keys()]).toEqual(["square", "square-2", "square-3", "square-4", "inner", "total"]);
  expect(checkGenerated(read({ "outputs.pb": outputsPb({ o0: "${{ 1 }}" }, "str") }).outputs)).toEqual({
    nodes: {},
    outputs: { o0: "${{ '${{' }} 1 }}" },
  });

  const futures = fromBinary(DynamicJobSpecSchema, pb("futures"));
  futures.tasks[0]!.type = "ray";
  expect(read({ "futures.pb": toBinary(DynamicJobSpecSchema, futures) })).toMatchObject({
    code: "WorkflowInvalid",
    message: expect.stringContaining('"ray"'),
  });
});

test("fast sources are unpacked where the image says, and never in the user's own directory", async () => {
  const inherited = { sources: { archive: "sortie://team/s.tar.gz" } };
  const fast = await compiled("flows.basics.chain", { x: 5 }, { inherited }, recorded("flows-fast.tgz"));
  const pod = built(fast, "add", { a: 1, b: 2 });
  expect([pod.words[0], pod.flag("--additional-distribution"), pod.flag("--dest-dir")]).toEqual([
    "pyflyte-fast-execute",
    "/sortie/files/flyte-in/team/s.tar.gz",
    "/root",
  ]);
  const local = built(fast, "add", { a: 1, b: 2 }, { view: LOCAL });
  expect([local.flag("--dest-dir"), local.container.workingDir]).toEqual([LOCAL.files, LOCAL.files]);
});

test("secrets are references to the namespace's own, and a process has none", async () => {
  const secret = await compiled("special.engine.secret");
  const { env, spec, container } = built(secret, "log_in", {});
  const user = { secretKeyRef: { name: "db", key: "user" } };
  expect(env).toMatchObject({ _FSEC_DB_USER: user, DB_USER: user });
  expect(spec.volumes).toMatchObject([
    { secret: { secretName: "db", items: [{ key: "Password", path: "password" }] } },
  ]);
  expect(container.volumeMounts).toMatchObject([{ mountPath: "/etc/flyte/secrets/db", readOnly: true }]);
  expect(stringifyJson(built(secret, "log_in", {}, { view: LOCAL }).spec)).not.toMatch(/secret"|secretKeyRef/);
});

test("a raw container has a file for each input and output", async () => {
  const document = await compiled("special.engine.container", { text: "t", word: "w" });
  const { files, words, read } = built(document, "measure", { text: "sortie://team/t", factor: 2, word: "$(HOME)" });
  expect(words[2]).toContain("$(($(wc -c < /var/inputs/text) * 2))");
  expect(files.in).toEqual({ "/var/inputs/text": "sortie://team/t" });
  expect(Object.values(files.documents)).toContainEqual({ name: "/var/inputs/word", content: "$(HOME)" });
  const loud = { loud: "sortie://team/loud" };
  expect(read({ "/var/outputs/size": "12\n", "/var/outputs/word": "007\n" }, loud).outputs).toEqual({
    size: 12,
    word: "007",
    ...loud,
  });
  expect(read({ "/var/outputs/size": "many" }, loud).message).toMatch(/^size: must be a whole number/);
  expect(read({}).message).toContain("did not write /var/outputs/loud");
});
