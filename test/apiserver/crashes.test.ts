import { setTimeout as delay } from "node:timers/promises";
import { describe, expect, test, vi, type TestContext } from "vitest";
import type { Pod } from "../../src/spec/kubernetes.js";
import { BUSYBOX, sharedCluster } from "../support/cluster.js";
import { crashPlan, IN_FLIGHT, producer, SEED, WAVE, type Victim } from "../support/crashes.js";
import { eventually, LONG, startTestEngine, Workspace, type TestEngine } from "../support/engine.js";
import { envOf, type Decide, type Fate } from "../support/fates.js";
import { startKubelet } from "../support/kubelet.js";

const PATIENCE_MS = LONG ? 30 * 60_000 : 240_000;
vi.setConfig({ testTimeout: PATIENCE_MS });

const SHARDS = LONG ? 100_000 : 1000;
const cluster = sharedCluster();

async function given({ onTestFinished }: TestContext, decide: Decide) {
  const engine = await startTestEngine({ kubeconfig: cluster.kubeconfig, child: true });
  onTestFinished(() => engine.stop());
  const space = await Workspace.on(engine);
  const kubelet = await startKubelet(cluster, { namespace: space.namespace, decide });
  onTestFinished(() => kubelet.stop());
  return { engine, space, kubelet };
}

async function crash(engine: TestEngine, victim: Victim, whileDown: () => Promise<void>) {
  await Promise.all([victim !== "nats-server" && engine.kill(), victim !== "the engine" && engine.nats.kill()]);
  if (victim !== "the engine") await engine.nats.restart();
  await whileDown();
  if (victim !== "nats-server") await engine.restart();
}

describe.concurrent(`kill -9, with seed ${SEED}`, () => {
  test(`of the engine, of nats-server and of both loses and repeats none of ${IN_FLIGHT} tasks in flight`, async (context) => {
    const isFlaky = (name: string) => name.endsWith("7");
    const ending = (pod: Pod): Fate => {
      const name = envOf(pod, "SORTIE_RUN")!;
      const fails = isFlaky(name) && envOf(pod, "SORTIE_ATTEMPT") === "0";
      return fails ? { type: "fail" } : { type: "succeed", message: JSON.stringify({ name }) };
    };
    const { engine, space, kubelet } = await given(context, () => ({ type: "run" }));
    const { names, submit } = await producer(context, engine.nats.url, space.namespace, { image: BUSYBOX, retries: 1 });
    const end = (pods: Pod[]) => Promise.all(pods.map((pod) => kubelet.tell(pod, ending(pod))));

    await submit(IN_FLIGHT);
    for (const { victim, pauseMs } of await crashPlan()) {
      await eventually(() => expect(kubelet.live().length).toBeGreaterThanOrEqual(IN_FLIGHT));
      const wave = Promise.all([end(kubelet.live().slice(0, WAVE)), submit(WAVE)]);
      await delay(pauseMs);
      await crash(engine, victim, async () => {
        await wave;
        await Promise.all([end(kubelet.live().slice(0, 5)), submit(5)]);
      });
    }
    kubelet.decide = ending;
    await end(kubelet.live());

    for (const name of names) {
      const { phase, outputs, attempts } = await space.settled({ name, namespace: space.namespace });
      expect({
        phase,
        outputs,
        pods: attempts!.map(({ pod }) => kubelet.seen.uids.get(`${space.namespace}/${pod}`)?.length),
      }).toEqual({
        phase: "Succeeded",
        outputs: { name },
        pods: isFlaky(name) ? [1, 1] : [1],
      });
    }
    await space.untilNoPods();
    expect(kubelet.seen.total).toBe(names.length + names.filter(isFlaky).length);
  });

  test(`of the engine leaves an array of ${SHARDS} with every output in its place, and no pod`, async (context) => {
    let passHalfWay!: () => void;
    const halfWay = new Promise<void>((resolve) => (passHalfWay = resolve));
    const { engine, space, kubelet } = await given(context, (pod) => {
      const index = Number(envOf(pod, "SORTIE_INDEX"));
      if (index === SHARDS / 2) passHalfWay();
      return { type: "succeed", message: JSON.stringify({ double: index * 2 }) };
    });
    const run = await space.submit({ image: BUSYBOX, array: { size: SHARDS } });
    await halfWay;
    await engine.kill();
    expect(kubelet.seen.total).toBeLessThan(SHARDS);
    await engine.restart();

    const { phase, outputs } = await engine.client.wait(run);
    expect(phase).toBe("Succeeded");
    expect(outputs).toEqual({ double: Array.from({ length: SHARDS }, (_, index) => index * 2) });
    await space.untilNoPods(PATIENCE_MS);
    await space.settled(run);
    expect({ pods: kubelet.seen.total, repeated: kubelet.seen.repeated() }).toEqual({ pods: SHARDS, repeated: [] });
  });
});
