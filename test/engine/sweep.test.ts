import { expect } from "vitest";
import { ClusterError } from "../../src/actors/ports/cluster.js";
import { nameFor } from "../../src/actors/effects/identity.js";
import {
  DEPLOYMENT,
  FINALIZER,
  INSTALLATION_LABEL,
  POD,
  RUN_LABEL,
  RUN_UID_LABEL,
  type Resource,
} from "../../src/spec/kubernetes.js";
import { apply, byImage, deploymentOf, pipeline, remove, statesOf, workersOf } from "../pipeline/support.js";
import { refOf } from "../support/fake-cluster.js";
import { simulate, task, type World } from "../support/world.js";

const options = { decide: byImage };
const JOB = { apiVersion: "batch/v1", kind: "Job" };
const job = (name: string) =>
  task(name, { resource: { manifest: { ...JOB, spec: {} }, successWhen: "has(object.status)" } });

/** As it would be if it had been made for a run with that name and uid, by that installation. */
function relabelled<Some extends Resource>(resource: Some, name: string, installation?: string): Some {
  const { labels } = resource.metadata;
  const owner = { namespace: "default", name, uid: `uid-of-${name}` };
  const text = JSON.stringify(resource)
    .replaceAll(labels![RUN_UID_LABEL]!, owner.uid)
    .replaceAll(`"${RUN_LABEL}":"${labels![RUN_LABEL]}"`, `"${RUN_LABEL}":"${name}"`)
    .replaceAll(labels![INSTALLATION_LABEL]!, installation ?? "$&");
  const copy = JSON.parse(text);
  copy.metadata.name = nameFor(
    resource.kind === "Deployment" ? { ...owner, version: 1 } : { ...owner, path: "", attempt: 0 },
  );
  return copy;
}

async function liveWork(world: World) {
  await apply(world, pipeline("p"));
  await apply(world, task("t"));
  await apply(world, job("j"));
  await world.advance("1s");
  // The tests put it back, as a deposed leader's late create would.
  world.excuse(world.podsOf("t")[0]!.metadata.name!);
  return [deploymentOf(world, "p"), world.podsOf("t")[0]!, world.cluster.all(JOB)[0]!] as Resource[];
}

async function endWork(world: World) {
  for (const name of ["p", "t", "j"]) await remove(world, name);
}

const names = (world: World) =>
  [DEPLOYMENT, POD, JOB].flatMap((kind) => world.cluster.all(kind).map(({ metadata }) => metadata.name!));

simulate("a pipeline that is made during a sweep survives it", options, async (world) => {
  await apply(world, pipeline("old"));
  await world.reach("old", "Running");
  for (const [name, isListed] of [
    ["before", true],
    ["after", false],
  ] as const) {
    let goOn: (() => void) | undefined;
    world.intercept = async ({ method, args }, proceed) => {
      if (method !== "list" || args[0].kind !== "Deployment") return proceed();
      const page = isListed ? undefined : await proceed();
      await new Promise<void>((resolve) => (goOn = resolve));
      return page ?? proceed();
    };
    await world.until(() => goOn);
    await apply(world, pipeline(name));
    await world.reach(name, "Running");
    world.intercept = undefined;
    goOn!();
    await world.advance("5s");
    expect(statesOf(world, name)).toEqual(["Starting", "Running"]);
  }
  expect(world.cluster.calls).toMatchObject({ create: 3, delete: 0, replace: 0 });
  for (const name of ["old", "before", "after"]) await remove(world, name);
});

simulate("a sweep of many pipelines costs two lists and no write", options, async (world) => {
  const all = Array.from({ length: 100 }, (_, at) => `p${at}`);
  for (const name of all) world.submit(pipeline(name));
  await world.advance("30s");
  const [calls, commits] = [{ ...world.cluster.calls }, all.map((name) => world.records(name).length)];
  await world.advance("1m");
  expect({ ...world.cluster.calls, watch: 0 }).toEqual({ ...calls, watch: 0, list: calls.list + 2 });
  expect(all.map((name) => world.records(name).length)).toEqual(commits);
  for (const name of all) world.control(name, { type: "delete" });
});

simulate("what closed runs left goes, of kinds that only an earlier engine used too", options, async (world) => {
  const made = await liveWork(world);
  await endWork(world);
  world.crash();
  for (const resource of made) world.cluster.add(resource);
  world.start();
  await world.until(() => names(world).length === 0, "10s");

  world.restart();
  await world.advance("10s");
  world.restart();
  const listed = new Set<string>();
  world.cluster.intercept = ({ method, target }, proceed) => (method === "list" && listed.add(target.kind), proceed());
  await world.advance("2m");
  expect([...listed], "a kind with nothing left is forgotten").toEqual(["Pod"]);
});

simulate("one malformed object or failed call does not end a sweep", options, async (world) => {
  const made = await liveWork(world);
  await endWork(world);
  world.crash();
  const labels = made[1]!.metadata.labels!;
  const malformed = [
    { ...POD, metadata: { namespace: "default", name: "no-spec", labels }, spec: { containers: null } },
    {
      ...DEPLOYMENT,
      metadata: { namespace: "default", name: "bare", labels: { [INSTALLATION_LABEL]: labels[INSTALLATION_LABEL]! } },
    },
    {
      ...JOB,
      metadata: { ...made[2]!.metadata, name: "dotted", finalizers: [], labels: { ...labels, [RUN_LABEL]: "a..b" } },
    },
    { ...JOB, metadata: { namespace: "default", name: "nulls", labels, annotations: null } },
  ];
  world.cluster.decide = () => ({ type: "ignore" });
  for (const resource of [...malformed, ...made]) world.cluster.add(resource as Resource);
  world.cluster.failNext("delete");
  world.cluster.failNext("list");
  let failures = 1;
  world.intercept = ({ method }, proceed) =>
    method === "find" && failures-- > 0 ? Promise.reject(new Error("TIMEOUT")) : proceed();
  world.start();
  await world.until(() => names(world).length === malformed.length, "130s");
  expect(names(world).sort()).toEqual(["bare", "dotted", "no-spec", "nulls"]);
});

simulate(
  "neither the sweep nor a cleanup touches another installation, and only a cleanup what the log does not know",
  options,
  async (world) => {
    const made = await liveWork(world);
    const add = (name: string, installation?: string) =>
      made.map((each) => world.cluster.add(relabelled(each, `${name}-${each.kind.toLowerCase()}`, installation)));
    const [foreign, forgotten] = [add("foreign", "another"), add("forgotten")];
    const copy = world.cluster.add({ ...forgotten[1]!, metadata: { ...forgotten[1]!.metadata, name: "debug" } });
    await world.advance("3m");
    const before = names(world);
    const cleanup = (options: object) => world.queries.cleanup({ namespace: "_", ...options });

    const planned = await cleanup({ dryRun: true });
    expect(planned.resources.map(({ name, standing, action }) => `${action} ${standing} ${name}`).sort()).toEqual(
      [...forgotten.map(({ metadata }) => `delete unknown ${metadata.name}`), "release unknown debug"].sort(),
    );
    expect((await cleanup({ namespace: "elsewhere" })).resources).toEqual([]);
    expect(world.cluster.calls).toMatchObject({ delete: 0, release: 0, replace: 0 });

    world.cluster.failNext("delete");
    expect((await cleanup({})).resources.filter(({ error }) => error)).toHaveLength(1);
    await cleanup({});
    await world.advance("5s");
    expect(names(world)).toEqual(before.filter((name) => !name.startsWith("forgotten")));
    for (const resource of foreign)
      expect((await world.cluster.read(refOf(resource)))!.metadata.finalizers).toEqual(resource.metadata.finalizers);
    expect((await world.cluster.read(refOf(copy)))!.metadata.finalizers).toEqual([]);
    expect([world.stateOf("p"), world.stateOf("t"), workersOf(world, "p").length]).toEqual([
      "Running",
      "Started.Running",
      1,
    ]);
    await endWork(world);
  },
);

simulate("a cleanup waits where the API server asks it to", options, async (world) => {
  const [, pod] = await liveWork(world);
  world.cluster.add(relabelled(pod!, "forgotten"));
  for (const method of ["list", "delete", "release"] as const)
    world.cluster.failNext(method, new ClusterError(429, "storage is (re)initializing", 1000));
  const cleaning = world.queries.cleanup({ namespace: "_" });
  await world.advance("10s");
  expect((await cleaning).unlisted).toEqual([]);
  expect(names(world).filter((name) => name.startsWith("forgotten"))).toEqual([]);
  await endWork(world);
});

simulate(
  "before an uninstall, a cleanup releases every finalizer of ours and deletes nothing",
  options,
  async (world) => {
    const [, pod] = await liveWork(world);
    world.cluster.update(refOf(pod!), (each) => ({
      ...each,
      metadata: { ...each.metadata, finalizers: ["theirs", FINALIZER] },
    }));
    // Nothing but the kinds and namespaces that runs use may be listed.
    world.cluster.add({ apiVersion: "v1", kind: "Secret", metadata: { namespace: "default", name: "key" } });
    world.cluster.intercept = ({ method, target }, proceed) => {
      if (method === "list" && (!target.namespace || target.kind === "Secret"))
        throw new ClusterError(403, "forbidden");
      return proceed();
    };
    const { resources, unlisted } = await world.queries.cleanup({ namespace: "_", finalizers: true });
    world.cluster.intercept = undefined;
    expect([resources.map(({ kind, standing, action }) => `${action} ${standing} ${kind}`).sort(), unlisted]).toEqual([
      ["release live Job", "release live Pod"],
      [],
    ]);
    expect([world.podsOf("t")[0]!.metadata.finalizers, world.cluster.calls.delete]).toEqual([["theirs"], 0]);
    world.cluster.update(refOf(pod!), (each) => ({ ...each, metadata: { ...each.metadata, finalizers: [FINALIZER] } }));
    expect(world.witness.violations.splice(0)).toEqual(
      Array(2).fill(expect.stringContaining("got a release before its outcome")),
    );
    await endWork(world);
  },
);
