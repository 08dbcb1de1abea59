import { describe, expect } from "vitest";
import { idOf, simulate, task, type World } from "../support/world.js";
import { definition, job, obey, recover, workflow } from "../workflow/support.js";

const rejection = async (world: World, document: object, namespace?: string) =>
  (await world.answerTo(world.submit(document, namespace))).data.error?.code;

describe("a namespace cannot reach another's", () => {
  simulate("runs", async (world) => {
    obey(world);
    await world.run(task("failed", job({ FAIL: "true" })));
    await expect(world.get("other/failed")).rejects.toThrow("there is no run");
    await expect(world.queries.remove({ ...(await world.get("failed")), namespace: "other" })).rejects.toThrow(
      "no run",
    );
    expect((await world.queries.list({ namespace: "other" })).runs).toEqual([]);
    expect(await rejection(world, await recover(world, "failed", "again"), "other")).toBe("NotFound");
    expect(await rejection(world, task("default/planted"), "other")).toBe("Forbidden");
  });

  simulate("definitions or cache", async (world) => {
    world.submit(definition("private", { task: job() }));
    await world.run(task("first", { cache: { version: "1" } }));
    expect(await rejection(world, workflow("other/w", { nodes: { a: { ref: "private" } } }))).toBe("NotFound");
    expect(await world.queries.definitions({ namespace: "other" })).toEqual([]);
    expect(await world.queries.evict({ namespace: "other" })).toEqual({ evicted: 0 });
    expect((await world.run(task("other/second", { cache: { version: "1" } }))).cache!.status).toBe("miss");
  });

  simulate("files or items", { dataStore: true }, async (world) => {
    const reference = (await world.run(task("maker", { files: { out: { model: "model" } } }))).outputs.model as string;
    for (const each of [reference, reference.replace("//", "//other/../")])
      await expect(world.download("file", { namespace: "other", reference: each })).rejects.toThrow(
        "in this namespace",
      );
    const { part } = await world.queries.storeItems({ namespace: "default", items: [1] });
    const { failure } = await world.run(task("other/array", { array: { storedItems: [part] } }));
    expect(failure!.code).toBe("InputMissing");
  });

  simulate("service accounts", { config: { serviceAccounts: ["default/trainer"] } }, async (world) => {
    const pod = { serviceAccountName: "trainer", containers: [{ name: "main", image: "local/busybox:1" }] };
    expect((await world.run(task("own", { pod }))).phase).toBe("Succeeded");
    expect((await world.run(task("other/borrowed", { pod }))).failure!.code).toBe("NotAllowed");
  });

  simulate("names, through a pool that they share", { config: { pools: { gpus: { size: 2 } } } }, async (world) => {
    world.cluster.decide = () => ({ type: "run" });
    for (const run of ["confidential", "other/own", "other/waiting"]) {
      world.submit(task(run, { pool: "gpus" }));
      await world.advance("1s");
    }
    const told = [await world.get("other/waiting"), await world.queries.execution(idOf("other/waiting"))];
    expect(told[0]!.waiting!.pool!.holders.map(({ run }) => run).sort()).toEqual(["_", "own"]);
    expect(JSON.stringify(told)).not.toMatch(/confidential|default/);
    world.finishPods();
  });
});

describe("a pod is not lent the whole store", () => {
  const directory = (volume: object) => ({ directory: { path: "/data", volume: volume as never } });
  const claim = { persistentVolumeClaim: { claimName: "data" } };
  const host = directory({ hostPath: { path: "/var/sortie" } });
  const s3 = { s3: { bucket: "b", podSecret: "keys" } };
  const withVolume = (source: object) => ({ volumes: [{ name: "v", ...source }] });
  const sidecar = (fields: object) => ({ initContainers: [{ name: "side", image: "local/busybox:1", ...fields }] });
  const CASES: [string, object, object, string | undefined][] = [
    [
      "its claim",
      directory(claim),
      withVolume({ persistentVolumeClaim: { claimName: "data", readOnly: true } }),
      "NotAllowed",
    ],
    ["another claim", directory(claim), withVolume({ persistentVolumeClaim: { claimName: "mine" } }), undefined],
    [
      "the volume that the engine adds",
      directory(claim),
      sidecar({ volumeMounts: [{ name: "sortie-data", mountPath: "/all" }] }),
      "NotAllowed",
    ],
    ["a path above it", host, withVolume({ hostPath: { path: "/var//" } }), "NotAllowed"],
    ["a path below it", host, withVolume({ hostPath: { path: "/var/./sortie/other" } }), "NotAllowed"],
    ["a path beside it", host, withVolume({ hostPath: { path: "/var/sortie2" } }), undefined],
    ["its Secret as a volume", s3, withVolume({ secret: { secretName: "keys" } }), "NotAllowed"],
    ["its Secret projected", s3, withVolume({ projected: { sources: [{ secret: { name: "keys" } }] } }), "NotAllowed"],
    ["its Secret as variables", s3, sidecar({ envFrom: [{ secretRef: { name: "keys" } }] }), "NotAllowed"],
    [
      "a key of its Secret",
      s3,
      sidecar({ env: [{ name: "K", valueFrom: { secretKeyRef: { name: "keys", key: "k" } } }] }),
      "NotAllowed",
    ],
    ["the helpers' processes", s3, { shareProcessNamespace: true }, "NotAllowed"],
    ["another Secret", s3, withVolume({ secret: { secretName: "mine" } }), undefined],
  ];
  const podWith = (fields: object) => ({ containers: [{ name: "main", image: "local/busybox:1" }], ...fields });

  for (const [what, store, fields, code] of CASES) {
    simulate(`${what}: ${code ?? "allowed"}`, { config: { store } }, async (world) => {
      expect((await world.run(task("t", { pod: podWith(fields) }))).failure?.code).toBe(code);
    });
  }

  simulate("nor is a Job's, unless the operator allows it", { config: { store: directory(claim) } }, async (world) => {
    const pod = podWith(withVolume(claim));
    const manifest = { apiVersion: "batch/v1", kind: "Job", spec: { template: { spec: pod } } };
    expect(
      (await world.run(task("job", { resource: { manifest, successWhen: "${{ true }}" } }))).failure!.message,
    ).toContain("allowStoreAccess");
    world.restart({ config: { store: directory(claim), allowStoreAccess: true } });
    expect((await world.run(task("allowed", { pod }))).phase).toBe("Succeeded");
  });
});
