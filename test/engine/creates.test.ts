import { describe, expect } from "vitest";
import { ClusterError } from "../../src/actors/ports/cluster.js";
import type { Pod } from "../../src/spec/kubernetes.js";
import { hasEnded } from "../support/fates.js";
import { simulate, task, type World } from "../support/world.js";

const cpuOf = (pod: Pod) => Number(pod.spec.containers[0]!.resources!.requests!.cpu);
const needing = (cpu: number, spec = {}) => ({ resources: { requests: { cpu: String(cpu) } }, ...spec });

function refuseCreates(world: World, refusal: (pod: Pod) => ClusterError | false) {
  world.cluster.intercept = ({ method, target }, proceed) => {
    const error = method === "create" && refusal(target);
    return error ? Promise.reject(error) : proceed();
  };
}

function limitCpu(world: World, limit: number) {
  refuseCreates(world, (pod) => {
    const used = world.cluster.pods().reduce((sum, each) => sum + (hasEnded(each) ? 0 : cpuOf(each)), 0);
    const words = `exceeded quota: team, requested: cpu=${cpuOf(pod)}, used: cpu=${used}, limited: cpu=${limit}`;
    return used + cpuOf(pod) > limit && new ClusterError(403, `pods "${pod.metadata.name}" is forbidden: ${words}`);
  });
}

describe("a create whose outcome is unknown", () => {
  simulate("is read back, and not repeated", async (world) => {
    world.cluster.loseNextAnswer("create");
    expect(await world.run(task("job"))).toMatchObject({ phase: "Succeeded", attempts: [{ attempt: 0 }] });
    expect(world.cluster.calls.create).toBe(1);
  });

  simulate("is repeated where it did not land, at the cost of no retry", async (world) => {
    for (const status of [0, 500, 503, 429]) world.cluster.failNext("create", new ClusterError(status, "not now"));
    expect(await world.run(task("job", { systemRetries: 0 }))).toMatchObject({ phase: "Succeeded" });
    expect(world.cluster.calls.create).toBe(5);
  });

  simulate(
    "makes one pod, though a webhook holds it across a restart",
    { decide: () => ({ type: "run" }) },
    async (world) => {
      world.submit(task("job"));
      const admit = await world.drive(world.cluster.holdNext("create"));
      world.restart();
      const admitSecond = await world.drive(world.cluster.holdNext("create"));
      admit();
      await world.advance("1s");
      admitSecond();
      await world.reach("job", "Started.Running");
      world.finishPods();
      expect([(await world.settled("job")).phase, world.cluster.seen.total]).toEqual(["Succeeded", 1]);
    },
  );

  simulate("does not adopt a stranger of the same name", async (world) => {
    world.cluster.once("create", ({ target }, proceed) => {
      world.cluster.add({ ...target, metadata: { name: target.metadata.name, namespace: "default" } });
      return proceed();
    });
    expect((await world.run(task("job"))).failure).toMatchObject({ code: "NameConflict" });
    expect([world.cluster.pods().length, world.cluster.calls.delete]).toEqual([1, 0]);
  });
});

describe("an abort during a create", () => {
  const running = { decide: () => ({ type: "run" }) as const };

  simulate("waits for the pod, and stops it", running, async (world) => {
    world.submit(task("job"));
    const admit = await world.drive(world.cluster.holdNext("create"));
    world.control("job", { type: "abort", reason: "wrong input" });
    await world.advance("10s");
    expect(world.stateOf("job")).toBe("Started.Stopping");
    admit();
    expect(await world.settled("job")).toMatchObject({ phase: "Aborted", abortReason: "wrong input" });
    expect([world.cluster.seen.total, world.cluster.pods()]).toEqual([1, []]);
  });

  simulate("finds the pod after a crash", running, async (world) => {
    world.cluster.once("create", (_, proceed) => {
      world.crash();
      return proceed();
    });
    world.submit(task("job"));
    await world.until(() => world.cluster.seen.total);
    world.control("job", { type: "abort" });
    world.start();
    expect([(await world.settled("job")).phase, world.cluster.pods()]).toEqual(["Aborted", []]);
  });

  simulate("deletes a pod that arrives after the run has settled", running, async (world) => {
    world.submit(task("job"));
    const admit = await world.drive(world.cluster.holdNext("create"));
    world.restart();
    world.cluster.failNext("create");
    world.control("job", { type: "abort" });
    await world.settled("job");
    admit();
    await world.until(() => world.cluster.seen.total === 1 && world.cluster.pods().length === 0, "1s");
  });
});

describe("refusals", () => {
  simulate("Retry-After holds back every create", async (world) => {
    world.cluster.failNext("create", new ClusterError(429, "too many requests", 7000));
    world.submit(task("first"));
    await world.advance("1s");
    world.submit(task("second"));
    await world.advance("5900ms");
    expect(world.cluster.calls.create).toBe(1);
    expect((await world.get("first")).waiting).toMatchObject({ reason: "ApiUnavailable" });
    await world.settle("1s");
  });

  simulate("an outage of the API server is waited out", async (world) => {
    world.cluster.intercept = () => Promise.reject(new ClusterError(0, "connect ECONNREFUSED"));
    world.submit(task("job", { systemRetries: 0 }));
    await world.advance("10m");
    world.cluster.intercept = undefined;
    await world.settle("20s");
    expect((await world.get("job")).phase).toBe("Succeeded");
  });

  simulate("an invalid pod fails at once, in the server's words", async (world) => {
    refuseCreates(world, () => new ClusterError(422, "spec.containers[0].name: Invalid value"));
    const { failure } = await world.run(task("job", { retries: 3 }));
    expect(failure).toMatchObject({ code: "InvalidResource", message: "spec.containers[0].name: Invalid value" });
    expect(world.cluster.calls.create).toBe(1);
  });

  simulate("any other refusal fails within a minute, through restarts and outages", async (world) => {
    const forbidden = new ClusterError(403, 'serviceaccount "etl" not found');
    refuseCreates(world, () => (world.cluster.calls.create % 3 === 0 ? new ClusterError(503, "down") : forbidden));
    world.submit(task("job", { retries: 3 }));
    await world.advance("20s");
    world.restart();
    await world.settle("40s");
    expect((await world.get("job")).failure).toMatchObject({ code: "CreateRefused", message: forbidden.message });
  });

  simulate("a refusal that passes costs nothing", async (world) => {
    const until = world.now + 5000;
    refuseCreates(world, () => world.now < until && new ClusterError(403, 'serviceaccount "etl" not found'));
    expect(await world.run(task("job"))).toMatchObject({ phase: "Succeeded", attempts: [{ attempt: 0 }] });
  });
});

describe("a quota", () => {
  simulate("that fits three lets twenty finish, each waiting visibly", async (world) => {
    limitCpu(world, 3);
    world.cluster.decide = () => world.runsFor("30s");
    for (let each = 0; each < 20; each++) world.submit(task(`job-${each}`, needing(1)));
    await world.advance("10s");
    expect((await world.get("job-19")).waiting).toMatchObject({ reason: "Quota" });
    // Seven rounds, so the quota is hardly ever left idle.
    await world.settle("210s");
    expect((await world.queries.list({ namespace: "default", phases: ["Succeeded"] })).runs).toHaveLength(20);
  });

  simulate("fails a request above the whole of it at once", async (world) => {
    limitCpu(world, 3);
    expect((await world.run(task("job", needing(4)))).failure).toMatchObject({ code: "QuotaTooSmall" });
  });

  simulate("does not keep a small pod behind a large one", { decide: () => ({ type: "run" }) }, async (world) => {
    limitCpu(world, 4);
    world.submit(task("large", needing(3, { array: { size: 5 } })));
    await world.advance("1m");
    world.submit(task("small", needing(1)));
    await world.until(() => world.stateOf("small") === "Started.Running", "1s");
    world.finishPods();
  });

  simulate(
    "costs no more calls for three hundred waiters than for three",
    { decide: () => ({ type: "run" }) },
    async (world) => {
      limitCpu(world, 1);
      const callsWhileWaiting = async (name: string, size: number) => {
        world.submit(task(name, needing(1, { array: { size, parallelism: size } })));
        await world.advance("1m");
        const count = () => world.cluster.calls.create + world.cluster.calls.read;
        const before = count();
        await world.advance("2m");
        return count() - before;
      };
      const few = await callsWhileWaiting("few", 4);
      expect(few).toBeGreaterThan(0);
      expect(await callsWhileWaiting("many", 300)).toBeLessThanOrEqual(few + 1);
      for (const name of ["few", "many"]) world.control(name, { type: "abort" });
    },
  );
});
