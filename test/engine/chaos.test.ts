import { expect, test } from "vitest";
import type { Pod } from "../../src/spec/kubernetes.js";
import { refOf } from "../support/fake-cluster.js";
import { envOf, hasEnded, type Fate } from "../support/fates.js";
import { ROUGH, task, World } from "../support/world.js";

const SEEDS = process.env.SORTIE_TEST_LONG === "1" ? 1000 : 20;
const seeds = Array.from({ length: SEEDS }, (_, each) => each + 1);
const [SIZE, CAP] = [4, 2];
const config = { pools: { gpus: { size: SIZE, namespaces: { heavy: { weight: 3 }, capped: { cap: CAP } } } } };

/** A pod that was deleted before it had a node never runs. */
const mayRun = (pod: Pod) => !hasEnded(pod) && !(pod.metadata.deletionTimestamp && !pod.spec.nodeName);
const tokensOf = (pods: Pod[]) => pods.reduce((sum, pod) => sum + Number(envOf(pod, "TOKENS")), 0);
const asking = (run: string, tokens: number, spec = {}, priority = 0) =>
  task(run, { env: { TOKENS: String(tokens) }, pool: { name: "gpus", tokens, priority }, ...spec });

/** It goes by the pods in the cluster, and not by anything that the engine says. */
function watchForExcess(world: World) {
  const excesses: string[] = [];
  world.cluster.intercept = ({ method, target }, proceed) => {
    const result = proceed();
    if (method !== "create") return result;
    const pods = world.cluster.pods().filter(mayRun);
    const capped = pods.filter((pod) => pod.metadata.namespace === "capped");
    if (tokensOf(pods) > SIZE || tokensOf(capped) > CAP) excesses.push(target.metadata.name);
    return result;
  };
  return excesses;
}

/** One misfortune for the leader. Two engines are alive after it. */
async function upset(world: World) {
  const { random } = world;
  const leader = await world.leader();
  const misfortune = random.pick(["crash", "crash both", "stop", "cut off", "freeze", "watch"]);
  if (misfortune === "crash") leader.crash();
  if (misfortune === "crash both") world.crash();
  if (misfortune === "stop") await leader.stop();
  if (misfortune === "cut off") leader.cutOff();
  if (misfortune === "freeze") leader.freeze();
  if (misfortune === "watch") world.cluster[random.pick(["expireWatches", "muteWatches", "breakWatches"] as const)]();
  await world.advance(random.between(0, 5000));
  leader.reconnect();
  leader.thaw();
  while (world.replicas.filter((each) => each.isAlive).length < 2) world.start();
}

test.for(seeds)("no pool is exceeded, no token leaks and all work ends, with seed %i", async (seed) => {
  const world = new World({ seed, config, faults: ROUGH, dataStore: seed % 2 === 0 });
  const { random, cluster } = world;
  const excesses = watchForExcess(world);
  const ends: Fate["type"][] = ["succeed", "succeed", "succeed", "succeed", "fail", "preempt"];
  cluster.decide = (pod) => {
    const end = { type: random.pick(ends), message: `{"index": ${envOf(pod, "SORTIE_INDEX") ?? 0}}` } as Fate;
    return random.chance(0.2) ? end : world.runsFor(random.between(0, 3000), end);
  };
  const sizes = new Map<string, number | undefined>();
  const aborted = new Set<string>();
  for (let step = 0; step < 30; step++) {
    const action = sizes.size === 0 ? "submit" : random.pick(["submit", "submit", "command", "upset", "meddle"]);
    if (action === "submit") {
      const namespace = random.pick(["default", "heavy", "capped"]);
      const run = `${namespace}/run-${step}`;
      const size = random.chance(0.4) ? random.between(1, 6) : undefined;
      const spec = { retries: 99, systemRetries: 99, backoff: { max: "1s" }, timeout: random.pick(["2s", "1h"]) };
      const tokens = random.between(1, namespace === "capped" ? CAP : SIZE);
      world.submit(asking(run, tokens, { ...spec, array: size && { size, parallelism: 3 } }, random.between(0, 1)));
      sizes.set(run, size);
    } else if (action === "command") {
      const [run, type] = [random.pick([...sizes.keys()]), random.pick(["abort", "pause", "pause", "resume"])];
      world.control(run, { type });
      if (type === "abort") aborted.add(run);
    } else if (action === "upset") {
      await upset(world);
    } else if (cluster.pods().length > 0) {
      const pod = random.pick(cluster.pods());
      const { namespace, name, path } = world.ownerOf(pod);
      // One that vanishes before the log has it leaves no trace, and so is rightly created again.
      const isLogged = world.stateOf(`${namespace}/${name}`, path)?.startsWith("Started");
      cluster[isLogged && random.chance(0.5) ? "vanish" : "remove"](refOf(pod));
    }
    await world.advance(random.between(0, random.pick([20, 300, 2000])));
  }
  for (const run of sizes.keys()) world.control(run, { type: "resume" });
  await world.settle();
  expect(excesses).toEqual([]);
  await world.check();
  for (const [run, size] of sizes) {
    const outputs = { index: size ? [...Array(size).keys()] : 0 };
    if (!aborted.has(run)) expect(await world.get(run)).toMatchObject({ phase: "Succeeded", outputs });
  }
});

test.for(seeds.slice(0, SEEDS / 4))("nobody starves behind work that does not let up, with seed %i", async (seed) => {
  const world = new World({ seed, config, faults: ROUGH });
  const { random } = world;
  const excesses = watchForExcess(world);
  world.cluster.decide = () => world.runsFor(random.between(500, 3000));
  const floods = ["default/flood", "heavy/flood", "capped/flood"];
  for (const run of floods) world.submit(asking(run, 1, { array: { size: 100_000, parallelism: 8 } }));
  await world.advance("5s");
  const modest = { "default/whole": SIZE, "heavy/single": 1, "capped/all": CAP, "newcomer/most": SIZE - 1 };
  for (const [run, tokens] of Object.entries(modest)) world.submit(asking(run, tokens));
  const givenUpAt = world.now + 3 * 60_000;
  const waiting = () => Object.keys(modest).filter((run) => world.stateOf(run) !== "Terminal.Succeeded");
  while (waiting().length > 0 && world.now < givenUpAt) {
    await upset(world);
    await world.advance(random.between(1000, 10_000));
  }
  expect(waiting()).toEqual([]);
  for (const run of floods) world.control(run, { type: "abort" });
  await world.check();
  expect(excesses).toEqual([]);
});
