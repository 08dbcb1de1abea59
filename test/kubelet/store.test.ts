import { randomUUID } from "node:crypto";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import type { DataStore, Place } from "../../src/actors/ports/store.js";
import { openDataStore } from "../../src/adapters/store/index.js";
import type { Collected, StagePlan } from "../../src/spec/files.js";
import type { Pod } from "../../src/spec/kubernetes.js";
import { digestOf, freshPlace, MAKE_TREE, planOf, podOf, scratchDirectory } from "../store/support.js";
import { BUSYBOX, sharedCluster } from "../support/cluster.js";
import { HELPER_IMAGE, helperImageArchive } from "../support/helper-image.js";
import { hasS3, startS3, type TestS3 } from "../support/s3.js";

const cluster = sharedCluster();
const root = scratchDirectory();
const withS3 = await hasS3();
const stores: Record<string, DataStore> = {};
let namespace: string;
let s3: TestS3 | undefined;

const restricted = (user: number) => ({
  runAsUser: user,
  runAsNonRoot: true,
  readOnlyRootFilesystem: true,
  allowPrivilegeEscalation: false,
  capabilities: { drop: ["ALL"] },
  seccompProfile: { type: "RuntimeDefault" },
});

beforeAll(async () => {
  namespace = await cluster.namespace();
  const directory = { path: root, volume: { hostPath: { path: root } } };
  stores.directory = await openDataStore({ directory }, { backend: "kubernetes" });
  if (!withS3) return;
  [s3] = await Promise.all([startS3(), helperImageArchive().then((archive) => cluster.importImage(archive))]);
  for (const [name, value] of Object.entries(s3.env)) vi.stubEnv(name, value);
  await cluster.api.post(`/api/v1/namespaces/${namespace}/secrets`, { metadata: { name: "s3" }, stringData: s3.env });
  const options = { backend: "kubernetes", helperImage: HELPER_IMAGE } as const;
  stores.s3 = await openDataStore({ s3: { ...s3.config, podSecret: "s3" } }, options);
  const dawdle = "if(process.pid===1&&process.argv[2]!=='fetch')await(new(Promise)((go)=>setTimeout(go,8000)))";
  const stringData = { ...s3.env, NODE_OPTIONS: `--import=data:text/javascript,${dawdle}` };
  await cluster.api.post(`/api/v1/namespaces/${namespace}/secrets`, { metadata: { name: "slow" }, stringData });
  stores.slow = await openDataStore({ s3: { ...s3.config, podSecret: "slow" } }, options);
});
afterAll(() => s3?.stop());

async function start(
  store: DataStore,
  place: Place,
  plan: StagePlan,
  script: string,
  user = 0,
  sidecars: object[] = [],
) {
  // Through the environment, where Kubernetes' own expansion can be escaped in one step.
  const env = [{ name: "SCRIPT", value: `cd "$SORTIE_FILES" && ${script}`.replaceAll("$", () => "$$") }];
  const main = { name: "main", image: BUSYBOX, command: ["sh", "-c", 'eval "$SCRIPT"'], env };
  const containers = [{ ...main, ...(user && { securityContext: restricted(user) }) }, ...sidecars];
  // Longer than a test may take, so a helper that sits out the grace period fails it.
  const spec = { containers, hostNetwork: true, terminationGracePeriodSeconds: 300 };
  const staged = await store.stage(podOf({}, spec), place, plan);
  const name = `p-${randomUUID()}`;
  const path = `/api/v1/namespaces/${namespace}/pods/${name}`;
  await cluster.api.post(`/api/v1/namespaces/${namespace}/pods`, {
    ...staged,
    metadata: { name, finalizers: ["sortie.dev/test"] },
  });

  const readPod = (): Promise<Pod> => cluster.api.get(path);
  const logs = (): Promise<string> => cluster.api.get(`${path}/log?container=main`);
  const until = <T>(check: () => Promise<T>) => vi.waitFor(check, { timeout: 150_000, interval: 200 });
  const ended = () =>
    until(async () => {
      const { status } = await readPod();
      const terminated = status?.containerStatuses?.find((each) => each.name === "main")?.state?.terminated;
      if (!terminated) throw new Error(JSON.stringify(status));
      return terminated.exitCode;
    });
  return {
    printed: (words: string) => until(async () => expect(await logs()).toContain(words)),
    async succeed() {
      const [code, printed] = [await ended(), await logs()];
      expect(code, printed).toBe(0);
      await store.stage(podOf({}, spec), place, plan);
      const access = { readPod, signal: new AbortController().signal };
      const collected = await store.collect(place, { documents: ["output.json"], out: plan.out }, access);
      expect(collected).not.toHaveProperty("lost");
      return { ...(collected as Collected), printed };
    },
    ended,
    async stop() {
      await cluster.api.delete(path);
      await until(async () => expect((await readPod()).status?.phase).toMatch(/Failed|Succeeded/));
    },
  };
}

describe.concurrent.each(withS3 ? ["directory", "s3"] : ["directory"])("the %s store", (kind) => {
  test("hands files between two users, at relative and absolute paths, past a sidecar that never ends", async () => {
    const store = stores[kind]!;
    const sidecar = { name: "proxy", image: BUSYBOX, command: ["sh", "-c", "trap exit TERM; sleep 9999 & wait"] };
    const out = { tree: "tree", deep: "a/b/deep", model: "/data/out/model.pt" };
    const script = `${MAKE_TREE} && ${digestOf("tree")} && echo deep > a/b/deep && echo weights > /data/out/model.pt &&
      echo '{"n":1}' > "$SORTIE_OUTPUT" && ! env | grep ^AWS_`;
    const producer = await start(store, freshPlace(namespace), planOf({ out }), script, 1234, [sidecar]);
    const first = await producer.succeed();
    expect(first.documents).toEqual({ "output.json": { content: Buffer.from('{"n":1}\n') } });

    const { tree, deep, model } = first.references;
    const documents = {
      SORTIE_INPUT: { name: "input.json", content: "given\n" },
      SORTIE_OUTPUT: { name: "output.json" },
    };
    const inputs = { "/in/tree": tree!, "x/model": model!, "/model.pt": model!, "/grow/deep": deep! };
    const reading = `${digestOf("/in/tree")} && cat x/model /model.pt "$SORTIE_INPUT" && /in/tree/tool &&
      echo er >> /grow/deep && { (echo spoilt > x/model) 2>/dev/null; true; }`;
    const plan = planOf({ documents, in: inputs, out: { grown: "/grow/deep" } });
    const second = await (await start(store, freshPlace(namespace), plan, reading, 4321)).succeed();
    expect(second.printed).toBe(`${first.printed}weights\nweights\ngiven\nran\n`);

    const all = planOf({ in: { model: model!, deep: deep!, grown: second.references.grown! } });
    const third = await (await start(store, freshPlace(namespace), all, "cat model deep grown")).succeed();
    expect(third.printed).toBe("weights\ndeep\ndeep\ner\n");
    await producer.stop();
  });

  test("keeps a checkpoint through a failure, and through a deletion that the task is slow to answer", async () => {
    const place = freshPlace(namespace);
    const attempt = (n: number, script: string) =>
      start(
        stores[kind]!,
        { ...place, attempt: `${place.execution}/${n}` },
        planOf({ checkpoint: true }),
        script,
        1234,
      );
    const steps = `"$SORTIE_CHECKPOINT/steps"`;

    const failing = await attempt(0, `umask 077; echo failed >> ${steps}; exit 3`);
    expect(await failing.ended()).toBe(3);
    await failing.stop();

    const drained = await attempt(1, `trap 'sleep 2; echo drained >> ${steps}; exit' TERM; echo up; sleep 9999 & wait`);
    await drained.printed("up");
    await drained.stop();

    expect((await (await attempt(2, `cat ${steps}`)).succeed()).printed).toBe("failed\ndrained\n");
  });
});

test.runIf(withS3).concurrent("helpers that are still starting do not miss the deletion of their pod", async () => {
  const place = freshPlace(namespace);
  const plan = planOf({ checkpoint: true });
  const step = `"$SORTIE_CHECKPOINT/step"`;
  const failing = await start(stores.slow!, place, plan, `echo last > ${step}; exit 3`);
  expect(await failing.ended()).toBe(3);
  await failing.stop();

  const next = await start(stores.s3!, { ...place, attempt: `${place.execution}/1` }, plan, `cat ${step}`);
  expect((await next.succeed()).printed).toBe("last\n");
});

test.runIf(withS3)("the helpers pass the restricted level, and state every request and limit", async () => {
  const strict = await cluster.namespace();
  const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
  await cluster.api.patch(`/api/v1/namespaces/${strict}`, { metadata: { labels } });
  const create = (pod: Pod) =>
    cluster.api.post(`/api/v1/namespaces/${strict}/pods?dryRun=All`, { ...pod, metadata: { name: "p" } });
  // Admission reads the namespace from a cache.
  await vi.waitFor(() => expect(create(podOf())).rejects.toThrow("violates PodSecurity"), 60_000);

  const pod = podOf({ securityContext: restricted(1234) });
  const { spec } = await create(await stores.s3!.stage(pod, freshPlace(strict), planOf({ checkpoint: true })));
  const amounts = { cpu: expect.any(String), memory: expect.any(String) };
  expect([...spec.initContainers, spec.containers[1]].map(({ resources }) => resources)).toEqual(
    Array.from({ length: 3 }, () => ({ requests: amounts, limits: amounts })),
  );
});
