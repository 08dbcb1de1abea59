import { describe, expect, test } from "vitest";
import { podPlugin } from "../../src/plugins/pod/index.js";
import { trimPod } from "../../src/plugins/pod/trim.js";
import type { Collected } from "../../src/spec/files.js";
import { WholeFloat } from "../../src/spec/json.js";
import type { Pod } from "../../src/spec/kubernetes.js";
import type { Task } from "../../src/spec/task.js";
import { context, fixture, thrownBy } from "./support.js";

const image = "local/busybox:1";
const build = (task: Task, hasStore: boolean) => podPlugin.build(context({ image, ...task }, { hasStore }));
const inputs = { id: 9007199254740993n, rate: new WholeFloat(3) };
const INPUTS_JSON = '{"id":9007199254740993,"rate":3.0}';
const failure = (code: string, words: string) => ({
  phase: "retryable-failure",
  blame: "user",
  code,
  message: expect.stringContaining(words),
});

describe("with a store", () => {
  const read = (content: string | Uint8Array | undefined, out = {}, references = {}) => {
    const documents: Collected["documents"] =
      content === undefined ? {} : { "outputs.json": { content: Buffer.from(content) } };
    return podPlugin.collect!.read({ documents, references }, { out });
  };
  const nested = (levels: number) => `${'{"a":'.repeat(levels)}1${"}".repeat(levels)}`;

  test("the plan has the documents and files, and the verdict leaves the outputs to it", () => {
    const files = { in: { "a.csv": "sortie://team/a" }, out: { model: "model.pt" } };
    const built = build({ inputs, files, checkpoint: true }, true);
    expect(built.files).toEqual({
      container: "main",
      documents: {
        SORTIE_OUTPUT: { name: "outputs.json" },
        SORTIE_INPUT: { name: "inputs.json", content: INPUTS_JSON },
      },
      ...files,
      checkpoint: true,
    });
    expect(JSON.stringify(built.resource)).not.toMatch(/SORTIE_(IN|OUT)PUT/);
    expect(podPlugin.collect!.plan(built.state)).toEqual({ documents: ["outputs.json"], out: files.out });
    const { pod, now } = fixture("termination-message");
    expect(podPlugin.judge(pod, build({}, true).state, now).verdict).toEqual({ phase: "succeeded" });
  });

  test("largeOutputs: false does without it, unless there are files or a checkpoint", () => {
    expect(build({ largeOutputs: false }, true).files).toBeUndefined();
    expect(build({ largeOutputs: false, checkpoint: true }, true).files).toBeDefined();
    expect(build({ largeOutputs: false, files: { out: { a: "a" } } }, true).files).toBeDefined();
  });

  test.each([
    [undefined, {}],
    [" \r\n", {}],
    ['\uFEFF{"a":"ñ"}\r\n', { a: "ñ" }],
    [INPUTS_JSON, inputs],
    [nested(64), JSON.parse(nested(64))],
  ])("good outputs, case %#", (content, outputs) => {
    expect(read(content)).toEqual({ phase: "succeeded", outputs });
  });

  test.each([
    ["[1]", "JSON object"],
    ["3.0", "JSON object"],
    ['{"a":1}{"b":2}', "JSON object"],
    [Buffer.from('{"a":"\xff"}', "latin1"), "utf-8"],
    [nested(65), "64 levels"],
    [nested(100_000), "64 levels"],
  ])("bad outputs, case %#", (content, words) => {
    expect(read(content)).toEqual(failure("OutputInvalid", words));
  });

  test("outputs past the limit name the cure", () => {
    const files = { documents: { "outputs.json": { tooLarge: 70_000_000 } }, references: {} };
    expect(podPlugin.collect!.read(files, { out: {} })).toEqual(failure("OutputTooLarge", "files.out"));
  });

  test("files become outputs, unless they are missing or their name is taken", () => {
    const [out, references] = [{ model: "model.pt" }, { model: "sortie://team/m" }];
    expect(read('{"a":1}', out, references)).toEqual({ phase: "succeeded", outputs: { a: 1, ...references } });
    expect(read("", out)).toEqual(failure("OutputMissing", "model.pt"));
    expect(read("", { constructor: "c.bin" })).toEqual(failure("OutputMissing", "c.bin"));
    expect(read('{"model":1}', out, references)).toEqual(failure("OutputInvalid", '"model"'));
  });
});

describe("without a store", () => {
  /** The verdict on a hint, after the kubelet has kept the file's end and then the start of that. */
  function verdictOn(written: string, sidecars = 0, ephemeral = 0) {
    const { pod, now } = fixture("termination-message");
    const named = (count: number) => Array.from({ length: count }, (_, at) => ({ name: `other-${at}` }));
    pod.metadata.annotations = { primary_container_name: "main" };
    pod.spec.containers.push(...named(sidecars));
    pod.status!.ephemeralContainerStatuses = named(ephemeral) as never;
    const kept = Buffer.from(written)
      .subarray(-4096)
      .subarray(0, Math.floor(12288 / (1 + sidecars + ephemeral)));
    pod.status!.containerStatuses![0]!.state!.terminated!.message = kept.toString();
    return podPlugin.judge(trimPod(pod), {}, now).verdict;
  }
  const ofBytes = (bytes: number) => `{"a":"${"x".repeat(bytes - 8)}"}`;

  test("the verdict carries the outputs", () => {
    expect(verdictOn('{"n":42}\n')).toEqual({ phase: "succeeded", outputs: { n: 42 } });
    expect(verdictOn("")).toEqual({ phase: "succeeded", outputs: {} });
    expect(verdictOn("done")).toEqual(failure("OutputInvalid", "JSON object"));
    expect(verdictOn(ofBytes(4095), 2).phase).toBe("succeeded");
    expect(verdictOn(ofBytes(3071), 3).phase).toBe("succeeded");
  });

  test.each([
    ["too long", ofBytes(5000), 0, 0],
    ["too long in bytes only", `{"a":"${"語".repeat(1500)}"}`, 0, 0],
    ["cut to a valid end", `{"lost":1}${" ".repeat(5000)}{"a":1}`, 0, 0],
    ["cut to nothing but blanks", `{"lost":1}${" ".repeat(5000)}`, 0, 0],
    ["cut to a valid start by a fourth container", `{"a":1}${" ".repeat(3500)}lost`, 3, 0],
    ["cut by an ephemeral container", ofBytes(3500), 2, 1],
  ])("%s", (_, written, sidecars, ephemeral) => {
    expect(verdictOn(written, sidecars, ephemeral)).toEqual(failure("OutputTooLarge", "set `store`"));
  });

  test("SORTIE_OUTPUT follows the container's own termination message path", () => {
    const { spec } = build({ pod: { containers: [{ name: "a", terminationMessagePath: "/tmp/end" }] } }, false)
      .resource as Pod;
    expect(spec.containers[0]!.env).toContainEqual({ name: "SORTIE_OUTPUT", value: "/tmp/end" });
  });

  test("inputs lead from the variable through the volume to the annotation, and stay out of hints", () => {
    const pod = build({ inputs }, false).resource as Pod;
    const { env, volumeMounts } = pod.spec.containers[0]!;
    const item = pod.spec.volumes!.find(({ name }) => name === volumeMounts![0]!.name)!.downwardAPI!.items![0]!;
    expect(env).toContainEqual({ name: "SORTIE_INPUT", value: `${volumeMounts![0]!.mountPath}/${item.path}` });
    expect(pod.metadata.annotations![/^metadata.annotations\['(.*)'\]$/.exec(item.fieldRef!.fieldPath)![1]!]).toBe(
      INPUTS_JSON,
    );
    expect(JSON.stringify(trimPod(pod))).not.toContain("9007199254740993");
  });

  test.each<[Task, string]>([
    [{ inputs: { text: "ñ".repeat(128 * 1024) } }, "InputTooLarge"],
    [{ inputs: { text: "x".repeat(150_000) }, annotations: { note: "x".repeat(150_000) } }, "InputTooLarge"],
    [{ files: { out: { a: "a" } } }, "StoreRequired"],
    [{ checkpoint: true }, "StoreRequired"],
  ])("what needs one is refused, case %#", (task, code) => {
    expect(thrownBy(() => build(task, false))).toMatchObject({
      name: "PermanentError",
      code,
      message: expect.stringContaining("`store`"),
    });
  });
});
