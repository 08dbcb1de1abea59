import { expect, onTestFinished, test, vi } from "vitest";
import type { Clock } from "../../src/actors/ports/clock.js";
import { IDLE_DEADLINE_MS } from "../../src/actors/watcher/list-watch.js";
import { systemClock } from "../../src/adapters/clock.js";
import { connectKubernetes } from "../../src/adapters/kubernetes/index.js";
import { POD } from "../../src/spec/kubernetes.js";
import { sharedCluster } from "../support/cluster.js";
import { installMice } from "../support/custom-kind.js";
import { behindProxy, podAdminToken } from "../support/kubeconfig.js";
import { podOf, recordedWatcher } from "../support/watcher.js";

const shared = sharedCluster();

/** Real time, which can also jump ahead. */
function jumpingClock(): Clock & { jump(ms: number): void } {
  let ahead = 0;
  const rearms = new Set<() => void>();
  return {
    ...systemClock,
    now: () => Date.now() + ahead,
    at(time, callback) {
      let cancel = () => {};
      const forget = () => (cancel(), rearms.delete(arm));
      const arm = () => {
        cancel();
        cancel = systemClock.at(time - ahead, () => (forget(), callback()));
      };
      rearms.add(arm);
      arm();
      return forget;
    },
    jump(ms) {
      ahead += ms;
      for (const arm of rearms) arm();
    },
  };
}

async function given({ isConfined = false } = {}) {
  const namespace = await shared.namespace();
  const user = isConfined ? { token: await podAdminToken(shared, namespace) } : undefined;
  const { proxy, kubeconfig } = await behindProxy(shared, user);
  const cluster = await connectKubernetes({ kubeconfig });
  onTestFinished(() => cluster.close());
  const clock = jumpingClock();
  const recorded = recordedWatcher({ cluster, clock, installation: namespace });
  const pods = `/api/v1/namespaces/${namespace}/pods`;
  return {
    ...recorded,
    namespace,
    proxy,
    cluster,
    clock,
    create: (name: string, installation = namespace) => shared.api.post(pods, podOf(installation, namespace, name)),
    finish: (name: string) => shared.api.patch(`${pods}/${name}/status`, { status: { phase: "Succeeded" } }),
    hears: (line: string) => expect.poll(recorded.transcript, { timeout: 50_000 }).toContain(line),
  };
}

// The history of pods takes minutes to expire. That of a custom kind starts afresh when its definition changes.
test("after a 410 it recovers the completions and deletions that it missed, and goes on", async () => {
  const { watcher, proxy, namespace, hears, batches, transcript } = await given();
  const { kind, definition, mice } = await installMice(shared, namespace);
  const create = (name: string) =>
    shared.api.post(mice, { ...podOf(namespace, namespace, name), ...kind, status: { phase: "Pending" } });
  watcher.watch(kind);
  await hears("end");
  await Promise.all([create("a"), create("b")]);
  await Promise.all([hears("a Pending"), hears("b Pending")]);

  proxy.down();
  const { metadata } = await shared.api.patch(`${mice}/a`, { status: { phase: "Succeeded" } });
  await shared.api.delete(`${mice}/b`);
  await shared.api.patch(definition, { spec: { names: { categories: ["pets"] } } });
  const resume = `${mice}?watch=1&timeoutSeconds=1&resourceVersion=${metadata.resourceVersion}`;
  await expect.poll(() => shared.api.get(resume), { timeout: 30_000 }).toMatchObject({ object: { code: 410 } });
  batches.length = 0;
  proxy.up();

  await hears("end");
  await create("c");
  await hears("c Pending");
  expect(transcript()).toEqual(["begin", "a Succeeded", "end", "c Pending"]);
});

test("an open but mute connection is given up at the idle deadline", async () => {
  const { watcher, proxy, clock, create, finish, hears, transcript } = await given();
  watcher.watch(POD);
  await hears("end");
  await create("a");
  await hears("a Pending");
  proxy.mute();
  await finish("a");
  expect(transcript()).not.toContain("a Succeeded");
  clock.jump(IDLE_DEADLINE_MS);
  await hears("a Succeeded");
});

test("among many unrelated pods, only ours are fetched, a page at a time", async () => {
  const { watcher, cluster, create, hears, hints } = await given();
  const many = (count: number) => Array.from({ length: count }, (_, index) => index);
  const unrelated = process.env.SORTIE_TEST_LONG === "1" ? 20_000 : 200;
  await Promise.all(many(unrelated).map((index) => create(`theirs-${index}`, "another")));
  await Promise.all(many(510).map((index) => create(`ours-${index}`)));
  const list = vi.spyOn(cluster, "list");
  watcher.watch(POD);
  await hears("end");
  expect(list.mock.settledResults.map((each) => each.value.items.length)).toEqual([500, 10]);
  expect(new Set(hints().map((each) => each.resource.metadata.name))).toEqual(
    new Set(many(510).map((index) => `ours-${index}`)),
  );
}, 600_000);

test("an account that is confined to one namespace watches there", async () => {
  const { watcher, namespace, create, hears } = await given({ isConfined: true });
  watcher.watch(POD, namespace);
  await hears(`end ${namespace}`);
  await create("a");
  await hears("a Pending");
});
