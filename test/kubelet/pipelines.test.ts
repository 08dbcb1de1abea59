import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import type { Document } from "../../src/index.js";
import { readDocuments } from "../../src/spec/read.js";
import { BUSYBOX, sharedCluster } from "../support/cluster.js";
import { eventually, shell, startTestEngine, Workspace, type TestEngine } from "../support/engine.js";
import { exampleText } from "../support/examples.js";

vi.setConfig({ testTimeout: 240_000 });

const FILL = fileURLToPath(new URL("../../examples/pipeline/fill.mjs", import.meta.url));
const WORKER = shell("trap 'exit 0' TERM; echo working; sleep 600 & wait");

let engine: TestEngine;
let allowed: string;
beforeAll(async () => {
  allowed = await sharedCluster().namespace();
  engine = await startTestEngine({
    kubeconfig: sharedCluster().kubeconfig,
    config: { streams: { [allowed]: ["JOBS"] } },
  });
});
afterAll(() => engine?.stop());

function apply({ client, namespace }: Workspace, spec: object) {
  return client.run({ apiVersion: "sortie.dev/v1", kind: "Pipeline", metadata: { name: "p" }, spec } as Document, {
    namespace,
  });
}

test.concurrent("a bad image is a crash, a corrected one runs, and its Deployment is put back", async () => {
  const space = await Workspace.on(engine);
  const { api, client } = space;
  const crashed = await apply(space, { ...WORKER, image: "NotAnImage!" });
  expect(crashed).toMatchObject({ state: "Crashing", waiting: { reason: "InvalidImageName" } });
  const run = await apply(space, WORKER);
  expect(run).toMatchObject({ state: "Running", pipeline: { version: 2, ready: 1 } });
  await eventually(async () => expect(await space.logs(run)).toBe("working\n"));

  const path = `/apis/apps/v1/namespaces/${space.namespace}/deployments/${run.pipeline!.deployment}`;
  await api.patch(path, { spec: { replicas: 0 } });
  await eventually(async () => expect((await api.get(path)).spec.replicas).toBe(1));
  const { uid } = (await api.get(path)).metadata;
  await api.delete(path);
  await eventually(async () => expect((await api.get(path)).metadata.uid).not.toBe(uid));
  await space.reaches(run, "Running");

  const refused = await apply(space, { pod: { containers: [{ name: "main", ...WORKER }], activeDeadlineSeconds: 5 } });
  expect(refused).toMatchObject({
    state: "Failed",
    failure: { message: expect.stringContaining("activeDeadlineSeconds") },
  });
  await client.wait(await client.delete(run));
  await expect(api.get(path)).rejects.toThrow("404");
  await space.untilNoPods();
});

test.concurrent("a worker that keeps ending is a crash, with its last words", async () => {
  const space = await Workspace.on(engine);
  const run = await apply(space, shell("echo out of cheese; exit 3"));
  const { waiting } = await space.reaches(run, "Crashing");
  expect(waiting).toMatchObject({
    reason: "CrashLoopBackOff",
    message: expect.stringMatching(/code 3: [^]*out of cheese/),
  });
  await space.client.wait(await space.client.delete(run));
});

test.concurrent(
  "the example wakes from zero, drains its backlog with no message lost, and returns to zero",
  async () => {
    const space = new Workspace(engine.client, allowed);
    const { url } = engine.nats;
    const fill = (count: number) => promisify(execFile)(process.execPath, [FILL, url, String(count)]);
    await fill(0);
    await space.api.post(`${space.path}/secrets`, { metadata: { name: "queue" }, stringData: { url } });
    const { autoscale, command } = readDocuments(exampleText("pipeline/workers.yaml"))[0]!.spec as any;
    const env = [{ name: "QUEUE_URL", valueFrom: { secretKeyRef: { name: "queue", key: "url" } } }];
    const pod = { hostNetwork: true, containers: [{ name: "main", image: BUSYBOX, command, env }] };
    const run = await apply(space, { autoscale, pod });
    expect(run).toMatchObject({ state: "Standby", pipeline: { replicas: 0 } });

    await fill(25);
    const { host, username } = new URL(url);
    const nats = await connect({ servers: host, token: username });
    const { consumers } = await jetstreamManager(nats);
    // Not the state Running: the workers may be done before the kubelet calls them ready.
    const drained = { num_pending: 0, num_ack_pending: 0, ack_floor: { stream_seq: 25 } };
    await eventually(async () => expect(await consumers.info("JOBS", "workers")).toMatchObject(drained));
    await nats.close();
    await space.reaches(run, "Standby");
    await space.untilNoPods();
    await space.client.wait(await space.client.delete(run));
  },
);
