import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import type { DataStore, Place } from "../../src/actors/ports/store.js";
import { restore, Saver } from "../../src/adapters/store/helper/checkpoint.js";
import { openDataStore } from "../../src/adapters/store/index.js";
import { Bucket } from "../../src/adapters/store/s3/bucket.js";
import type { Collected, StagePlan } from "../../src/spec/files.js";
import type { Container, Pod } from "../../src/spec/kubernetes.js";
import { bundleHelper } from "../support/helper-image.js";
import { hasS3, startS3, type TestS3 } from "../support/s3.js";
import { storeContract } from "../support/store-contract.js";
import { dataContract } from "./data-contract.js";
import { freshPlace, planOf, podOf, scratchDirectory, unwatched } from "./support.js";

const scratch = scratchDirectory();

describe.runIf(await hasS3())("an S3 store", () => {
  const bundle = join(scratch, "helper.mjs");
  const open = (changes: object = {}) =>
    openDataStore(
      { s3: { ...s3.config, prefix: "/a/b", ...changes } },
      { backend: "kubernetes", helperImage: "helper" },
    );
  let s3: TestS3;
  let store: DataStore;
  let bucket: Bucket;

  beforeAll(async () => {
    [s3] = await Promise.all([startS3(), bundleHelper(bundle)]);
    for (const [name, value] of Object.entries(s3.env)) vi.stubEnv(name, value);
    store = await open();
    bucket = new Bucket({ ...s3.config, prefix: "a/b/" });
  });
  afterAll(() => s3.stop());

  /** A helper container as a process, with `volume` in place of its mount. */
  function startHelper({ args }: Container, volume: string) {
    const moved = args!.map((arg) => arg.replaceAll("$$", "$").replaceAll('"/sortie', `"${volume}`));
    const child = spawn(process.execPath, [bundle, ...moved], { env: s3.env, stdio: ["ignore", "ignore", "pipe"] });
    onTestFinished(() => void child.kill("SIGKILL"));
    const ended = Promise.all([once(child, "exit"), text(child.stderr)]).then(([[code], words]) => ({ code, words }));
    return { child, ended };
  }

  /** Does what a kubelet would. */
  async function run(place: Place, plan: StagePlan, script: string) {
    const { spec } = await store.stage(podOf(), place, plan);
    const volume = await mkdtemp(join(scratch, "pod-"));
    const [main, collector] = spec.containers;
    const [fetcher, saver] = spec.initContainers ?? [];
    if (fetcher) expect(await startHelper(fetcher, volume).ended).toEqual({ code: 0, words: "" });
    for (const { subPath = "" } of main!.volumeMounts!) await mkdir(join(volume, subPath), { recursive: true });
    if (collector) startHelper(collector, volume);
    const env = Object.fromEntries(main!.env!.map(({ name, value }) => [name, value!.replace("/sortie", volume)]));
    const options = { env: { ...env, PATH: process.env.PATH }, cwd: env.SORTIE_FILES };
    const { stdout } = await promisify(execFile)("sh", ["-c", script], options);
    if (saver)
      await new Saver(bucket, { ...JSON.parse(saver.args![1]!).checkpoint, directory: env.SORTIE_CHECKPOINT }).save();
    return stdout;
  }

  storeContract(() => store);
  dataContract(() => ({ store, run }));

  test("removal asks for unfinished uploads, and goes on where it may not", async () => {
    const refused: string[] = [];
    const server = createServer((request, response) => {
      const query = new URL(request.url!, "http://bucket").searchParams;
      if (query.has("uploads")) refused.push(query.get("prefix")!);
      response.writeHead(query.has("uploads") ? 403 : 200);
      response.end(query.has("uploads") ? "<Error><Code>AccessDenied</Code></Error>" : "<ListBucketResult/>");
    }).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    await (await open({ endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}` })).remove(["team/run"]);
    expect(refused).toEqual(["a/b/team/run/"]);
  });

  test("moves a file of several parts, and a directory of several pages", async () => {
    const place = freshPlace();
    const plan = planOf({ out: { all: "all" } });
    const check = "cksum < all/large && ls all | wc -l";
    const script = `mkdir all && head -c 20000000 /dev/urandom > all/large && (cd all && touch $(seq 1000)) && ${check}`;
    const before = await run(place, plan, script);
    const { references } = (await store.collect(place, { documents: [], out: plan.out }, unwatched)) as Collected;
    expect(await run(freshPlace(), planOf({ documents: {}, in: references }), check)).toBe(before);
    expect(before).toMatch(/ 20000000\n *1001\n/);
  });

  test.for([
    [{ documents: {} }, ["main"]],
    [{}, ["main", "sortie-collect"]],
    [{ documents: {}, out: { o: "a/o" } }, ["main", "sortie-collect"]],
    [{ documents: { I: { name: "i", content: "" } } }, ["sortie-fetch", "main"]],
    [{ documents: {}, checkpoint: true }, ["sortie-fetch", "sortie-checkpoint", "main"]],
  ] as const)("adds only the helpers that %j needs", async ([fields, names]) => {
    const { spec } = await store.stage(podOf(), freshPlace(), planOf(fields));
    expect([...(spec.initContainers ?? []), ...spec.containers].map(({ name }) => name)).toEqual(names);
  });

  test("only helpers get the namespace's secret, and nothing gets the engine's keys", async () => {
    const withSecret = await open({ podSecret: "s3", podEndpoint: "http://s3.local:9000" });
    const pod = await withSecret.stage(podOf(), freshPlace(), planOf({ checkpoint: true }));
    const holders = [...pod.spec.initContainers!, ...pod.spec.containers].filter(({ envFrom }) => envFrom);
    expect(holders.map(({ name }) => name)).toEqual(["sortie-fetch", "sortie-checkpoint", "sortie-collect"]);
    expect(JSON.stringify(pod)).toContain("http://s3.local:9000");
    expect(JSON.stringify(pod)).not.toMatch(new RegExp(`${s3.env.AWS_ACCESS_KEY_ID}|${s3.env.AWS_SECRET_ACCESS_KEY}`));
  });

  test("a fetch that cannot reach the store exits with the code that blames the system", async () => {
    const unreachable = await open({ podEndpoint: "http://127.0.0.1:1" });
    const { spec } = await unreachable.stage(podOf(), freshPlace(), planOf({ checkpoint: true }));
    const { ended } = startHelper(spec.initContainers![0]!, await mkdtemp(join(scratch, "pod-")));
    expect(await ended).toEqual({ code: 247, words: expect.stringContaining("ECONNREFUSED") });
  });

  test("says why a pod will never hand over, and stops waiting when told to", async () => {
    const collector = (state: object) => ({
      ...podOf(),
      status: { containerStatuses: [{ name: "sortie-collect", state }] },
    });
    const plan = { documents: ["output.json"], out: {} };
    const pods = [
      undefined,
      collector({ terminated: { exitCode: 247, message: "Access Denied" } }),
      collector({ waiting: { reason: "ImagePullBackOff", message: "no such image" } }),
      { ...podOf(), metadata: { deletionTimestamp: "2027-01-01T00:00:00Z" } },
    ];
    const collecting = pods.map((pod) =>
      store.collect(freshPlace(), plan, { ...unwatched, readPod: async () => pod as Pod }),
    );
    expect(await Promise.all(collecting)).toEqual(
      ["went", "Access Denied", "no such image", "stopped"].map((words) => ({ lost: expect.stringContaining(words) })),
    );
    await expect(store.collect(freshPlace(), plan, { ...unwatched, signal: AbortSignal.abort() })).rejects.toThrow(
      "abort",
    );
  });

  test("a manifest that lands as the pod goes is not lost", async () => {
    const place = freshPlace();
    const readPod = async () => {
      await bucket.put(`${place.attempt}/handover/manifest.json`, '{"documents":[],"outputs":["o","x"]}');
      return undefined;
    };
    expect(await store.collect(place, { documents: [], out: { o: "o" } }, { ...unwatched, readPod })).toEqual({
      documents: {},
      references: { o: `sortie://${place.attempt}/kept/files/o` },
    });
  });

  test("a checkpoint sends only what changed, drops what went, and survives a save that is cut short", async () => {
    const location = { key: freshPlace().execution, directory: await mkdtemp(join(scratch, "checkpoint-")) };
    const write = (name: string, content: string) => writeFile(join(location.directory, name), content);
    async function restored() {
      const directory = await mkdtemp(join(scratch, "restored-"));
      await restore(bucket, { ...location, directory });
      return Promise.all((await readdir(directory)).map((name) => readFile(join(directory, name), "utf8")));
    }
    const saver = new Saver(bucket, location);
    await Promise.all([write("a", "same"), write("b", "one"), write("c", "gone")]);
    await saver.save();

    await Promise.all([write("b", "second"), rm(join(location.directory, "c"))]);
    const realPut = bucket.put.bind(bucket);
    const put = vi.spyOn(bucket, "put").mockImplementationOnce(realPut).mockRejectedValueOnce(new Error("cut"));
    onTestFinished(() => put.mockRestore());
    await expect(saver.save()).rejects.toThrow("cut");
    expect(await restored()).toEqual(["same", "one", "gone"]);

    await saver.save();
    await saver.save();
    expect(await restored()).toEqual(["same", "second"]);
    expect(put).toHaveBeenCalledTimes(3);
    const stored = [];
    for await (const key of bucket.list(`${location.key}/`)) stored.push(key);
    expect(stored).toHaveLength(3);

    await write("b", "torn");
    put.mockImplementationOnce(async (...args) => {
      await write("b", "torn, then whole");
      await realPut(...args);
    });
    await saver.save();
    expect(await restored()).toEqual(["same", "torn, then whole"]);
  });

  test("a bucket that is absent or out of reach is refused at open, in one line", async () => {
    await expect(open({ bucket: "absent" })).rejects.toThrow(/^Cannot reach the bucket "absent" .*does not exist.*$/);
    await expect(open({ endpoint: "http://127.0.0.1:1" })).rejects.toThrow(/^Cannot reach .*ECONNREFUSED.*$/);
  });
});
