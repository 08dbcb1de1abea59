import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll, beforeAll, describe, test, expect, vi, type TestContext } from "vitest";
import type { Pod } from "../../src/spec/kubernetes.js";
import { BUSYBOX, sharedCluster } from "../support/cluster.js";
import { installMice } from "../support/custom-kind.js";
import { eventually, startTestEngine, taskOf, Workspace } from "../support/engine.js";
import type { EngineSetup, TestEngine } from "../support/engine.js";
import { envOf, hasEnded, timestamp, type Fate } from "../support/fates.js";
import { kubeconfigOf, podAdminToken } from "../support/kubeconfig.js";
import { startKubelet } from "../support/kubelet.js";

vi.setConfig({ maxConcurrency: 8, testTimeout: 180_000 });

const PACKAGE = fileURLToPath(new URL("../..", import.meta.url));
const cluster = sharedCluster();
const task = { image: BUSYBOX, backoff: { initial: "0s" } };

let engine: TestEngine;
beforeAll(async () => {
  engine = await startTestEngine({ kubeconfig: cluster.kubeconfig });
});
afterAll(() => engine.stop());

async function ownEngine({ onTestFinished }: TestContext, setup: EngineSetup) {
  const own = await startTestEngine({ kubeconfig: cluster.kubeconfig, ...setup });
  onTestFinished(() => own.stop());
  return own;
}

/** Attempt N meets `fates[N]`, and the later ones succeed. `created` has the pods as the API server admitted them. */
async function tend({ onTestFinished }: TestContext, { namespace }: Workspace, fates: Fate[] = []) {
  const created: Pod[] = [];
  const decide = (pod: Pod): Fate => {
    created.push(pod);
    return fates[Number(envOf(pod, "SORTIE_ATTEMPT"))] ?? { type: "succeed" };
  };
  const kubelet = await startKubelet(cluster, { namespace, decide });
  onTestFinished(() => kubelet.stop());
  return { kubelet, created };
}

async function given(context: TestContext, fates?: Fate[], on = engine) {
  const space = await Workspace.on(on);
  return { space, ...(await tend(context, space, fates)) };
}

describe.concurrent("admission", () => {
  test("a missing namespace or service account is a visible wait, and fails within a minute", async (context) => {
    const { space } = await given(context);
    const nowhere = new Workspace(engine.client, "no-such-namespace");
    const [homeless, nameless, patient] = await Promise.all([
      nowhere.submit(task),
      space.submit({ ...task, serviceAccountName: "absent" }),
      space.submit({ ...task, serviceAccountName: "late" }),
    ]);
    expect((await space.reaches(patient, "AllocationTokenAcquired.Refused")).waiting?.message).toContain('"late"');
    await space.api.post(`${space.path}/serviceaccounts`, { metadata: { name: "late" } });
    expect(await engine.client.wait(patient)).toMatchObject({ phase: "Succeeded", attempts: [{}] });

    for (const [run, words] of [
      [homeless, 'namespaces "no-such-namespace" not found'],
      [nameless, 'serviceaccount "absent" not found'],
    ] as const) {
      const { failure, createdAt, finishedAt } = await engine.client.wait(run);
      expect(failure).toMatchObject({ code: "CreateRefused", message: expect.stringContaining(words) });
      expect(Date.parse(finishedAt!) - Date.parse(createdAt)).toBeLessThan(60_000);
    }
  });

  test("fields that Sortie does not know reach the API server, which judges them", async (context) => {
    const { space, created } = await given(context);
    const resizePolicy = [{ resourceName: "cpu", restartPolicy: "NotRequired" }];
    const pod = { hostUsers: true, os: { name: "linux" }, containers: [{ name: "a", image: BUSYBOX, resizePolicy }] };
    expect(await space.run({ pod })).toMatchObject({ phase: "Succeeded" });
    expect(created).toMatchObject([{ spec: pod }]);

    const { failure } = await space.run({ pod: { ...pod, quantumCores: 2 } });
    expect(failure).toMatchObject({ code: "InvalidResource", message: expect.stringContaining("spec.quantumCores") });
  });

  const huge = "${{ item }}";
  test.for([
    ["an invalid pod", { resources: { requests: { cpu: "2" }, limits: { cpu: "1" } } }, "must be less than or equal"],
    ["a pod with oversized annotations", { annotations: { note: huge } }, "Too long"],
    ["a pod too large for etcd", { args: Array(6).fill(huge) }, "request is too large"],
    ["a pod too large for a request", { args: Array(12).fill(huge) }, "Request entity too large"],
  ] as const)("%s fails at once, with the server's words", async ([, fields, words]) => {
    const space = await Workspace.on(engine);
    const { causes } = await space.run({ ...task, ...fields, retries: 3, array: { items: ["x".repeat(300_000)] } });
    expect(causes).toMatchObject([{ code: "InvalidResource", message: expect.stringContaining(words) }]);
    expect(await space.pods()).toEqual([]);
  });

  test("a small pod is not stuck behind a large one that waits for the quota", async (context) => {
    const space = await Workspace.on(engine);
    await space.quota({ "requests.cpu": "5" });
    const { kubelet } = await tend(context, space, [{ type: "run" }]);
    const sized = (cpu: string) => space.submit({ ...task, resources: { requests: { cpu } } });
    const first = await sized("3");
    await space.reaches(first, "Started.Running");
    const large = await sized("3");
    await space.reaches(large, "AllocationTokenAcquired.WaitingForQuota");
    await space.reaches(await sized("1"), "Started.Running");

    kubelet.decide = () => ({ type: "succeed" });
    await engine.client.abort(first);
    expect(await engine.client.wait(large)).toMatchObject({ phase: "Succeeded", attempts: [{}] });
  });

  test("behind a full quota, an invalid pod still fails at once, and refused ones hold nobody up", async (context) => {
    const space = await Workspace.on(engine);
    await space.quota({ pods: "1" });
    const { kubelet } = await tend(context, space, [{ type: "run" }]);
    const holder = await space.submit(task);
    await space.reaches(holder, "Started.Running");
    const first = await space.submit(task);
    await space.reaches(first, "AllocationTokenAcquired.WaitingForQuota");

    expect((await space.run({ ...task, tolerations: [{ operator: "Sometimes" }] })).failure?.code).toBe(
      "InvalidResource",
    );
    const refused = await space.submit({ ...task, serviceAccountName: "absent", array: { size: 3, failFast: false } });
    // On a slow machine a shard may be refused for long enough to fail.
    const stateOf = async (index: number) => {
      const { waiting, failure } = await engine.client.shard(refused, index);
      return failure?.code ?? waiting?.reason;
    };
    const states = () => Promise.all([0, 1, 2].map(stateOf));
    await eventually(async () => expect(await states()).toEqual(["CreateRefused", "Quota", "Quota"]));
    const last = await space.submit(task);
    await space.reaches(last, "AllocationTokenAcquired.WaitingForQuota");

    kubelet.decide = () => ({ type: "succeed" });
    await engine.client.abort(holder);
    for (const run of [first, last]) expect(await engine.client.wait(run)).toMatchObject({ phase: "Succeeded" });
    expect(await states()).toEqual(["CreateRefused", "CreateRefused", "CreateRefused"]);
    await engine.client.abort(refused).catch((error) => expect(error.code).toBe("NotApplicable"));
  });

  test("a run's name must be a DNS label, and pod labels are made safe and stay distinct", async (context) => {
    const { space, created } = await given(context);
    for (const name of ["campaña", "Capital", "x".repeat(64)])
      await expect(space.submit(task, { name })).rejects.toThrow("metadata.name");

    const labels = { a: "user@org", b: "user#org", c: "campaña", d: `${"x".repeat(70)}1`, e: `${"x".repeat(70)}2` };
    for (const last of ["a", "b"])
      expect(await space.run({ ...task, labels }, { name: "x".repeat(62) + last })).toMatchObject({
        phase: "Succeeded",
      });
    const [one, other] = created.map(({ metadata }) => metadata);
    expect(one!.name).not.toBe(other!.name);
    expect(new Set(Object.keys(labels).map((key) => one!.labels![key])).size).toBe(5);
    expect(JSON.parse(one!.annotations!["data.sortie.dev/original-labels"]!)).toEqual(labels);
  });

  test("a document near the limit runs, and one past it is refused", async (context) => {
    const { space } = await given(context, [{ type: "fail", message: "m".repeat(4000) }]);
    const ofSize = (characters: number) => ({ ...task, retries: 1, args: ['"'.repeat(characters)] });
    expect(await space.run(ofSize(255 * 1024))).toMatchObject({ phase: "Succeeded" });
    await expect(space.submit(ofSize(2 * 1024 * 1024))).rejects.toThrow("512 KiB");
  });

  test("an array's outputs beyond the limit of a NATS message come back whole, with no store", async (context) => {
    const text = "x".repeat(4000);
    const { space } = await given(context, [{ type: "succeed", message: JSON.stringify({ text }) }]);
    const { outputs } = await space.run({ ...task, array: { size: 280 } });
    expect(outputs).toEqual({ text: Array(280).fill(text) });
  });
});

describe.concurrent("verdicts", () => {
  test("an OOM kill with exit code 0 is a failure, and exit code 137 alone is no OOM kill", async (context) => {
    const { space } = await given(context, [
      { type: "fail", exitCode: 137 },
      { type: "oom", exitCode: 0 },
    ]);
    expect((await space.run(task)).attempts).toMatchObject([
      { failure: { code: "Interrupted", blame: "system" } },
      { failure: { code: "OOMKilled", blame: "user" } },
    ]);
  });

  test("preemption spends a system retry, and leaves the user's budget whole", async (context) => {
    const { space } = await given(context, [{ type: "preempt" }, { type: "fail" }]);
    expect(await space.run({ ...task, retries: 1 })).toMatchObject({
      phase: "Succeeded",
      attempts: [{ failure: { code: "Interrupted", blame: "system" } }, { failure: { blame: "user" } }, {}],
    });
    await space.untilNoPods();
  });

  test("a pod that the kubelet rejects is retried with no user retries, a bounded number of times", async (context) => {
    const { space } = await given(context, [{ type: "reject" }, { type: "reject" }]);
    expect(await space.run(task)).toMatchObject({ phase: "Succeeded", attempts: [{}, {}, {}] });
    expect(await space.run({ ...task, systemRetries: 1 })).toMatchObject({
      failure: { blame: "system", attempt: 1, message: expect.stringContaining("DiskPressure") },
    });
  });

  /** Makes the pod's wait as old as the grace, but for a moment. */
  async function age({ api, path }: Workspace, pod: string) {
    const lastTransitionTime = timestamp(Date.now() - 178_000);
    const { conditions } = (await api.get(`${path}/pods/${pod}`)).status;
    const status = { conditions: conditions.map((each: object) => ({ ...each, lastTransitionTime })) };
    await api.patch(`${path}/pods/${pod}/status`, { status });
  }

  test("an image that cannot be pulled shows at once, and fails when the grace is over", async (context) => {
    const message = 'Back-off pulling image "local/whatever"';
    const { space } = await given(context, [{ type: "wait", reason: "ImagePullBackOff", message }]);
    const run = await space.submit(task);
    const { waiting, attempts } = await space.reaches(run, "Started.Initializing");
    expect(waiting).toMatchObject({ reason: "ImagePullBackOff", message: expect.stringContaining(message) });
    await age(space, attempts![0]!.pod!);
    expect((await space.settled(run)).failure).toMatchObject({ code: "ImagePullBackOff", blame: "user" });
    await space.untilNoPods();
  });

  test("a start error is waited out, and a pod that it outlasts is not left to start", async (context) => {
    const message = "failed to reserve container name";
    const { space, kubelet } = await given(context, [{ type: "wait", reason: "CreateContainerError", message }]);
    const passing = await space.submit(task);
    expect((await space.reaches(passing, "Started.Initializing")).waiting?.message).toContain(message);
    await kubelet.tell(kubelet.live()[0]!, { type: "succeed" });
    expect(await engine.client.wait(passing)).toMatchObject({ phase: "Succeeded", attempts: [{}] });

    const lasting = await space.submit(task);
    await age(space, (await space.reaches(lasting, "Started.Initializing")).attempts![0]!.pod!);
    expect((await engine.client.wait(lasting)).failure).toMatchObject({ code: "CreateContainerError" });
    expect((await space.pods()).filter((pod) => !hasEnded(pod))).toEqual([]);
    await space.untilNoPods();
  });

  test("waiting for a node spends queueTimeout, and never timeout", async (context) => {
    const { space } = await given(context, [{ type: "unschedulable" }]);
    expect((await space.run({ ...task, timeout: "1ms", queueTimeout: "2s" })).failure?.code).toBe("QueueTimeout");
    await space.untilNoPods();
  });

  test("a custom resource succeeds or fails through `resource`, across a restart, and is let go", async (context) => {
    const namespace = await cluster.namespace();
    const { kind, mice } = await installMice(cluster, namespace);
    const resourceKinds = [{ group: `${namespace}.example.com`, kind: "Mouse", plural: "mice" }];
    const own = await ownEngine(context, { config: { resourceKinds } });
    const space = new Workspace(own.client, namespace);
    const resource = {
      manifest: { ...kind, spec: { maze: "${{ attempt }}" } },
      successWhen: 'object.status.state == "Out"',
      failureWhen: 'object.status.state == "Stuck"',
      outputs: { maze: "object.spec.maze", turns: "object.status.turns" },
    };
    const run = await space.submit({ resource, retries: 1, backoff: task.backoff });
    for (const [attempt, state] of ["Stuck", "Out"].entries()) {
      const name = await eventually(async () => (await own.client.get(run)).attempts![attempt]!.pod!.toString());
      await own.restart();
      await space.api.patch(`${mice}/${name}`, { status: { state, turns: 7 } });
    }
    expect(await space.settled(run)).toMatchObject({
      outputs: { maze: 1, turns: 7 },
      attempts: [{ failure: { code: "ResourceFailed" } }, {}],
    });
    // The garbage collector finishes the deletion, and takes up to half a minute to learn of a new kind.
    for (const { metadata } of (await space.api.get(mice)).items)
      expect(metadata).toMatchObject({ deletionTimestamp: expect.any(String), finalizers: ["foregroundDeletion"] });
  });
});

describe.concurrent("configuration", () => {
  test("defaults, then the default or a named PodTemplate, then the task shape a pod", async (context) => {
    const defaults = {
      labels: { layer: "defaults", team: "research" },
      annotations: { billing: "42" },
      env: { LAYER: "defaults", PROXY: "on" },
      resources: { requests: { cpu: "100m", memory: "64Mi" } },
      tolerations: [{ key: "batch", operator: "Exists" }],
      podTemplate: "usual",
    };
    const { space, created } = await given(context, [], await ownEngine(context, { config: { defaults } }));
    await space.run(task);
    for (const name of ["usual", "special"]) {
      const containers = [{ name: "default", image: "placeholder", env: [{ name: "LAYER", value: name }] }];
      const template = { metadata: { labels: { layer: name } }, spec: { nodeSelector: { pool: name }, containers } };
      await space.api.post(`${space.path}/podtemplates`, { metadata: { name }, template });
    }
    await space.run(task);
    await space.run({ ...task, podTemplate: "special" });
    await space.run({ ...task, labels: { layer: "own" }, env: { LAYER: "own" }, nodeSelector: { pool: "own" } });

    expect(created.map((pod) => [pod.metadata.labels!.layer, envOf(pod, "LAYER"), pod.spec.nodeSelector])).toEqual([
      ["defaults", "defaults", undefined],
      ...["usual", "special", "own"].map((name) => [name, name, { pool: name }]),
    ]);
    for (const pod of created) {
      expect(envOf(pod, "PROXY")).toBe("on");
      expect(pod).toMatchObject({
        metadata: { labels: { team: "research" }, annotations: defaults.annotations },
        spec: {
          containers: [{ image: BUSYBOX, resources: defaults.resources }],
          tolerations: expect.arrayContaining(defaults.tolerations),
        },
      });
    }
    expect((await space.run({ ...task, podTemplate: "absent" })).failure?.code).toBe("PodTemplateNotFound");
  });

  test("an interruptible task runs on spot nodes until its last system retry, with links to each attempt's logs", async (context) => {
    const config = {
      defaults: { interruptible: { nodeSelector: { buy: "spot" } }, onDemand: { nodeSelector: { buy: "on-demand" } } },
      logLinks: [{ name: "Logs", url: "https://logs.example/${{ namespace }}/${{ pod }}?try=${{ attempt }}" }],
    };
    const fates: Fate[] = [{ type: "preempt" }, { type: "fail" }, { type: "preempt" }];
    const { space, created } = await given(context, fates, await ownEngine(context, { config }));
    const { phase, attempts } = await space.run({ ...task, interruptible: true, retries: 1, systemRetries: 2 });
    expect(phase).toBe("Succeeded");
    expect(created.map(({ spec }) => spec.nodeSelector!.buy)).toEqual(["spot", "spot", "spot", "on-demand"]);
    expect(attempts!.map(({ logLinks }) => logLinks)).toEqual(
      created.map(({ metadata }, attempt) => [
        { name: "Logs", url: `https://logs.example/${space.namespace}/${metadata.name}?try=${attempt}` },
      ]),
    );
  });

  test("only the listed namespaces and service accounts can be used", async (context) => {
    const [namespace, other] = await Promise.all([cluster.namespace(), cluster.namespace()]);
    const config = { namespaces: [namespace], serviceAccounts: [`${namespace}/trainer`, `${other}/admin`] };
    const { client } = await ownEngine(context, { config });
    const space = new Workspace(client, namespace);
    const { created } = await tend(context, space);
    for (const name of ["trainer", "admin"])
      await space.api.post(`${space.path}/serviceaccounts`, { metadata: { name } });
    const spec = { serviceAccountName: "admin", containers: [{ name: "default", image: BUSYBOX }] };
    await space.api.post(`${space.path}/podtemplates`, { metadata: { name: "sly" }, template: { spec } });

    await expect(client.submit(taskOf(task), { namespace: other })).rejects.toMatchObject({ code: "Forbidden" });
    const manifest = { apiVersion: "batch/v1", kind: "Job", spec: { template: { spec } } };
    for (const refused of [
      { ...task, serviceAccountName: "admin" },
      { ...task, podTemplate: "sly" },
      { resource: { manifest, successWhen: "true" } },
    ])
      expect((await space.run(refused)).failure?.code).toBe("NotAllowed");
    for (const allowed of [task, { ...task, serviceAccountName: "trainer" }])
      expect((await space.run(allowed)).phase).toBe("Succeeded");
    expect(created.map((pod) => pod.spec.serviceAccountName)).toEqual(["default", "trainer"]);
  });

  test("credentials for the pods of one namespace are enough, and a pod costs three writes and no read", async (context) => {
    const namespace = await cluster.namespace();
    const server = { server: cluster.api.server, "certificate-authority": cluster.caFile };
    const user = { token: await podAdminToken(cluster, namespace) };
    const kubeconfig = join(engine.directory, "confined.json");
    writeFileSync(kubeconfig, JSON.stringify(kubeconfigOf(server, user)));
    const confined = await ownEngine(context, { kubeconfig, config: { sweepInterval: "1h" } });
    const space = new Workspace(confined.client, namespace);
    const { kubelet } = await tend(context, space);

    // The first pod opens the watch. One that is made during its list may be read once.
    for (const spec of [task, { ...task, array: { size: 40 } }])
      expect(await space.settled(await space.submit(spec))).toMatchObject({ phase: "Succeeded" });
    await space.untilNoPods();

    await eventually(() => {
      const counts: Record<string, number> = {};
      for (const line of readFileSync(join(cluster.directory, "audit.jsonl"), "utf8").trim().split("\n")) {
        const { verb, objectRef } = JSON.parse(line);
        const isWatching = objectRef?.resource === "pods" && (verb === "list" || verb === "watch");
        const key = `${verb} ${objectRef?.resource}`;
        if (objectRef?.namespace === namespace && !isWatching) counts[key] = (counts[key] ?? 0) + 1;
      }
      expect(counts).toEqual({ "create pods": 41, "delete pods": 41, "patch pods": 41 });
    }, 20_000);

    kubelet.decide = () => ({ type: "run" });
    const lasting = await space.submit(task);
    await space.reaches(lasting, "Started.Running");
    await confined.restart();
    await kubelet.tell(kubelet.live()[0]!, { type: "succeed" });
    expect(await space.settled(lasting)).toMatchObject({ phase: "Succeeded" });
  });

  test("a plugin from outside the package goes from state version 1 to 2 in mid-task, and going back parks only its run", async (context) => {
    const own = await ownEngine(context, { child: true });
    cpSync(join(PACKAGE, "examples/plugin"), own.directory, { recursive: true });
    writeFileSync(join(own.directory, "package.json"), '{"type": "module"}');
    mkdirSync(join(own.directory, "node_modules"));
    symlinkSync(PACKAGE, join(own.directory, "node_modules/sortie"));
    const load = (version: number) => own.restart({ config: { plugins: [`./poll-v${version}.js`] } });
    const { space, kubelet } = await given(context, [{ type: "run" }], own);
    const start = async (spec: object) => {
      const run = await space.submit(spec);
      const { pod } = (await space.reaches(run, "Started.Running")).attempts![0]!;
      return { ...run, pod: kubelet.live().find(({ metadata }) => metadata.name === pod)! };
    };
    const finish = async (run: Awaited<ReturnType<typeof start>>) => {
      await kubelet.tell(run.pod, { type: "succeed" });
      return own.client.wait(run);
    };

    await load(1);
    const upgraded = await start({ plugin: "poll", with: { until: "ready" } });
    await load(2);
    expect(await finish(upgraded)).toMatchObject({ phase: "Succeeded", outputs: { met: ["ready"] } });
    await space.settled(upgraded);

    const [newer, ordinary] = [await start({ plugin: "poll", with: { until: ["a", "b"] } }), await start(task)];
    await load(1);
    await kubelet.tell(newer.pod, { type: "succeed" });
    expect(await finish(ordinary)).toMatchObject({ phase: "Succeeded" });
    await space.settled(ordinary);
    expect((await own.client.get(newer)).waiting).toMatchObject({
      reason: "Parked",
      message: expect.stringContaining("version 2"),
    });
    expect((await space.pods()).map(({ metadata }) => [metadata.name, metadata.deletionTimestamp])).toEqual([
      [newer.pod.metadata.name, undefined],
    ]);

    await load(2);
    expect(await own.client.wait(newer)).toMatchObject({ phase: "Succeeded", outputs: { met: ["a", "b"] } });
    await space.untilNoPods();
  });
});
