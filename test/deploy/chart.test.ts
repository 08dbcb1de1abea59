import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { CreateMultipartUploadCommand, ListMultipartUploadsCommand, S3Client } from "@aws-sdk/client-s3";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { parse } from "yaml";
import { openNats } from "../../src/adapters/nats/index.js";
import { connectRemote } from "../../src/adapters/nats/remote.js";
import { Bucket } from "../../src/adapters/store/s3/bucket.js";
import { connect } from "../../src/index.js";
import type { Config } from "../../src/spec/config.js";
import { permissionsFor } from "../../src/spec/permissions.js";
import { readConfig } from "../../src/spec/read.js";
import { recordingLogger } from "../operations/servers.js";
import { CHART, hasHelm, render } from "../support/chart.js";
import { startBundledNats, startBundledStore } from "./servers.js";
import { eventually } from "../support/cli.js";

const configOf = ({ find }: Awaited<ReturnType<typeof render>>) =>
  readConfig(find("ConfigMap", "sortie").data["config.json"]);

describe.runIf(await hasHelm())("the chart", () => {
  test("has the package's version", () => {
    const { version } = JSON.parse(readFileSync(`${CHART}/../../package.json`, "utf8"));
    expect(parse(readFileSync(`${CHART}/Chart.yaml`, "utf8"))).toMatchObject({ version, appVersion: version });
  });

  test.each<Config>([
    {},
    { resourceKinds: [], kubectl: { enabled: false, events: true } },
    {
      resourceKinds: [{ kind: "Service" }, { group: "a.io", kind: "Mouse", plural: "mice" }],
      kubectl: { events: true },
    },
  ])("grants what the engine needs and no more, with %j", async (config) => {
    const rendered = await render({ config, namespaces: ["a", "123"], store: { shared: true } });
    const needed = permissionsFor(configOf(rendered)).flatMap(({ group, resource, verbs }) =>
      verbs.map((verb) => `${verb} ${group}/${resource}`),
    );
    for (const namespace of ["a", "123"]) {
      const granted = rendered
        .find("Role", "sortie.sortie", namespace)
        .rules.flatMap(({ apiGroups: [group], resources, verbs }: any) =>
          resources.flatMap((resource: string) => verbs.map((verb: string) => `${verb} ${group}/${resource}`)),
        );
      expect(granted.toSorted()).toEqual(needed.toSorted());
    }
    expect(rendered.all.filter(({ kind }) => kind.endsWith("Binding"))).toHaveLength(2);
  });

  test("gives the engine a configuration that it reads, with the operator's own settings as they are", async () => {
    const config = { pools: { big: { size: 10_000_000 } }, logLinks: [{ name: "a&b", url: "https://l/${{ pod }}" }] };
    expect(configOf(await render({ config }))).toEqual({
      ...config,
      namespaces: ["default"],
      helperImage: "local/sortie:1",
      store: {
        s3: {
          bucket: "sortie",
          region: "us-east-1",
          endpoint: "http://sortie-store.sortie.svc:8333",
          podSecret: "sortie.sortie.store",
        },
      },
    });
  });

  test("with an external NATS and store, installs only the engine, and gives it their files", async () => {
    const external = { url: "tls://nats.example.com:4222", secret: "mine", credsKey: "user.creds", caKey: "ca.crt" };
    const store = { s3: { bucket: "mine" } };
    const rendered = await render({ nats: { external }, config: { store } });
    expect(rendered.all.filter(({ kind }) => kind === "StatefulSet")).toEqual([]);
    expect([configOf(rendered).store, rendered.secret("sortie").natsUrl]).toEqual([store, external.url]);
    const { containers, volumes } = rendered.find("Deployment", "sortie").spec.template.spec;
    expect(containers[0].env.filter(({ value }: any) => value)).toEqual([
      { name: "SORTIE_HTTP_HOSTS", value: "sortie,sortie.sortie,sortie.sortie.svc,sortie.sortie.svc.cluster.local" },
      { name: "SORTIE_NATS_CA", value: "/etc/nats/ca.crt" },
      { name: "SORTIE_NATS_CREDS", value: "/etc/nats/user.creds" },
    ]);
    expect(volumes).toContainEqual({ name: "nats", secret: { secretName: "mine" } });
  });

  test("renders the same twice from a given seed", async () => {
    const values = { secretSeed: "x".repeat(32) };
    expect((await render(values)).all).toEqual((await render(values)).all);
  });

  test.each([
    [{ image: {} }, "set image.repository"],
    [{ namespaces: ["sortie"] }, "a task could take the engine's secrets"],
    [{ namespaces: ["a", "b"] }, "set store.shared=true if they trust each other"],
    [{ namespaces: [] }, "namespaces"],
    [{ config: { namespaces: ["a"] } }, "set namespaces, not config.namespaces"],
    [{ nats: { external: { urlKey: "url" } } }, "set nats.external.secret"],
    [{ nats: { replcas: 3 } }, "replcas"],
    [{ secretSeed: "short" }, "secretSeed"],
  ])("refuses %j", (values, message) => expect(render(values)).rejects.toThrow(message));

  test("has a NATS that forms a cluster, syncs, asks for a password and survives a server", async () => {
    const users = [{ user: "team", password: "$ecret", permissions: { publish: ["sortie.submit.team"] } }];
    const teams = { default: [{ user: "member", password: "secret" }] };
    const { url, servers } = await startBundledNats(await render({ nats: { users, teams, storageGi: 2 } }));
    const nats = await openNats(url, recordingLogger());
    onTestFinished(() => nats.close());
    const state: any = await (await fetch(`http://127.0.0.1:${servers[0]!.monitor}/jsz?streams=1&config=1`)).json();
    expect(state.config.sync_always).toBe(true);
    const replicas = state.account_details
      .find(({ name }: any) => name === "SORTIE")
      .stream_detail.map(({ config }: any) => config.num_replicas);
    expect(new Set(replicas)).toEqual(new Set([3]));

    await expect(connect({ natsUrl: url.replace(/\/\/.*@/, "//") })).rejects.toThrow("credentials");
    await (await connect({ natsUrl: url.replace(/\/\/.*@/, "//team:%24ecret@") })).close();
    const member = await connectRemote(url.replace(/\/\/.*@/, "//member:secret@"));
    onTestFinished(() => member.close());
    await eventually(() => member.control("default", "run", { type: "abort" }));
    await expect(member.control("other", "run", { type: "abort" })).rejects.toThrow("no inbox");
    await servers[0]!.kill();
    expect((await nats.journal.append("a", "b", 0, AbortSignal.timeout(100_000))).kind).toBe("appended");
  }, 240_000);

  test("has a store that serves the engine and the helpers, and nobody without a key", async () => {
    const rendered = await render({ namespaces: ["a"] });
    const endpoint = await startBundledStore(rendered);
    onTestFinished(() => void vi.unstubAllEnvs());
    /** A client takes its credentials at its first call. */
    const bucketWith = async (env: Record<string, string>, own: string) => {
      for (const [name, value] of Object.entries({ ...env, AWS_SESSION_TOKEN: "", AWS_PROFILE: "" }))
        vi.stubEnv(name, value);
      const bucket = new Bucket({ bucket: "sortie", prefix: "", region: "us-east-1", endpoint });
      await bucket.put(own, own);
      return bucket;
    };
    const key = { AWS_ACCESS_KEY_ID: "engine", AWS_SECRET_ACCESS_KEY: rendered.secret("sortie").storeKey! };
    const engine = await bucketWith(key, "ab/run/file");
    const team = await bucketWith(rendered.secret("sortie.sortie.store", "a"), "a/run/file");
    const keys = async (bucket: Bucket, prefix: string) => {
      const found = [];
      for await (const each of bucket.list(prefix)) found.push(each);
      return found.toSorted();
    };

    const large = async function* () {
      for (let part = 0; part < 3; part++) yield Buffer.alloc(6 * 2 ** 20, "x");
    };
    await team.put("a/run/large + ñ", large(), { executable: true });
    expect(await keys(team, "a/run/")).toEqual(["file", "large + ñ"]);
    const { body, ...stored } = (await team.get("a/run/large + ñ"))!;
    expect([stored, (await text(body)).length]).toEqual([{ size: 18 * 2 ** 20, executable: true }, 18 * 2 ** 20]);
    expect([await team.has("a/absent"), await team.get("a/absent")]).toEqual([false, undefined]);
    await team.put("a/run/", "");
    await team.put("a/empty", "");
    expect(await text((await team.get("a/empty"))!.body)).toBe("");
    await team.delete("a/empty");
    expect([await engine.has("a/run"), await engine.get("a/run")]).toEqual([false, undefined]);
    await team.delete("a/run/large + ñ");

    const writer = new S3Client({ region: "us-east-1", endpoint, forcePathStyle: true });
    for (const Key of ["a/run/0/a b%", "a/run/1/model", "a/runner/0/model"])
      await writer.send(new CreateMultipartUploadCommand({ Bucket: "sortie", Key }));
    await engine.abortUploadsUnder("a/run/");
    const { Uploads } = await writer.send(new ListMultipartUploadsCommand({ Bucket: "sortie" }));
    expect(Uploads!.map(({ Key }) => Key)).toEqual(["a/runner/0/model"]);

    expect(await keys(engine, "")).toEqual(["a/run/", "a/run/file", "ab/run/file"]);

    const names = ["a%255Cb", "a%5Cb", "a%\\b", "a\\b"];
    for (const name of names) await team.put(`a/odd/${name}`, name);
    expect(await keys(team, "a/odd/")).toEqual(names);

    expect((await fetch(`${endpoint}/sortie/a/run/file`)).status).toBe(403);
  }, 240_000);
});
