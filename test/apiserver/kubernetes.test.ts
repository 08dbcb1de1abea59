import { expect, onTestFinished, test, vi } from "vitest";
import { Api, CALL_TIMEOUT_MS } from "../../src/adapters/kubernetes/api.js";
import { connectKubernetes } from "../../src/adapters/kubernetes/index.js";
import { FINALIZER, POD, type Resource } from "../../src/spec/kubernetes.js";
import { sharedCluster } from "../support/cluster.js";
import { installMice, mouseKind } from "../support/custom-kind.js";
import { refOf } from "../support/fake-cluster.js";
import { behindProxy } from "../support/kubeconfig.js";
import { podOf } from "../support/watcher.js";

const shared = sharedCluster();
const patiently = { timeout: 45_000 };

async function given() {
  const namespace = await shared.namespace();
  const { proxy, kubeconfig } = await behindProxy(shared);
  const cluster = await connectKubernetes({ kubeconfig, namespace });
  onTestFinished(() => cluster.close());
  const pod = podOf(namespace, namespace, "p");
  pod.metadata.finalizers = [FINALIZER];
  return { cluster, proxy, namespace, pod, ref: refOf(pod), selection: { ...POD, namespace, labels: {} } };
}

test("a pod's life is three writes and no read, on the one connection", async () => {
  const { cluster, proxy, pod } = await given();
  const send = vi.spyOn(Api.prototype, "send");
  onTestFinished(() => send.mockRestore());
  const ref = refOf(await cluster.create(pod));
  await cluster.delete(ref);
  await cluster.release(ref);
  expect(send.mock.calls.map(([call]) => call.method)).toEqual(["POST", "DELETE", "PATCH"]);
  expect(await cluster.read(ref)).toBeUndefined();
  expect(proxy.connections()).toBe(1);
});

test.each([
  [{ nodeSelectr: {} }, 'unknown field "spec.nodeSelectr"'],
  [{ hostNetwork: "yes" }, "spec.hostNetwork of type bool"],
  [{ restartPolicy: "Sometimes" }, 'Unsupported value: "Sometimes"'],
])("a pod with %j is refused for good, in the server's words", async (fields, words) => {
  const { cluster, pod } = await given();
  const refused = cluster.create({ ...pod, spec: { ...pod.spec, ...fields } });
  await expect(refused).rejects.toMatchObject({ status: 422, message: expect.stringContaining(words) });
});

test("a kind is found once it is installed, and keeps unknown fields and 64-bit integers", async () => {
  const { cluster, namespace } = await given();
  const spec = { big: 9007199254740993n, novel: { text: "naïve ☃" } };
  const mouse = { ...mouseKind(namespace), metadata: { name: "m", namespace }, spec };
  await expect(cluster.create(mouse)).rejects.toMatchObject({ status: 404, message: expect.stringContaining("Mouse") });
  expect(await cluster.read(refOf(mouse))).toBeUndefined();

  await installMice(shared, namespace);
  const selection = { apiVersion: mouse.apiVersion, kind: mouse.kind, namespace, labels: {} };
  const { version } = await vi.waitFor(() => cluster.list(selection), patiently);
  expect((await cluster.create(mouse)).spec).toEqual(spec);
  expect((await cluster.list(selection)).items).toMatchObject([{ spec }]);
  const watch = cluster.watch(selection, version, new AbortController().signal)[Symbol.asyncIterator]();
  expect((await watch.next()).value).toMatchObject([{ resource: { spec } }]);
});

test("a cluster-scoped kind is refused", async () => {
  const { cluster, namespace } = await given();
  const refused = cluster.create({ apiVersion: "v1", kind: "Namespace", metadata: { name: "x", namespace } });
  await expect(refused).rejects.toMatchObject({ status: 422, message: expect.stringContaining("cluster-scoped") });
});

test("deleting a Job takes its pods with it", async () => {
  const { cluster, namespace, pod, selection } = await given();
  const job = { apiVersion: "batch/v1", kind: "Job", metadata: { name: "j", namespace } };
  const ref = refOf(await cluster.create({ ...job, spec: { template: { spec: pod.spec } } }));
  await expect.poll(async () => (await cluster.list(selection)).items, patiently).toHaveLength(1);
  expect((await cluster.delete(ref))?.metadata.finalizers).toEqual(["foregroundDeletion"]);
  await expect.poll(async () => (await cluster.list(selection)).items, patiently).toEqual([]);
});

test("a name never reaches another path", async () => {
  const { cluster, pod } = await given();
  const ref = refOf(await cluster.create(pod));
  for (const name of ["", ".", "..", "p/status", "p%2Fstatus"]) {
    await expect(cluster.delete({ ...ref, name })).rejects.toMatchObject({ status: 422 });
  }
  for (const name of ["p?x=1", "p#x", "p q", "ñ"]) expect(await cluster.read({ ...ref, name })).toBeUndefined();
  expect((await cluster.read(ref))?.metadata.deletionTimestamp).toBeUndefined();
});

test("warnings are that uid's own, oldest first, and a pod without a node has no logs", async () => {
  const { cluster, namespace, pod } = await given();
  const ref = refOf(await cluster.create(pod));
  const report = (name: string, type: string, second: number, uid = ref.uid) =>
    cluster.create({
      apiVersion: "v1",
      kind: "Event",
      metadata: { name, namespace },
      involvedObject: { ...ref, uid },
      type,
      reason: "Why",
      message: name,
      firstTimestamp: `2030-01-01T00:00:0${second}Z`,
    } as Resource);
  await Promise.all([report("a", "Warning", 2), report("b", "Warning", 1)]);
  await Promise.all([report("c", "Normal", 3), report("d", "Warning", 4, "earlier")]);
  expect(await cluster.warnings(ref)).toEqual(["Why: b", "Why: a"]);
  expect(await cluster.logs(ref, { container: "main" })).toBeUndefined();
});

test("a call on dead connections times out, and the next gets a fresh one", async () => {
  const { cluster, proxy, ref } = await given();
  await Promise.all([cluster.read(ref), cluster.read(ref), cluster.read(ref)]);
  proxy.mute();
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const failure = cluster.read(ref).catch((error) => error);
  await vi.advanceTimersByTimeAsync(CALL_TIMEOUT_MS);
  expect(await failure).toMatchObject({ status: 0, message: expect.stringContaining("no answer") });
  expect(await cluster.read(ref)).toBeUndefined();
});

test("more watches than there are connections for requests do not hold one up, and closing ends them", async () => {
  const { cluster, pod, selection } = await given();
  const { version } = await cluster.list(selection);
  const open = () => cluster.watch(selection, version, new AbortController().signal)[Symbol.asyncIterator]();
  const watches = Array.from({ length: 130 }, open);
  const firsts = Promise.all(watches.map((each) => each.next()));
  const ref = refOf(await cluster.create(pod));
  await firsts;
  expect(await cluster.read(ref)).toBeDefined();
  await cluster.close();
  await expect(watches[0]!.next()).rejects.toMatchObject({ status: 0 });
  await expect(cluster.read(ref)).rejects.toMatchObject({ status: 0 });
});
