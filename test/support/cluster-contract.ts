import { randomBytes } from "node:crypto";
import { text } from "node:stream/consumers";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import type { Amendment, Change, Cluster, LogOptions, Selection } from "../../src/actors/ports/cluster.js";
import { FINALIZER, POD, type Pod, type Resource } from "../../src/spec/kubernetes.js";
import { BUSYBOX } from "./cluster.js";
import { refOf } from "./fake-cluster.js";
import type { Decide, Fate } from "./fates.js";

export interface ContractHarness {
  /** Called inside each test, which closes the cluster. The namespace is ready and holds no pods. */
  open: () => Promise<{ cluster: Cluster; namespace: string }>;
  /** False where no container really runs and nothing pretends to. */
  logs: boolean;
  /** False where only pods are served. */
  otherKinds: boolean;
}

const SCRIPTS = {
  succeeds: "echo one; echo two",
  fails: "exit 3",
  runs: "trap 'exit 143' TERM; echo one; while true; do sleep 0.1; done",
};

const FATES: Record<string, Fate> = {
  [SCRIPTS.succeeds]: { type: "succeed", logs: "one\ntwo\n" },
  [SCRIPTS.fails]: { type: "fail", exitCode: 3 },
  [SCRIPTS.runs]: { type: "run", logs: "one\n" },
};

/** What the contract's pods would do, for a cluster that does not run them. */
export const contractFate: Decide = (pod) => FATES[pod.spec.containers[0]!.command![2]!]!;

const patiently = { timeout: 45_000, interval: 25 };

/** What every `Cluster` must do. */
export function clusterContract(name: string, harness: ContractHarness) {
  async function given() {
    const { cluster, namespace } = await harness.open();
    onTestFinished(() => cluster.close());
    const labels = { contract: randomBytes(4).toString("hex") };
    const selection: Selection = { ...POD, namespace, labels };

    const pod = (name: string, script: keyof typeof SCRIPTS, metadata = {}): Pod => ({
      ...POD,
      metadata: { name, namespace, labels, finalizers: [FINALIZER], ...metadata },
      spec: {
        restartPolicy: "Never",
        containers: [{ name: "main", image: BUSYBOX, command: ["sh", "-c", SCRIPTS[script]] }],
      },
    });
    const create = async (...args: Parameters<typeof pod>) => refOf(await cluster.create(pod(...args)));
    const read = (name: string) => cluster.read({ ...POD, namespace, name }) as Promise<Pod | undefined>;
    const reaches = (name: string, phase: string) =>
      expect.poll(async () => (await read(name))?.status?.phase, patiently).toBe(phase);
    const disappears = (name: string) => expect.poll(() => read(name), patiently).toBeUndefined();

    async function namesIn(listed: Selection) {
      const items: Resource[] = [];
      let next: string | undefined;
      do {
        const page = await cluster.list(listed, next);
        items.push(...page.items);
        next = page.next;
      } while (next !== undefined);
      return items.map((each) => `${each.apiVersion} ${each.kind} ${each.metadata.name}`).sort();
    }

    /** Reads a watch until a change matches. */
    async function changesUntil(version: string, isLast: (change: Sighting) => boolean, watched = selection) {
      const seen: Sighting[] = [];
      const signal = AbortSignal.timeout(patiently.timeout);
      while (!signal.aborted) {
        const from = seen.at(-1)?.resource.metadata.resourceVersion ?? version;
        for await (const changes of cluster.watch(watched, from, signal)) {
          seen.push(...changes.filter((change) => change.type !== "bookmark"));
          if (seen.some(isLast)) return seen;
        }
      }
      throw new Error(`The watch gave only ${JSON.stringify(seen)}`);
    }
    return { cluster, namespace, labels, selection, pod, create, read, reaches, disappears, namesIn, changesUntil };
  }

  describe(`${name} keeps the Cluster contract`, () => {
    test("a created pod has a uid and can be read, and its name is taken", async () => {
      const { cluster, pod, read, labels } = await given();
      expect(await read("p")).toBeUndefined();
      const created = await cluster.create(pod("p", "succeeds"));
      expect(created).toMatchObject({ ...POD, metadata: { name: "p", labels, uid: expect.any(String) } });
      expect(await read("p")).toMatchObject({ ...POD, metadata: { uid: created.metadata.uid } });
      await expect(cluster.create(pod("p", "fails"))).rejects.toMatchObject({ name: "ClusterError", status: 409 });
    });

    test("a pod's status tells how its container ended", async () => {
      const { create, read, reaches } = await given();
      await Promise.all([create("good", "succeeds"), create("bad", "fails")]);
      await reaches("good", "Succeeded");
      await reaches("bad", "Failed");
      const status = (await read("bad"))!.status!;
      expect(status.containerStatuses).toMatchObject([{ name: "main", state: { terminated: { exitCode: 3 } } }]);
    });

    test("a deleted pod is stopped, and held until it is released", async () => {
      const { cluster, create, read, reaches, disappears } = await given();
      const ref = await create("p", "runs");
      await reaches("p", "Running");
      expect(await cluster.delete(ref)).toMatchObject({ ...POD, metadata: { deletionTimestamp: expect.any(String) } });
      await reaches("p", "Failed");
      expect((await read("p"))!.metadata.finalizers).toEqual([FINALIZER]);
      await cluster.release(ref);
      await disappears("p");
      expect(await cluster.delete(ref)).toBeUndefined();
      await cluster.release(ref);
    });

    test("a released pod stays until it is deleted", async () => {
      const { cluster, create, read, reaches, disappears } = await given();
      const ref = await create("p", "succeeds");
      await reaches("p", "Succeeded");
      await cluster.release(ref);
      await cluster.release(ref);
      expect((await read("p"))!.metadata.finalizers ?? []).toEqual([]);
      await cluster.delete(ref);
      await disappears("p");
    });

    test.each([
      [[FINALIZER, "example.com/a"]],
      [["example.com/a", FINALIZER]],
      [["example.com/a", FINALIZER, "example.com/b"]],
      [["example.com/a"]],
    ])("releasing a pod with finalizers %j removes only ours", async (finalizers) => {
      const { cluster, create, read } = await given();
      await cluster.release(await create("p", "succeeds", { finalizers }));
      expect((await read("p"))!.metadata.finalizers).toEqual(finalizers.filter((each) => each !== FINALIZER));
    });

    test("a write for an earlier pod does not reach a later one of the same name", async () => {
      const { cluster, create, read, disappears } = await given();
      const earlier = await create("p", "succeeds");
      await cluster.delete(earlier);
      await cluster.release(earlier);
      await disappears("p");
      const later = await create("p", "succeeds");
      expect(await cluster.delete(earlier)).toBeUndefined();
      await cluster.release(earlier);
      const { metadata } = (await read("p"))!;
      expect(metadata).toMatchObject({ uid: later.uid, finalizers: [FINALIZER] });
      expect(metadata.deletionTimestamp).toBeUndefined();
    });

    test("a list has the pods with those labels, in one namespace or in all", async () => {
      const { create, selection, namesIn } = await given();
      await Promise.all([create("a", "succeeds"), create("b", "succeeds"), create("c", "succeeds", { labels: {} })]);
      const names = (namespace?: string) => namesIn({ ...selection, namespace });
      expect(await names(selection.namespace)).toEqual(["v1 Pod a", "v1 Pod b"]);
      expect(await names()).toEqual(["v1 Pod a", "v1 Pod b"]);
      expect(await names("elsewhere")).toEqual([]);
    });

    test("a list of the pods that have ended has them, and a watch goes on from it", async () => {
      const { cluster, create, reaches, selection, namesIn, changesUntil } = await given();
      const ended = { ...selection, ended: true };
      await Promise.all([create("good", "succeeds"), create("bad", "fails")]);
      await Promise.all([reaches("good", "Succeeded"), reaches("bad", "Failed")]);
      await expect.poll(() => namesIn(ended), patiently).toEqual(["v1 Pod bad", "v1 Pod good"]);
      const { version } = await cluster.list(ended);
      await create("later", "succeeds");
      await changesUntil(version, ({ resource }) => resource.metadata.name === "later");
    });

    test("a watch goes on from a list, and from any change, through to the deletion", async () => {
      const { cluster, create, selection, changesUntil } = await given();
      const { version } = await cluster.list(selection);
      await create("unrelated", "succeeds", { labels: {} });
      const ref = await create("p", "succeeds");
      const life = await changesUntil(version, ({ resource }) => (resource as Pod).status?.phase === "Succeeded");
      for (const change of life)
        expect(change).toMatchObject({ type: "changed", resource: { metadata: { name: "p" } } });

      const resumeFrom = life.at(-1)!.resource.metadata.resourceVersion!;
      const ending = changesUntil(resumeFrom, (change) => change.type === "deleted");
      await cluster.delete(ref);
      await cluster.release(ref);
      const end = await ending;
      expect(end.map((change) => change.resource.metadata.resourceVersion)).not.toContain(resumeFrom);
      expect(end.at(-1)!.resource).toMatchObject({
        ...POD,
        metadata: { uid: ref.uid },
        status: { phase: "Succeeded" },
      });
    });

    test("an aborted watch ends without an error", async () => {
      const { cluster, create, selection } = await given();
      const { version } = await cluster.list(selection);
      await create("p", "succeeds");
      const stop = new AbortController();
      for await (const _ of cluster.watch(selection, version, stop.signal)) setImmediate(() => stop.abort());
      expect(stop.signal.aborted).toBe(true);
    });

    test("a pod that is not there has no logs and no warnings", async () => {
      const { cluster, namespace } = await given();
      const ref = { ...POD, namespace, name: "absent", uid: "none" };
      expect(await cluster.logs(ref, { container: "main" })).toBeUndefined();
      expect(await cluster.warnings(ref)).toEqual([]);
    });

    test.runIf(harness.logs)("an ended container's logs can be read, whole or their tail", async () => {
      const { cluster, create, reaches } = await given();
      const ref = await create("p", "succeeds");
      await reaches("p", "Succeeded");
      const logs = async (options: Partial<LogOptions>) =>
        text((await cluster.logs(ref, { container: "main", ...options }))!);
      expect(await logs({})).toBe("one\ntwo\n");
      expect(await logs({ follow: true })).toBe("one\ntwo\n");
      expect(await logs({ tailLines: 1 })).toBe("two\n");
    });

    test.runIf(harness.logs)("followed logs arrive while the container runs, and end with it", async () => {
      const { cluster, create, reaches } = await given();
      const ref = await create("p", "runs");
      await reaches("p", "Running");
      let seen = "";
      for await (const chunk of (await cluster.logs(ref, { container: "main", follow: true }))!) {
        seen += Buffer.from(chunk).toString();
        if (seen === "one\n") await cluster.delete(ref);
      }
      expect(seen).toMatch(/^one\n/);
      await reaches("p", "Failed");
    });

    test.runIf(harness.otherKinds)("finalizers and a status are replaced only at the version given", async () => {
      const { cluster, namespace } = await given();
      const kind = { apiVersion: "v1", kind: "ResourceQuota" };
      const created = await cluster.create({ ...kind, metadata: { name: "q", namespace }, spec: {} });
      const ref = refOf(created);
      const latest = async () => (await cluster.read(ref))!.metadata.resourceVersion!;
      const amend = (change: Amendment) =>
        vi.waitFor(async () => cluster.amend(ref, await latest(), change), patiently);
      expect((await amend({ finalizers: [FINALIZER] })).metadata.finalizers).toEqual([FINALIZER]);
      expect((await amend({ status: { hard: { pods: "1" } } })).status).toEqual({ hard: { pods: "1" } });
      for (const change of [{ finalizers: [] }, { status: {} }])
        await expect(cluster.amend(ref, created.metadata.resourceVersion!, change)).rejects.toMatchObject({
          status: 409,
        });
      await expect(cluster.amend({ ...ref, name: "absent" }, "1", { status: {} })).rejects.toMatchObject({
        status: 404,
      });
    });

    test.runIf(harness.otherKinds)("another kind goes through the same life", async () => {
      const { cluster, namespace, labels, changesUntil } = await given();
      const kind = { apiVersion: "v1", kind: "ConfigMap" };
      const selection = { ...kind, namespace, labels };
      const { version } = await cluster.list(selection);
      const metadata = { name: "c", namespace, labels, finalizers: [FINALIZER] };
      const ref = refOf(await cluster.create({ ...kind, metadata, data: { a: "b" } } as Resource));
      expect((await cluster.list(selection)).items).toMatchObject([{ ...kind, data: { a: "b" } }]);
      expect(await cluster.delete(ref)).toMatchObject({ ...kind, metadata: { deletionTimestamp: expect.any(String) } });
      await cluster.release(ref);
      await changesUntil(version, (change) => change.type === "deleted", selection);
      expect(await cluster.read(ref)).toBeUndefined();
    });
  });
}

type Sighting = Extract<Change, { resource: Resource }>;
