import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import type { BuildContext } from "../../src/plugins/plugin.js";
import { podPlugin } from "../../src/plugins/pod/index.js";
import { WholeFloat } from "../../src/spec/json.js";
import { POD_TEMPLATE, type Pod } from "../../src/spec/kubernetes.js";
import type { Task } from "../../src/spec/task.js";
import { context, thrownBy } from "./support.js";

const image = "local/busybox:1";
const build = (task: Task, rest?: Partial<BuildContext>) => podPlugin.build(context(task, rest)).resource as Pod;
const primary = (task: Task, rest?: Partial<BuildContext>) => build(task, rest).spec.containers[0]!;
const template = (spec: any, metadata = {}) => ({ ...POD_TEMPLATE, metadata: {}, template: { metadata, spec } });

describe("the task's own fields", () => {
  test("the short form becomes a pod with nothing more than it needs", () => {
    const { resource, state } = podPlugin.build(
      context({ image, command: ["true"], env: { Z: "a", A: "$(Z)$(SORTIE_INDEX)" } }, { attempt: 2, index: 0 }),
    );
    expect(state).toEqual({});
    expect(resource).toEqual({
      apiVersion: "v1",
      kind: "Pod",
      metadata: {
        labels: {},
        annotations: { "cluster-autoscaler.kubernetes.io/safe-to-evict": "false", primary_container_name: "main" },
      },
      spec: {
        restartPolicy: "Never",
        containers: [
          {
            name: "main",
            image,
            command: ["true"],
            terminationMessagePolicy: "FallbackToLogsOnError",
            env: [
              { name: "SORTIE_OUTPUT", value: "/dev/termination-log" },
              { name: "SORTIE_RUN", value: "report" },
              { name: "SORTIE_ATTEMPT", value: "2" },
              { name: "SORTIE_INDEX", value: "0" },
              { name: "Z", value: "a" },
              { name: "A", value: "$(Z)$(SORTIE_INDEX)" },
            ],
          },
        ],
      },
    });
  });

  test("a whole pod keeps unknown fields, and short fields go to its primary", () => {
    const pod = {
      future: { a: [1] },
      restartPolicy: "OnFailure",
      containers: [
        { name: "proxy", image },
        { name: "work", image, novel: 7 },
      ],
    };
    const { spec, metadata } = build({ pod, primaryContainer: "work", args: ["-v"], serviceAccountName: "sa" });
    expect(spec).toMatchObject({ future: { a: [1] }, restartPolicy: "Never", serviceAccountName: "sa" });
    expect(spec.containers[1]).toMatchObject({ novel: 7, args: ["-v"] });
    expect(spec.containers[0]!.args).toBeUndefined();
    expect(spec.containers[0]!.env!.map(({ name }) => name)).toEqual(["SORTIE_RUN", "SORTIE_ATTEMPT"]);
    expect(metadata.annotations!.primary_container_name).toBe("work");
  });

  test.each<[Task, string, string]>([
    [{ pod: { containers: [{ name: "a" }, { name: "b" }] } }, "PrimaryContainerNotFound", "one of: a, b"],
    [{ pod: { containers: [{ name: "a" }] }, primaryContainer: "x" }, "PrimaryContainerNotFound", 'no container "x"'],
    [{ pod: {} }, "InvalidPod", "pod.containers"],
    [{ pod: { containers: [{ name: "a", env: { A: "1" } }] } }, "InvalidPod", "pod.containers.0.env"],
    [{ image, onOOM: { max: "1Gi" } }, "MemoryNotSet", "resources.limits.memory"],
    [{ image, onOOM: { max: "lots" }, resources: { limits: { memory: "1Gi" } } }, "InvalidPod", "onOOM.max"],
  ])("%j is refused", (task, code, words) => {
    expect(thrownBy(() => build(task))).toMatchObject({
      name: "PermanentError",
      code,
      message: expect.stringContaining(words),
    });
  });
});

describe("labels", () => {
  const NAME = /^[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/;

  test("one that Kubernetes would refuse is changed, and the original kept", () => {
    const odd = { owner: "user@org", task: "campaña", long: "x".repeat(64), "cost center": "7" };
    const { labels, annotations } = build({ image, labels: { ...odd, "example.com/ok": "Yes", empty: "" } }).metadata;
    expect(labels).toMatchObject({
      owner: expect.stringMatching(/^user-org-\w{12}$/),
      task: expect.stringMatching(/^campana-/),
      "example.com/ok": "Yes",
      empty: "",
    });
    expect(labels!.long).toHaveLength(63);
    expect(JSON.parse(annotations!["data.sortie.dev/original-labels"]!)).toEqual(odd);
  });

  test("any texts become valid and stay distinct", async () => {
    const texts = fc.uniqueArray(
      fc
        .tuple(
          fc.constantFrom("", "-", "x".repeat(70), "__proto__"),
          fc.string({ unit: fc.constantFrom("a", "A", "@", "ñ", ".", "_", "\n", "語"), maxLength: 4 }),
        )
        .map((parts) => parts.join("") || "a"),
    );
    const property = fc.property(texts, (values) => {
      const { labels } = build({ image, labels: Object.fromEntries(values.map((value) => [value, value])) }).metadata;
      expect(new Set(Object.values(labels!)).size).toBe(values.length);
      for (const part of Object.entries(labels!).flat()) expect(part).toMatch(NAME);
    });
    await fc.assert(property, { seed: 1 });
  });
});

describe("defaults and templates", () => {
  test("the task beats the template, which beats the configuration", () => {
    const list = (map: object) => Object.entries(map).map(([name, value]) => ({ name, value }));
    const [configured, templated, own] = [
      { a: "config", b: "config", c: "config" },
      { b: "template", c: "template" },
      { c: "own" },
    ];
    const evict = { "cluster-autoscaler.kubernetes.io/safe-to-evict": "true" };
    const { metadata, spec } = build(
      { image, labels: own, annotations: own, env: own, nodeSelector: own },
      {
        run: { namespace: "team", name: "report", uid: "u1", labels: { c: "run", d: "run" } },
        defaults: {
          labels: configured,
          annotations: { ...configured, ...evict },
          env: configured,
          onDemand: { nodeSelector: configured },
        },
        podTemplate: template(
          { nodeSelector: templated, containers: [{ name: "default", env: list(templated) }] },
          { labels: templated, annotations: templated },
        ),
      },
    );
    const merged = { a: "config", b: "template", c: "own" };
    expect(metadata.labels).toEqual({ ...merged, d: "run" });
    expect(metadata.annotations).toMatchObject({ ...merged, ...evict });
    expect(spec.nodeSelector).toEqual(merged);
    expect(spec.containers[0]!.env!.slice(3)).toEqual(list(merged));
  });

  test("a template lends fields, and the task's replace them without doubling", () => {
    const podTemplate = template({
      restartPolicy: "Always",
      hostNetwork: true,
      serviceAccountName: "theirs",
      volumes: [
        { name: "data", emptyDir: {} },
        { name: "certs", secret: { secretName: "certs" } },
      ],
      initContainers: [{ name: "default-init", workingDir: "/init" }],
      containers: [
        {
          name: "default",
          image: "placeholder",
          command: ["theirs"],
          workingDir: "/default",
          terminationMessagePolicy: "File",
        },
        {
          name: "primary",
          workingDir: "/primary",
          volumeMounts: [
            { name: "certs", mountPath: "/a" },
            { name: "certs", mountPath: "/b" },
          ],
        },
        { name: "proxy", tty: true },
        { name: "unused" },
      ],
    });
    const work = { name: "work", image, command: ["own"], volumeMounts: [{ name: "data", mountPath: "/a" }] };
    const pod = {
      hostNetwork: false,
      serviceAccount: "own",
      volumes: [{ name: "data", hostPath: { path: "/d" } }],
      initContainers: [{ name: "fetch" }],
      containers: [work, { name: "proxy" }],
    };
    const { spec } = build({ pod, primaryContainer: "work" }, { podTemplate });
    expect(spec).toMatchObject({
      restartPolicy: "Never",
      hostNetwork: false,
      serviceAccountName: "own",
      initContainers: [{ name: "fetch", workingDir: "/init" }],
      containers: [
        {
          ...work,
          workingDir: "/primary",
          terminationMessagePolicy: "FallbackToLogsOnError",
          volumeMounts: [{ mountPath: "/b" }, { name: "data" }],
        },
        { name: "proxy", workingDir: "/default", tty: true },
      ],
    });
    expect(spec.volumes).toEqual([podTemplate.template.spec.volumes[1], ...pod.volumes]);
    expect(build({ image }, { podTemplate }).spec.initContainers).toBeUndefined();
  });

  test.each([
    [{ limits: { cpu: "500m" } }, { requests: { cpu: "500m" }, limits: { cpu: "500m" } }],
    [{ limits: { cpu: new WholeFloat(1) } }, { requests: { cpu: new WholeFloat(1) } }],
    [{ limits: { cpu: "8" } }, { requests: { cpu: "2" }, limits: { cpu: "8" } }],
    [{ requests: { cpu: 6 } }, { requests: { cpu: 6 }, limits: { cpu: 6 } }],
    [{ requests: { cpu: "1" } }, { requests: { cpu: "1" }, limits: { cpu: "4" } }],
    [
      { requests: { cpu: "3" }, limits: { cpu: "1" } },
      { requests: { cpu: "3" }, limits: { cpu: "1" } },
    ],
    [{ limits: { "nvidia.com/gpu": 2 } }, { requests: { "nvidia.com/gpu": 2 }, limits: { "nvidia.com/gpu": 2 } }],
  ])("default resources give way to the task's own, case %#", (resources: any, expected) => {
    const defaults = {
      resources: { requests: { cpu: "2", "nvidia.com/gpu": 1 }, limits: { cpu: "4", "nvidia.com/gpu": 1 } },
    };
    expect(primary({ pod: { containers: [{ name: "a", resources }] } }, { defaults }).resources).toMatchObject(
      expected,
    );
  });
});

describe("placement", () => {
  const [spot, shared] = [
    { key: "spot", operator: "Exists" },
    { key: "batch", operator: "Exists" },
  ];
  const defaults = {
    tolerations: [shared],
    interruptible: { nodeSelector: { pool: "spot" }, tolerations: [spot] },
    onDemand: { nodeSelector: { pool: "steady" } },
  };

  test.each([
    [true, false, "spot", [spot, shared]],
    [true, true, "steady", [shared]],
    [false, false, "steady", [shared]],
  ])("interruptible %s, last system retry %s: %s", (interruptible, lastSystemRetry, pool, tolerations) => {
    const { spec } = build({ image, interruptible, tolerations: [shared] }, { defaults, lastSystemRetry });
    expect(spec).toMatchObject({ nodeSelector: { pool }, tolerations });
  });

  test("required node affinities must both hold, except on a label that the task names", () => {
    const is = (key: string, value: string) => ({ key, operator: "In", values: [value] });
    const requiring = (...terms: any[][]) => ({
      nodeAffinity: {
        requiredDuringSchedulingIgnoredDuringExecution: {
          nodeSelectorTerms: terms.map((matchExpressions) => ({ matchExpressions })),
        },
      },
    });
    const pod = { containers: [{ name: "a" }], affinity: requiring([is("gpu", "a100")], [is("pool", "mine")]) };
    const { spec } = build({ pod }, { defaults: { onDemand: { affinity: requiring([is("pool", "steady")]) } } });
    expect(spec.affinity).toEqual(requiring([is("pool", "steady"), is("gpu", "a100")], [is("pool", "mine")]));
  });
});

describe("onOOM", () => {
  const failures = (...codes: string[]) => codes.map((code) => ({ code, blame: "user" as const, message: "" }));
  const resources = { requests: { memory: "512Mi", cpu: "1" }, limits: { memory: "1Gi" } };

  test.each([
    [[], { max: "3Gi" }, "512Mi", "1Gi"],
    [["OOMKilled", "Interrupted", "Error"], { max: "3Gi" }, "1Gi", "2Gi"],
    [["OOMKilled", "OOMKilled"], { max: "3Gi" }, "2Gi", "3Gi"],
    [["OOMKilled"], { factor: 1.5, max: "3Gi" }, "768Mi", "1536Mi"],
    [["OOMKilled"], { max: "600Mi" }, "600Mi", "1Gi"],
  ])("after %j with %j", (codes, onOOM, request, limit) => {
    expect(primary({ image, resources, onOOM }, { failures: failures(...codes) }).resources).toEqual({
      requests: { memory: request, cpu: "1" },
      limits: { memory: limit },
    });
  });

  test("grows a default too", () => {
    const rest = { defaults: { resources: { limits: { memory: "1Gi" } } }, failures: failures("OOMKilled") };
    expect(primary({ image, onOOM: { max: "8Gi" } }, rest).resources).toEqual({ limits: { memory: "2Gi" } });
  });
});
