import { expect, test } from "vitest";
import { ClusterError } from "../../src/actors/ports/cluster.js";
import { FINALIZER } from "../../src/spec/kubernetes.js";
import { refOf } from "../support/fake-cluster.js";
import { ROUGH, simulate, task, World } from "../support/world.js";

const image = "local/busybox:1";
const kubectl = true;
const running = { kubectl, decide: () => ({ type: "run" }) as const };

/** A custom resource, as its author handles it. */
function apply(world: World, name: string, spec: object = { image }, kind = "Task") {
  const metadata = { name, namespace: "default", generation: 1 };
  const ref = refOf(world.cluster.add({ apiVersion: "sortie.dev/v1", kind, metadata, spec }));
  const current = (): any => world.cluster.all(ref).find((each) => each.metadata.uid === ref.uid);
  return {
    ref,
    current,
    condition: (type: string) => current().status.conditions.find((each: any) => each.type === type),
    status: (holds: (status: any) => unknown) =>
      world.until(() => current()?.status && holds(current().status) && current().status),
    phase(phase: string) {
      return this.status((status) => status.phase === phase);
    },
    edit: (spec: object) =>
      world.cluster.update(ref, (each) => ({
        ...each,
        spec,
        metadata: { ...each.metadata, generation: each.metadata.generation! + 1 },
      })),
    remove: () => world.cluster.remove(ref),
    gone: () => world.until(() => !current()),
  };
}

simulate("a resource runs once, and is let go at its end", { kubectl }, async (world) => {
  const resource = apply(world, "a");
  expect(await resource.phase("Succeeded")).toMatchObject({ run: "a", uid: (await world.get("a")).uid });
  await world.until(() => resource.current().metadata.finalizers.length === 0);
  const { amend } = world.cluster.calls;
  expect(amend).toBeLessThanOrEqual(5);
  world.restart();
  await world.advance("5m");
  expect([world.cluster.calls.amend, world.inbox.lastSequence]).toEqual([amend, 1]);
});

simulate("a run from NATS writes nothing but its pod, and keeps its name", running, async (world) => {
  await world.answerTo(world.submit(task("a")));
  await world.reach("a", "Started.Running");
  expect(world.cluster.calls).toMatchObject({ create: 1, amend: 0 });
  const resource = apply(world, "a");
  const { run } = await resource.phase("Running");
  expect(run).toMatch(/^a-[0-9a-f]{6}$/);
  resource.remove();
  await resource.gone();
  expect([(await world.get(run)).phase, (await world.get("a")).phase]).toEqual(["Aborted", "Running"]);
  world.finishPods();
});

simulate("the status of a long array takes a write for each ten seconds", { kubectl }, async (world) => {
  world.cluster.decide = () => world.runsFor("1s");
  const resource = apply(world, "a", { image, array: { size: 600, parallelism: 2 } });
  const began = world.now;
  await resource.status(({ counts }) => counts?.succeeded > 100 && counts.succeeded < 200);
  expect((await resource.phase("Succeeded")).progress).toBe("600/600");
  expect(world.now - Date.parse(resource.current().status.finishedAt)).toBeLessThan(1000);
  expect(world.cluster.calls.amend).toBeLessThanOrEqual(16 + (world.now - began) / 10_000);
});

simulate("large outputs are left to the log", { kubectl }, async (world) => {
  world.cluster.decide = () => ({ type: "succeed", message: JSON.stringify({ text: "x".repeat(3000) }) });
  const status = await apply(world, "a", { image, array: { size: 2 } }).phase("Succeeded");
  expect([status.outputs, status.outputsOmitted]).toEqual([undefined, true]);
});

simulate("an edit of a run is refused until it is undone, also by the next leader", running, async (world) => {
  const resource = apply(world, "a");
  await resource.phase("Running");
  world.crash();
  resource.edit({ image: "other" });
  world.start();
  await resource.status(({ observedGeneration }) => observedGeneration === 2);
  expect(resource.condition("Accepted")).toMatchObject({ status: "False", reason: "Immutable" });
  world.finishPods();
  await resource.phase("Succeeded");
  expect(resource.condition("Succeeded")).toMatchObject({ status: "True", observedGeneration: 1 });
  resource.edit({ image });
  await resource.status(({ observedGeneration }) => observedGeneration === 3);
  expect(resource.condition("Succeeded")).toMatchObject({ status: "True", observedGeneration: 3 });
  expect(world.witness.runs.size).toBe(1);
});

simulate("what the inbox rejects is sent once, holds nothing, and runs once corrected", { kubectl }, async (world) => {
  const nodes = { only: { task: { image } } };
  const resource = apply(world, "a", { inputs: { size: { type: "int" } }, nodes }, "Workflow");
  expect((await resource.phase("Rejected")).message).toContain("size");
  await world.advance("5m");
  expect([world.inbox.lastSequence, resource.current().metadata.finalizers]).toEqual([1, []]);
  resource.edit({ nodes });
  await resource.phase("Succeeded");
});

simulate("a resource waits for a definition that is missing", { kubectl }, async (world) => {
  const resource = apply(world, "a", { ref: "d" });
  expect(await resource.status(({ message }) => message)).toMatchObject({ phase: "Pending" });
  world.submit({ ...task("d"), kind: "Definition", spec: { task: { image } } });
  await resource.phase("Succeeded");
});

test("a resource waits while NATS is full", async () => {
  const capacity = { isFull: true };
  const world = new World({ kubectl, capacity });
  const resource = apply(world, "a");
  expect(await resource.status(({ message }) => message)).toMatchObject({ phase: "Pending" });
  capacity.isFull = false;
  await resource.phase("Succeeded");
  await world.check();
});

simulate("a deleted definition keeps its versions, and comes back as the next", { kubectl }, async (world) => {
  const definition = apply(world, "d", { task: { image } }, "Definition");
  await definition.phase("Stored");
  definition.remove();
  await definition.gone();
  expect(await world.queries.definitions({ namespace: "default" })).toEqual([]);
  for (const name of ["cached", "afresh"]) {
    const { data } = await world.answerTo(world.submit({ ...task(name), spec: { ref: "d" } }));
    expect(data.error.code).toBe("NotFound");
    world.restart();
  }
  expect((await world.run({ ...task("pinned"), spec: { ref: "d@1" } })).phase).toBe("Succeeded");
  expect((await world.answerTo(world.control("d", { type: "deleteDefinition" }))).data.error.code).toBe("NotFound");
  expect((await apply(world, "d", { task: { image } }, "Definition").phase("Stored")).version).toBe(2);
});

simulate(
  "a run does not overtake the edit of a definition that it uses through another",
  { kubectl },
  async (world) => {
    const inner = apply(world, "inner", { task: { image } }, "Definition");
    await apply(world, "outer", { workflow: { nodes: { only: { ref: "inner" } } } }, "Definition").phase("Stored");
    await world.advance("1s");
    world.cluster.muteWatches();
    inner.edit({ task: { image: "newer" } });
    // Only the workflow's own kind is heard of.
    world.cluster.intercept = ({ method, target }, proceed) =>
      target.kind === "Definition" && (method === "list" || method === "watch") ? new Promise(() => {}) : proceed();
    world.cluster.decide = () => ({ type: "run" });
    await apply(world, "a", { ref: "outer" }, "Workflow").phase("Running");
    expect(world.podsOf("a")[0]!.spec.containers[0]!.image).toBe("newer");
    world.finishPods();
  },
);

simulate("a resource that another installation has taken is left alone", { kubectl }, async (world) => {
  world.crash();
  const { ref } = apply(world, "a");
  world.cluster.update(ref, (each) => ({ ...each, status: { installation: "other" } }));
  world.start();
  await world.advance("5m");
  expect([world.cluster.calls.amend, world.inbox.lastSequence]).toEqual([0, 0]);
});

simulate("a stray 404 aborts nothing, and a forced deletion does", running, async (world) => {
  const resource = apply(world, "a");
  await resource.phase("Running");
  world.cluster.failNext("amend", new ClusterError(404, "not found"));
  world.cluster.once("read", () => undefined);
  resource.edit({ image });
  await resource.status(({ observedGeneration }) => observedGeneration === 2);
  expect(world.stateOf("a")).toBe("Started.Running");
  world.cluster.vanish(resource.ref);
  expect((await world.settled("a")).phase).toBe("Aborted");
});

test.each(["kept", "edited", "deleted"] as const)(
  "whichever call the engine dies at, a resource that is then %s has one run at most",
  async (fate) => {
    for (let last = 1, hasDied = true; hasDied; last++) {
      const world = new World({ ...running, seed: last });
      await world.advance("10s");
      let calls = 0;
      world.intercept = ({ replica }, proceed) => {
        if (++calls === last) replica.crash();
        return proceed();
      };
      const resource = apply(world, "a");
      await world.advance("500ms");
      hasDied = calls >= last;
      world.intercept = undefined;
      world.crash();
      if (fate === "edited") resource.edit({ image: "other" });
      if (fate === "deleted") resource.remove();
      // The new leader is slow to hear what the old one left in the inbox.
      world.intercept = async ({ port, method, args }, proceed) => {
        if (port === "journal" && method === "append" && args[0].startsWith("run."))
          await new Promise<void>((resolve) => world.clock.at(world.now + 300, resolve));
        return proceed();
      };
      world.start();
      if (fate === "deleted") await resource.gone();
      else {
        await resource.phase("Running");
        expect(resource.current().metadata.finalizers).toEqual([FINALIZER]);
        const isOld = world.podsOf("a")[0]!.spec.containers[0]!.image === image;
        expect(resource.condition("Accepted").reason).toBe(fate === "edited" && isOld ? "Immutable" : "Accepted");
        world.finishPods();
        await resource.phase("Succeeded");
      }
      await world.check();
      expect(world.witness.runs.size).toBeLessThanOrEqual(1);
    }
  },
);

test.each([1, 2, 3, 4, 5])("through every fault at once, resources come and go (seed %i)", async (seed) => {
  const world = new World({ kubectl, seed, faults: ROUGH });
  world.cluster.decide = (pod) =>
    world.ownerOf(pod).name.startsWith("deleted") ? { type: "run" } : world.runsFor(900);
  const kept = [];
  for (let round = 0; round < 8; round++) {
    kept.push(apply(world, `kept-${round}`, { image, systemRetries: 50 }));
    const doomed = apply(world, "deleted");
    await world.advance(world.random.between(0, 1500));
    if (world.random.chance(0.5)) world.restart();
    doomed.remove();
    await doomed.gone();
  }
  for (const resource of kept) await resource.phase("Succeeded");
  await world.check();
  expect([...world.witness.runs.keys()].filter((key) => key.includes("kept"))).toHaveLength(kept.length);
});
