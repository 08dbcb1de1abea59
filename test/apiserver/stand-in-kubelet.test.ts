import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { Admin } from "../support/admin.js";
import { BUSYBOX, sharedCluster } from "../support/cluster.js";
import type { Fate } from "../support/fates.js";
import { behindProxy } from "../support/kubeconfig.js";
import { startKubelet } from "../support/kubelet.js";

const cluster = sharedCluster();
const patiently = { timeout: 30_000 };

async function given(fate: Fate, api = cluster.api) {
  const namespace = await cluster.namespace();
  const kubelet = await startKubelet({ api }, { namespace, decide: () => fate });
  onTestFinished(() => kubelet.stop());
  const pods = `/api/v1/namespaces/${namespace}/pods`;
  const create = () =>
    cluster.api.post(pods, {
      metadata: { name: "p", finalizers: ["example.com/hold"] },
      spec: { restartPolicy: "Never", containers: [{ name: "main", image: BUSYBOX }] },
    });
  const pod = await create();
  const becomes = (expected: object) =>
    expect.poll(() => cluster.api.get(`${pods}/p`), patiently).toMatchObject(expected);
  return { kubelet, namespace, pod, path: `${pods}/p`, create, becomes };
}

const ended = (phase: string, terminated: object) => ({ phase, containerStatuses: [{ state: { terminated } }] });

test.each<[Fate, object]>([
  [{ type: "succeed", message: "{}" }, ended("Succeeded", { exitCode: 0, message: "{}" })],
  [{ type: "fail", exitCode: 3 }, ended("Failed", { exitCode: 3, reason: "Error" })],
  [{ type: "oom" }, ended("Failed", { exitCode: 137, reason: "OOMKilled" })],
  [{ type: "preempt" }, ended("Failed", { exitCode: 143 })],
  [{ type: "reject" }, { phase: "Failed", reason: "Evicted" }],
  [
    { type: "wait", reason: "ErrImagePull" },
    { containerStatuses: [{ state: { waiting: { reason: "ErrImagePull" } } }] },
  ],
  [{ type: "unschedulable" }, { conditions: [{ reason: "Unschedulable" }] }],
  [{ type: "run", next: Promise.resolve({ type: "succeed" }) }, { phase: "Succeeded" }],
])("the API server takes the status for %j", async (fate, status) => {
  await (await given(fate)).becomes({ status });
});

test("a pod runs until it is told otherwise", async () => {
  const { kubelet, pod, becomes } = await given({ type: "run" });
  await becomes({ status: { phase: "Running" } });
  await kubelet.tell(pod, { type: "fail" });
  await becomes({ status: { phase: "Failed" } });
});

test("a deleted pod's containers end, and a second pod of its name is counted", async () => {
  const { kubelet, namespace, path, create, becomes } = await given({ type: "run" });
  await becomes({ status: { phase: "Running" } });
  await cluster.api.delete(path);
  await becomes({ metadata: { deletionGracePeriodSeconds: 0 }, status: ended("Failed", { exitCode: 143 }) });
  await cluster.api.patch(path, { metadata: { finalizers: null } });
  await create();
  await expect.poll(() => kubelet.seen.repeated(), patiently).toEqual([`${namespace}/p`]);
});

test("it carries on after an outage", async () => {
  const { proxy } = await behindProxy(cluster);
  const api = new Admin(`https://127.0.0.1:${proxy.port}`, cluster.api.token, readFileSync(cluster.caFile));
  const { path, becomes } = await given({ type: "run" }, api);
  await becomes({ status: { phase: "Running" } });
  proxy.down();
  await cluster.api.delete(path);
  proxy.up();
  await becomes({ status: { phase: "Failed" } });
});

/** Carries out its `lost`th write, and then fails as if the connection had broken. */
function losingAnswer(lost: number) {
  const api = new Admin(cluster.api.server, cluster.api.token, readFileSync(cluster.caFile));
  onTestFinished(() => api.close());
  const request = api.request.bind(api);
  let writes = 0;
  api.request = async (method, ...rest) => {
    const answer = await request(method, ...rest);
    if (method !== "GET" && ++writes === lost) throw new Error("socket hang up");
    return answer;
  };
  return api;
}

test.each([
  ["binds a pod", 1],
  ["starts it", 2],
  ["stops it", 3],
])("it carries on without the answer to the write that %s", async (_, lost) => {
  const { path, becomes } = await given({ type: "run" }, losingAnswer(lost));
  await becomes({ status: { phase: "Running" } });
  await cluster.api.delete(path);
  await becomes({ metadata: { deletionGracePeriodSeconds: 0 }, status: ended("Failed", { exitCode: 143 }) });
});
