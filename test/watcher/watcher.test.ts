import { beforeEach, expect, test, vi } from "vitest";
import { ClusterError } from "../../src/actors/ports/cluster.js";
import { HINT_BATCH_BYTES } from "../../src/actors/ports/hints.js";
import { IDLE_DEADLINE_MS } from "../../src/actors/watcher/list-watch.js";
import { systemClock } from "../../src/adapters/clock.js";
import { stringifyJson } from "../../src/spec/json.js";
import { FINALIZER, INSTALLATION_LABEL, POD, type Resource } from "../../src/spec/kubernetes.js";
import { FakeCluster, refOf } from "../support/fake-cluster.js";
import { podOf, recordedWatcher } from "../support/watcher.js";

const JOB = { apiVersion: "batch/v1", kind: "Job" };
const labels = { [INSTALLATION_LABEL]: "ours" };
const forbidden = new ClusterError(403, "pods is forbidden");

beforeEach(() => {
  vi.useFakeTimers();
  return () => void vi.useRealTimers();
});

const pass = (ms: number) => vi.advanceTimersByTimeAsync(ms);
/** Shorter than any of the watcher's waits. */
const settle = () => pass(20);

function given({ pageSize = 2, namespaces = undefined as string[] | undefined } = {}) {
  const cluster = new FakeCluster({ decide: () => ({ type: "ignore" }), pageSize });
  const recorded = recordedWatcher({ cluster, clock: systemClock, installation: "ours", namespaces });
  const add = (name: string, namespace = "team") => cluster.add(podOf("ours", namespace, name));
  const addJob = (name: string, rest: object) =>
    cluster.add({ ...JOB, metadata: { name, namespace: "team", labels }, ...rest });
  async function watching() {
    recorded.watcher.watch(POD, "team");
    await settle();
    recorded.batches.length = 0;
  }
  return { cluster, add, addJob, watching, ...recorded };
}

test("it lists our pods page by page, then follows their changes", async () => {
  const { cluster, add, watcher, transcript } = given();
  const [a] = ["a", "b", "c"].map((name) => add(name));
  cluster.add(podOf("theirs", "team", "other"));
  watcher.watch(POD, "team");
  watcher.watch(POD, "team");
  watcher.watch(POD, "another");
  await settle();
  cluster.tell(a!, { type: "succeed" });
  cluster.remove(refOf(a!));
  await settle();
  expect(transcript()).toEqual(["begin", "a Pending", "b Pending", "c Pending", "end", "a Succeeded", "a gone"]);
  expect(cluster.calls).toMatchObject({ list: 2, watch: 1 });
});

test("batches count up by one, and a quiet watcher sends heartbeats and does not list again", async () => {
  const { cluster, watcher, batches, logger } = given();
  watcher.watch(POD);
  await pass(600_000);
  expect(batches.map((each) => each.sequence)).toEqual(batches.map((_, index) => index + 1));
  expect(batches.filter((each) => !each.listing && each.hints.length === 0).length).toBeGreaterThan(100);
  expect(cluster.calls.list).toBe(1);
  expect(logger.warn).not.toHaveBeenCalled();
});

test("a broken watch resumes where it was, with nothing lost or repeated", async () => {
  const { cluster, add, watching, transcript } = given();
  await watching();
  add("a");
  await settle();
  cluster.breakWatches();
  add("b");
  await pass(1000);
  expect(transcript()).toEqual(["a Pending", "b Pending"]);
});

test("an expired watch leads to a list that shows what finished and what went", async () => {
  const { cluster, add, watching, transcript } = given();
  const [a, b] = [add("a"), add("b")];
  await watching();
  cluster.tell(a, { type: "succeed" });
  cluster.remove(refOf(b));
  cluster.expireWatches();
  await pass(2000);
  add("c");
  await settle();
  expect(transcript()).toEqual(["begin", "a Succeeded", "end", "c Pending"]);
});

test("a silent watch is replaced", async () => {
  const { cluster, add, watching, transcript } = given();
  await watching();
  cluster.muteWatches();
  add("a");
  await pass(IDLE_DEADLINE_MS - 1000);
  expect(transcript()).toEqual([]);
  await pass(2000);
  expect(transcript()).toEqual(expect.arrayContaining(["begin", "a Pending", "end"]));
  expect(cluster.openWatches).toBe(1);
});

test("a list that fails part-way has no end, and starts again", async () => {
  const { cluster, add, watcher, transcript } = given();
  for (const name of ["a", "b", "c"]) add(name);
  cluster.once("list", (_, proceed) => proceed());
  cluster.failNext("list", new ClusterError(410, "The provided continue parameter is too old"));
  watcher.watch(POD);
  await pass(1000);
  expect(transcript().join()).toBe("begin,a Pending,b Pending,begin,a Pending,b Pending,c Pending,end");
});

test("live changes pass while a list is stuck", async () => {
  const { cluster, add, watcher, watching, transcript } = given();
  await watching();
  const held = cluster.holdNext("list");
  watcher.relist();
  await pass(2000);
  add("a");
  await settle();
  expect(transcript()).toEqual(["begin", "a Pending"]);
  (await held)();
  await settle();
  expect(transcript().at(-1)).toBe("end");
  expect(cluster.calls.watch).toBe(1);
});

test("a watch that expires during a list gets a list of its own", async () => {
  const { cluster, add, watcher, watching, transcript } = given();
  await watching();
  cluster.once("list", (_, proceed) => {
    const stale = proceed();
    add("a");
    cluster.expireWatches();
    return new Promise((resolve) => setTimeout(resolve, 100, stale));
  });
  watcher.relist();
  await pass(5000);
  expect(transcript()).toEqual(["begin", "end", "begin", "a Pending", "end"]);
  expect(cluster.calls.watch).toBe(2);
});

test("a storm of relists is spaced, and the last is honoured", async () => {
  const { cluster, watcher, watching, transcript } = given();
  await watching();
  for (let call = 0; call < 500; call++) {
    await pass(10);
    watcher.relist();
  }
  const during = cluster.calls.list;
  expect(during).toBeLessThanOrEqual(6);
  await pass(5000);
  expect(cluster.calls.list).toBe(during + 1);
  expect(transcript().at(-1)).toBe("end");
});

test("an hour's outage is logged once, retried slowly and recovered from", async () => {
  const { cluster, add, watcher, watching, transcript, logger } = given();
  await watching();
  cluster.intercept = () => Promise.reject(new ClusterError(0, "connect ECONNREFUSED"));
  cluster.breakWatches();
  watcher.relist();
  add("a");
  await pass(3_600_000);
  expect(cluster.calls.list + cluster.calls.watch).toBeLessThan(800);
  expect(transcript()).not.toContain("end");
  cluster.intercept = undefined;
  await pass(15_000);
  expect(transcript()).toEqual(expect.arrayContaining(["a Pending", "end"]));
  expect(logger.warn).toHaveBeenCalledOnce();
  expect(logger.info).toHaveBeenCalledOnce();
});

test("it waits as long as the server asks", async () => {
  const { cluster, watcher } = given();
  cluster.failNext("list", new ClusterError(429, "Too many requests", 20_000));
  watcher.watch(POD);
  await pass(19_000);
  expect(cluster.calls.list).toBe(1);
  await pass(2000);
  expect(cluster.calls.list).toBe(2);
});

test("watches that end at once do not make it spin", async () => {
  const { cluster, watcher } = given();
  cluster.intercept = ({ method }, proceed) => (method === "watch" ? [] : proceed());
  watcher.watch(POD);
  await pass(10_000);
  expect(cluster.calls.watch).toBeLessThan(50);
});

test("given namespaces are each watched, and no other", async () => {
  const { add, watcher, transcript } = given({ namespaces: ["one", "two"] });
  add("a", "two");
  add("b", "three");
  watcher.watch(POD, "three");
  await settle();
  expect(transcript().sort()).toEqual(["a Pending", "begin one", "begin two", "end one", "end two"]);
});

test.each(["list", "watch"])(
  "where a cluster-wide %s is forbidden, it watches the namespaces asked for",
  async (verb) => {
    const { cluster, add, watcher, transcript } = given();
    cluster.intercept = ({ method, target }, proceed) =>
      method === verb && target.namespace === undefined ? Promise.reject(forbidden) : proceed();
    watcher.watch(POD, "early");
    await settle();
    watcher.watch(POD, "late");
    await settle();
    for (const namespace of ["early", "late", "never"]) add(namespace, namespace);
    await settle();
    expect(transcript().filter((line) => line.endsWith("Pending"))).toEqual(["early Pending", "late Pending"]);
    expect(cluster.openWatches).toBe(2);
  },
);

test("hints hold no command and no managed fields", async () => {
  const { add, addJob, watcher, hints } = given();
  add("a");
  addJob("j", { metadata: { name: "j", namespace: "team", labels, managedFields: [{}] }, status: { active: 1 } });
  watcher.watch(POD);
  watcher.watch(JOB);
  await settle();
  expect(hints()).toMatchObject([{ resource: POD }, { resource: { ...JOB, status: { active: 1 } } }]);
  expect(stringifyJson(hints())).not.toMatch(/command|managedFields/);
});

test("every batch fits a message, and what cannot is sent as its identity", async () => {
  const { addJob, watcher, batches, hints, channel } = given({ pageSize: 500 });
  for (let index = 0; index < 30; index++) addJob(`j${index}`, { spec: "é".repeat(50_000) });
  const metadata = { name: "huge", namespace: "team", labels, finalizers: [FINALIZER] };
  const huge = addJob("huge", { metadata, spec: "x".repeat(HINT_BATCH_BYTES) });
  watcher.watch(JOB);
  await settle();
  expect(hints()).toHaveLength(31);
  for (const batch of batches) expect(Buffer.byteLength(stringifyJson(batch))).toBeLessThanOrEqual(HINT_BATCH_BYTES);
  expect(hints().filter((each) => each.partial)).toMatchObject([
    { resource: { ...JOB, metadata: { ...metadata, uid: huge.metadata.uid } } },
  ]);
  expect(channel.flush).toHaveBeenCalled();
});

test("malformed objects do not hold up the others", async () => {
  const { cluster, add, watcher, transcript, hints } = given({ pageSize: 500 });
  cluster.update(refOf(add("bad")), (pod) => ({ ...pod, spec: null }));
  add("good");
  cluster.once("list", (_, proceed) => {
    const page = proceed() as { items: Resource[] };
    return { ...page, items: [null, {}, ...page.items] };
  });
  watcher.watch(POD);
  await settle();
  expect(transcript()).toEqual(["begin", "bad undefined", "good Pending", "end"]);
  expect(hints()[0]!.partial).toBe(true);
});

test("a failing flush costs a retry, not the watcher", async () => {
  const { addJob, watcher, channel, transcript } = given({ pageSize: 500 });
  for (let index = 0; index < 12; index++) addJob(`j${index}`, { spec: "x".repeat(100_000) });
  channel.flush.mockRejectedValueOnce(new Error("disconnected"));
  watcher.watch(JOB);
  await pass(1000);
  expect(transcript().at(-1)).toBe("end");
});

test("it stops without waiting for a stuck list, and leaves no timer, watch or later hint", async () => {
  const { cluster, add, watcher, watching, batches } = given();
  await watching();
  const held = cluster.holdNext("list");
  watcher.relist();
  await pass(2000);
  await watcher.stop();
  batches.length = 0;
  add("a");
  (await held)();
  watcher.watch(JOB);
  await settle();
  expect([batches, cluster.openWatches, vi.getTimerCount()]).toEqual([[], 0, 0]);
});
