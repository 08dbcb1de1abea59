import { expect } from "vitest";
import { ClusterError } from "../../src/actors/ports/cluster.js";
import { DEPLOYMENT, POD_TEMPLATE, type Deployment, type Pod } from "../../src/spec/kubernetes.js";
import { refOf } from "../support/fake-cluster.js";
import { idOf, ROUGH, simulate, type World } from "../support/world.js";
import { apply, byImage, command, deploymentOf, pipeline, remove, statesOf, workersOf } from "./support.js";

const options = { decide: byImage };

async function running(world: World, spec: object = {}) {
  await apply(world, pipeline("p", spec));
  await world.reach("p", "Running");
}

simulate("a pipeline keeps its workers, and its deletion waits for them to go", options, async (world) => {
  await running(world, { replicas: 3 });
  expect(await world.get("p")).toMatchObject({
    kind: "Pipeline",
    phase: "Running",
    counts: { total: 3, running: 3 },
    pipeline: { version: 1, replicas: 3, ready: 3, deployment: deploymentOf(world, "p").metadata.name },
  });
  const records = world.records("p").length;
  await world.advance("10m");
  expect(world.records("p")).toHaveLength(records);
  expect(world.cluster.calls).toMatchObject({ create: 1, replace: 0, read: 1 });

  expect(await remove(world, "p")).toMatchObject({ phase: "Aborted", state: "Deleted" });
  expect([...world.cluster.pods(), ...world.cluster.all(DEPLOYMENT)]).toEqual([]);
  const changes = world.events.flatMap(({ type, data }) => (type === "dev.sortie.pipeline.changed" ? data.state : []));
  expect(changes).toEqual(["Starting", "Running", "Deleting", "Deleted"]);
});

const defaults = { env: { REGION: "north" }, labels: { cost: "lab" }, podTemplate: "base" };

simulate(
  "workers are built as a task's pod is, but to last",
  { ...options, config: { defaults, serviceAccounts: ["worker"] } },
  async (world) => {
    const template = { spec: { priorityClassName: "low", containers: [] } };
    world.cluster.add({ ...POD_TEMPLATE, metadata: { namespace: "default", name: "base" }, template } as never);
    await running(world, { serviceAccountName: "worker", env: { NAME: "${{ run.name }}" } });
    const [{ metadata, spec }] = workersOf(world, "p") as [Pod];
    expect(spec).toMatchObject({ restartPolicy: "Always", priorityClassName: "low", serviceAccountName: "worker" });
    expect(spec.containers[0]!.env!.map(({ name, value }) => `${name}=${value}`)).toEqual([
      "SORTIE_RUN=p",
      "REGION=north",
      "NAME=p",
    ]);
    expect(metadata.labels).toMatchObject({ cost: "lab", "sortie.dev/version": "1" });
    expect(metadata.finalizers).toBeUndefined();
    expect(Object.keys(metadata.annotations!).join()).not.toContain("safe-to-evict");

    await apply(world, pipeline("p", { serviceAccountName: "admin" }));
    await world.reach("p", "Failed");
    expect((await world.get("p")).failure!.code).toBe("NotAllowed");
    await remove(world, "p");
  },
);

for (const reason of [
  "InvalidImageName",
  "CreateContainerConfigError",
  "CrashLoopBackOff",
  "Unschedulable",
  "ImagePullBackOff",
]) {
  simulate(`${reason} is a crash, which a corrected document ends`, options, async (world) => {
    await apply(world, pipeline("p", { image: `waits/${reason}`, replicas: 2 }));
    await world.reach("p", "Crashing");
    expect((await world.get("p")).waiting).toEqual({
      reason,
      message: expect.stringMatching(/kubelet's words|Insufficient cpu/),
    });
    expect(await apply(world, pipeline("p"))).toMatchObject({ updated: true, duplicate: false });
    await world.reach("p", "Running");
    expect(statesOf(world, "p")).toEqual(["Starting", "Crashing", "Restarting", "Running"]);
    await remove(world, "p");
  });
}

simulate(
  "a crash in an init container counts, and it heals by itself",
  { decide: () => ({ type: "wait", reason: "PodInitializing" }) },
  async (world) => {
    const [initContainers, containers] = [[{ name: "fetch", image: "a" }], [{ name: "main", image: "b" }]];
    await apply(world, pipeline("p", { pod: { initContainers, containers } }));
    const pod = await world.until(() => workersOf(world, "p").find((each) => each.status?.containerStatuses));
    const state = { waiting: { reason: "CreateContainerConfigError", message: 'secret "key" not found' } };
    world.cluster.update<any>(refOf(pod), (each) => ({
      ...each,
      status: { ...each.status, initContainerStatuses: [{ name: "fetch", state }] },
    }));
    await world.reach("p", "Crashing");
    expect((await world.get("p")).waiting!.message).toBe('Init container "fetch" cannot start: secret "key" not found');
    world.cluster.tell(pod, { type: "run" });
    await world.reach("p", "Running");
    expect((await world.get("p")).waiting).toBeUndefined();
    await remove(world, "p");
  },
);

simulate("one passing pull error is no crash, even where the engine missed its end", options, async (world) => {
  await apply(world, pipeline("p", { image: "waits/ErrImagePull" }));
  await world.advance("5s");
  world.cluster.tell(workersOf(world, "p")[0]!, { type: "wait", reason: "ImagePullBackOff" });
  await world.advance("10s");
  expect(await world.get("p")).toMatchObject({ state: "Starting", waiting: { reason: "ImagePullBackOff" } });
  world.faults = { droppedHints: 1 };
  world.cluster.tell(workersOf(world, "p")[0]!, { type: "run" });
  await world.advance("1m");
  expect(statesOf(world, "p")).toEqual(["Starting", "Running"]);
  await remove(world, "p");
});

simulate(
  "a worker that is deleted, evicted or preempted is no crash, and a restart is no news",
  options,
  async (world) => {
    await running(world, { replicas: 3 });
    const [first, second, third] = workersOf(world, "p") as [Pod, Pod, Pod];
    world.cluster.remove(refOf(first));
    world.cluster.tell(second, { type: "reject" });
    world.cluster.tell(third, { type: "preempt" });
    await world.advance("2m");
    const before = world.records("p").length;
    world.restart();
    await world.advance("2m");
    expect(
      world
        .records("p")
        .slice(before)
        .map(({ event }) => event.type),
    ).toEqual(["claimed"]);
    expect(statesOf(world, "p")).toEqual(["Starting", "Running"]);
    expect((await world.get("p")).pipeline!.ready).toBe(3);
    await remove(world, "p");
  },
);

simulate("a crash loop stays Crashing through the moments in which its worker runs", options, async (world) => {
  await running(world);
  const [pod] = workersOf(world, "p") as [Pod];
  for (let loops = 0; loops < 4; loops++) {
    world.cluster.tell(pod, { type: "wait", reason: "CrashLoopBackOff" });
    await world.advance("40s");
    world.cluster.tell(pod, { type: "run" });
    await world.advance("5s");
  }
  expect(statesOf(world, "p")).toEqual(["Starting", "Running", "Crashing"]);
  world.restart();
  await world.reach("p", "Running");
  await remove(world, "p");
});

simulate("what the workers of an older version do is ignored", options, async (world) => {
  await running(world);
  const [old] = workersOf(world, "p") as [Pod];
  world.cluster.deployments.isOn = false;
  await apply(world, pipeline("p", { env: { A: "b" } }));
  await world.advance("90s");
  expect(await world.get("p")).toMatchObject({ state: "Restarting", pipeline: { version: 2, ready: 0 } });
  world.cluster.deployments.isOn = true;
  world.cluster.tell(old, { type: "wait", reason: "CrashLoopBackOff" });
  await world.reach("p", "Running");
  expect(statesOf(world, "p")).not.toContain("Crashing");
  await remove(world, "p");
});

simulate("a Deployment that cannot make its pods is a crash", options, async (world) => {
  world.cluster.deployments.isOn = false;
  await apply(world, pipeline("p"));
  const ref = refOf(await world.until(() => deploymentOf(world, "p")));
  const conditions = [{ type: "ReplicaFailure", status: "True", message: "exceeded quota: pods" }];
  world.cluster.update(ref, (each) => ({ ...each, status: { observedGeneration: 1, conditions } }));
  await world.reach("p", "Crashing");
  expect((await world.get("p")).waiting).toMatchObject({ reason: "FailedCreate" });
  world.cluster.deployments.isOn = true;
  world.cluster.update(ref, (each) => ({ ...each, status: { observedGeneration: 1 } }));
  await world.reach("p", "Running");
  await remove(world, "p");
});

const MEDDLING: Record<string, (world: World, deployment: Deployment) => unknown> = {
  scaled: ({ cluster }, it) => cluster.update(refOf(it), () => ({ ...it, spec: { ...it.spec, replicas: 7 } })),
  "given another image": ({ cluster }, it) =>
    cluster.update(refOf(it), () => JSON.parse(JSON.stringify(it).replace("local/busybox:1", "other"))),
  "stripped of its labels": ({ cluster }, it) =>
    cluster.update(refOf(it), () => ({ ...it, metadata: { ...it.metadata, labels: {} } })),
  deleted: ({ cluster }, it) => cluster.remove(refOf(it)),
};

for (const [what, meddle] of Object.entries(MEDDLING)) {
  simulate(`a Deployment that is ${what} is put back, also where no engine saw it`, options, async (world) => {
    await running(world, { replicas: 2 });
    const { spec, metadata } = deploymentOf(world, "p");
    for (const isSeen of [true, false]) {
      if (!isSeen) world.crash();
      meddle(world, deploymentOf(world, "p"));
      await world.advance("1s");
      if (!isSeen) world.start();
      await world.advance(what.includes("labels") ? "70s" : "5s");
      expect(deploymentOf(world, "p")).toMatchObject({ spec, metadata: { labels: metadata.labels } });
    }
    expect(statesOf(world, "p")).toEqual(["Starting", "Running", "Restarting", "Running", "Restarting", "Running"]);
    await remove(world, "p");
  });
}

simulate("pause takes the workers away, and resume brings the latest version", options, async (world) => {
  await running(world, { replicas: 2 });
  await command(world, "p", { type: "pause" });
  await apply(world, pipeline("p", { replicas: 3 }));
  await world.advance("5s");
  expect(await world.get("p")).toMatchObject({ state: "Paused", paused: true, pipeline: { replicas: 0, ready: 0 } });
  MEDDLING.scaled!(world, deploymentOf(world, "p"));
  await world.advance("5s");
  expect(workersOf(world, "p")).toEqual([]);
  await command(world, "p", { type: "resume" });
  await world.reach("p", "Running");
  const kept = workersOf(world, "p").map(refOf);
  await command(world, "p", { type: "scale", parallelism: 5 });
  await world.until(() => workersOf(world, "p").length === 5);
  expect([kept.length, workersOf(world, "p").slice(0, 3).map(refOf)]).toEqual([3, kept]);
  await remove(world, "p");
});

simulate(
  "a version that the cluster refuses for good fails, and leaves the one before working",
  options,
  async (world) => {
    await running(world);
    world.cluster.intercept = ({ method, target }, proceed) => {
      if (method === "replace" && JSON.stringify(target).includes("broken"))
        throw new ClusterError(422, "Deployment is invalid");
      return proceed();
    };
    await apply(world, pipeline("p", { image: "broken" }));
    await world.reach("p", "Failed");
    await world.advance("2m");
    expect(await world.get("p")).toMatchObject({
      phase: "Running",
      state: "Failed",
      failure: { code: "InvalidResource" },
    });
    expect(workersOf(world, "p")).toHaveLength(1);
    await command(world, "p", { type: "pause" });
    await world.until(() => workersOf(world, "p").length === 0);
    await command(world, "p", { type: "resume" });
    await world.reach("p", "Failed");
    await apply(world, pipeline("p"));
    await world.reach("p", "Running");
    expect((await world.get("p")).failure).toBeUndefined();
    await remove(world, "p");
  },
);

simulate("resume tries a failed pipeline again", options, async (world) => {
  await apply(world, pipeline("p", { podTemplate: "late" }));
  await world.reach("p", "Failed");
  world.cluster.add({ ...POD_TEMPLATE, metadata: { namespace: "default", name: "late" } });
  await command(world, "p", { type: "resume" });
  await world.reach("p", "Running");
  await remove(world, "p");
});

for (const [error, state, reason] of [
  [new ClusterError(0, "connect ECONNREFUSED"), "Starting", "ApiUnavailable"],
  [new ClusterError(403, "deployments.apps is forbidden"), "Crashing", "CreateRefused"],
] as const) {
  simulate(`one that is made during minutes of "${error.message}" converges unaided`, options, async (world) => {
    world.cluster.intercept = () => Promise.reject(error);
    await apply(world, pipeline("p"));
    await world.advance("10m");
    expect(await world.get("p")).toMatchObject({ phase: "Pending", state, waiting: { reason } });
    expect(world.records("p")).toHaveLength(2);
    expect(world.cluster.calls.read).toBeLessThan(150);
    world.cluster.intercept = undefined;
    await world.until(() => world.stateOf("p") === "Running", "30s");
    await remove(world, "p");
  });
}

simulate(
  "a deletion ends although a worker's node is silent",
  { decide: () => ({ type: "run", onStop: "hang" }) },
  async (world) => {
    await running(world);
    const began = world.now;
    await remove(world, "p");
    expect(world.now - began).toBeGreaterThan(90_000);
    world.cluster.vanish(refOf(workersOf(world, "p")[0]!));
  },
);

simulate("logs are those of the worker in trouble, or of the one that is named", options, async (world) => {
  await running(world, { replicas: 2 });
  const logs = (query = {}) => world.download("logs", { ...idOf("p"), ...query });
  workersOf(world, "p").forEach((pod, at) => world.cluster.tell(pod, { type: "run", logs: `worker ${at}\n` }));
  expect([await logs(), await logs({ index: 1 })]).toEqual(["worker 0\n", "worker 1\n"]);
  await expect(logs({ index: 2 })).rejects.toThrow("has no worker 2");
  await expect(logs({ attempt: 0 })).rejects.toThrow("has no attempts");
  const ended = (finishedAt: string) => ({ terminated: { exitCode: 3, finishedAt } });
  const status = {
    name: "main",
    restartCount: 1,
    state: ended("2027-01-01T00:00:02Z"),
    lastState: ended("2027-01-01T00:00:01Z"),
  };
  world.cluster.update<any>(refOf(workersOf(world, "p")[1]!), (pod) => ({
    ...pod,
    status: { ...pod.status, containerStatuses: [status] },
  }));
  await world.reach("p", "Crashing");
  expect((await world.get("p")).waiting!.message).toBe('Container "main" keeps ending, last with code 3');
  expect(await logs()).toBe("worker 1\n");
  await remove(world, "p");
  await expect(logs({ follow: true })).rejects.toThrow("no workers now");
});

for (const seed of [1, 2, 3, 4, 5, 6]) {
  simulate(
    `it converges on its last document through faults, crashes and meddling (seed ${seed})`,
    { ...options, seed, faults: ROUGH },
    async (world) => {
      const { random } = world;
      const meddlings = Object.values(MEDDLING);
      for (let step = 0; step < 40; step++) {
        const image = random.chance(0.3) ? "waits/InvalidImageName" : "local/busybox:1";
        if (step === 0 || random.chance(0.3)) world.submit(pipeline("p", { image, replicas: random.between(0, 3) }));
        if (random.chance(0.2)) world.control("p", { type: random.chance(0.5) ? "pause" : "resume" });
        if (random.chance(0.2)) world.restart();
        const deployment = deploymentOf(world, "p");
        if (deployment && random.chance(0.3)) meddlings[random.between(0, meddlings.length - 1)]!(world, deployment);
        await world.advance(random.between(1, 1500));
      }
      world.submit(pipeline("p", { image: "last", replicas: 4 }));
      world.control("p", { type: "resume" });
      await world.advance("3m");
      world.faults = {};
      expect(await world.get("p")).toMatchObject({ state: "Running", pipeline: { ready: 4 } });
      expect(workersOf(world, "p").map(({ spec }) => spec.containers[0]!.image)).toEqual(Array(4).fill("last"));
      await remove(world, "p");
    },
  );
}
