import { execFile } from "node:child_process";
import { mkdir, readdir, stat, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import type { Place } from "../../src/actors/ports/store.js";
import { openDataStore } from "../../src/adapters/store/index.js";
import type { Collected, StagePlan } from "../../src/spec/files.js";
import { readText, storeContract } from "../support/store-contract.js";
import { dataContract } from "./data-contract.js";
import { freshPlace, keyOf, planOf, podOf, scratchDirectory, unwatched } from "./support.js";

const root = join(scratchDirectory(), "a $(store) $$");

describe("on the local backend", async () => {
  const store = await openDataStore({ directory: { path: root } }, { backend: "local" });

  async function run(place: Place, plan: StagePlan, script: string) {
    const { spec } = await store.stage(podOf(), place, plan);
    const variables = spec.containers[0]!.env!.map(({ name, value }) => [name, value!.replaceAll("$$", "$")]);
    const env = { PATH: process.env.PATH, ...Object.fromEntries(variables) };
    return (await promisify(execFile)("sh", ["-c", script], { env, cwd: env.SORTIE_FILES })).stdout;
  }

  storeContract(() => store);
  dataContract(() => ({ store, run }));

  test("staging again keeps what the task wrote, before and after it is collected", async () => {
    const place = freshPlace();
    await store.write("default/seed", Buffer.from("seed\n"));
    const plan = planOf({ in: { f: "sortie://default/seed" }, out: { f: "f" } });
    await Promise.all([store.stage(podOf(), place, plan), store.stage(podOf(), place, plan)]);
    await run(place, plan, "echo grown >> f");
    for (const _ of ["before", "after"]) {
      await store.stage(podOf(), place, plan);
      const { references } = (await store.collect(place, { documents: [], out: plan.out }, unwatched)) as Collected;
      expect(await readText(store, keyOf(references.f))).toBe("seed\ngrown\n");
    }
    expect(await readdir(join(root, place.attempt))).toEqual(["kept"]);
  });

  test("keeps only the outputs of the files", async () => {
    const place = freshPlace();
    const plan = planOf({ out: { o: "a/o" } });
    await run(place, plan, "touch a/o a/scratch scratch");
    await store.collect(place, { documents: [], out: plan.out }, unwatched);
    expect(await readdir(join(root, place.attempt, "kept/files"), { recursive: true })).toEqual(["a", "a/o"]);
  });

  test("keeps no copy of a failed attempt's inputs", async () => {
    const place = freshPlace();
    await store.write("default/large", Buffer.from("x"));
    await run(place, planOf({ in: { f: "sortie://default/large" } }), "test -f f; touch scratch");
    for (const _ of ["once", "again"]) await store.discard!(place);
    expect(await readdir(join(root, place.attempt), { recursive: true })).toEqual(["@work"]);
    expect(await readText(store, "default/large")).toBe("x");
  });

  test("nor the outputs of one that fails once it is collected", async () => {
    const place = freshPlace();
    const plan = planOf({ out: { made: "made", missing: "missing" } });
    await run(place, plan, "touch made");
    await store.collect(place, { documents: [], out: plan.out }, unwatched);
    await store.discard!(place);
    expect(await readdir(join(root, place.attempt), { recursive: true })).toEqual(["kept"]);
  });

  test("neither reads nor hands on anything through a link in the store", async () => {
    await store.write("other/secret", Buffer.from("x"));
    await mkdir(join(root, "default/linking"), { recursive: true });
    await symlink(join(root, "other"), join(root, "default/linking/link"));
    expect(await store.read("default/linking/link/secret")).toBeUndefined();
    for (const key of ["linking/link/secret", "linking"]) {
      const staged = store.stage(podOf(), freshPlace(), planOf({ in: { f: `sortie://default/${key}` } }));
      await expect(staged).rejects.toMatchObject({ code: "InvalidReference" });
    }
    await expect(store.read("default/../other/secret")).rejects.toThrow("not a store key");
  });

  test("refuses an absolute path, naming the cure", async () => {
    const staged = store.stage(podOf(), freshPlace(), planOf({ out: { o: "/out/model" } }));
    await expect(staged).rejects.toThrow(/"\/out\/model" is absolute.*relative path/);
  });
});

describe("on Kubernetes", async () => {
  const volume = { persistentVolumeClaim: { claimName: "data" } };
  const store = await openDataStore({ directory: { path: root, volume } }, { backend: "kubernetes" });

  test("mounts only the attempt's own parts and its inputs, with no helper", async () => {
    const place = freshPlace();
    await store.write("default/in", Buffer.from("x"));
    const inputs = { a: "sortie://default/in", "/etc/b": "sortie://default/in" };
    const plan = planOf({ in: inputs, out: { x: "/out/x", y: "/out/sub/y" }, checkpoint: true });
    const { spec } = await store.stage(podOf(), place, plan);

    expect([spec.initContainers, spec.containers.length]).toEqual([undefined, 1]);
    expect(spec.volumes).toEqual([{ name: "sortie-data", ...volume }]);
    expect(spec.containers[0]!.volumeMounts!.map((each) => [each.mountPath, each.subPath, each.readOnly])).toEqual([
      ["/sortie", `${place.attempt}/@work`, undefined],
      ["/sortie/.mounted", `${place.attempt}/@work/.mounted`, true],
      ["/sortie/checkpoint", `${place.execution}/@checkpoint`, undefined],
      ["/out", `${place.attempt}/@work/root/out`, undefined],
      ["/sortie/files/a", "default/in", true],
      ["/etc/b", "default/in", true],
    ]);
    expect((await stat(join(root, place.attempt, "@work/root/out/sub"))).mode & 0o777).toBe(0o777);
  });

  test("hands on no copy of an input as the output of a pod that never had it", async () => {
    const place = freshPlace();
    await store.write("default/start", Buffer.from("x"));
    const plan = planOf({ in: { f: "sortie://default/start" }, out: { f: "f" } });
    await store.stage(podOf(), place, plan);
    for (const _ of ["once", "again"]) {
      const collected = store.collect(place, { documents: [], out: plan.out }, unwatched);
      await expect(collected).rejects.toMatchObject({ code: "StoreNotMounted" });
    }
  });

  test.for([
    ["/model.pt", "/cache", /directly under \/.*\/out\/model.pt/],
    ["/data/model.pt", "/data/", /volume "own" is mounted there/],
    ["/data/tree", "/data/tree/part", /volume "own" is mounted there/],
  ] as const)("refuses the output %s with a volume at %s", async ([path, mountPath, message]) => {
    const pod = podOf({ volumeMounts: [{ name: "own", mountPath }] });
    await expect(store.stage(pod, freshPlace(), planOf({ out: { path } }))).rejects.toThrow(message);
  });
});

test("a store that cannot work is refused at open, with the cure", async () => {
  await writeFile(join(root, "file"), "");
  const s3 = { bucket: "b", endpoint: "http://127.0.0.1:1" };
  const refusals = [
    [{ directory: { path: join(root, "file/store") } }, "local", /Cannot write.*store\.directory\.path/],
    [{ directory: { path: root } }, "kubernetes", /store\.directory\.volume/],
    [{ s3 }, "local", /local backend.*store\.directory/],
    [{ s3 }, "kubernetes", /helperImage/],
    [{ s3, directory: { path: root } }, "local", /exactly one/],
    [{}, "local", /exactly one/],
  ] as const;
  for (const [config, backend, message] of refusals) {
    await expect(openDataStore(config, { backend })).rejects.toThrow(message);
  }
});
