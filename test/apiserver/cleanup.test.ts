import { afterAll, expect, test } from "vitest";
import { FINALIZER, INSTALLATION_LABEL } from "../../src/spec/kubernetes.js";
import { Sandbox } from "../support/cli.js";
import { BUSYBOX, sharedCluster } from "../support/cluster.js";
import { eventually, shell, startTestEngine, Workspace } from "../support/engine.js";

const box = new Sandbox();
afterAll(() => box.remove());

const { kubeconfig, api } = sharedCluster();

/** Leaves a pod, a Job and a Deployment behind, with no engine and no NATS. */
async function abandon(namespace: string) {
  const engine = await startTestEngine({ kubeconfig });
  try {
    const space = new Workspace(engine.client, namespace);
    const template = { spec: { restartPolicy: "Never", containers: [{ name: "main", image: BUSYBOX }] } };
    const manifest = { apiVersion: "batch/v1", kind: "Job", spec: { suspend: true, template } };
    const task = await space.reaches(await space.submit(shell("true")), "Started");
    await space.reaches(await space.submit({ resource: { manifest, successWhen: "false" } }), "Started");
    const metadata = { generateName: "idle-", namespace };
    await engine.client.run({
      apiVersion: "sortie.dev/v1",
      kind: "Pipeline",
      metadata,
      spec: { image: BUSYBOX, replicas: 0 },
    });
    expect(await engine.client.cleanup()).toEqual({ resources: [], unlisted: [] });
    return (await api.get(`${space.path}/pods/${task.attempts![0]!.pod}`)).metadata.labels[
      INSTALLATION_LABEL
    ] as string;
  } finally {
    await engine.stop();
  }
}

test("with no engine left, cleanup releases and removes what one installation made, and nothing else", async () => {
  const namespace = await sharedCluster().namespace();
  const [gone, other] = await Promise.all([abandon(namespace), abandon(namespace)]);
  const left = async (installation: string) => {
    const paths = ["/api/v1/NS/pods", "/apis/batch/v1/NS/jobs", "/apis/apps/v1/NS/deployments"];
    const selector = `?labelSelector=${INSTALLATION_LABEL}=${installation}`;
    const lists = await Promise.all(
      paths.map((path) => api.get(path.replace("NS", `namespaces/${namespace}`) + selector)),
    );
    return lists.flatMap(({ items }) =>
      items.map(({ metadata }: any) => metadata.finalizers?.includes(FINALIZER) ?? false),
    );
  };
  const cleanup = ["cleanup", "--kubeconfig", kubeconfig, "-n", namespace];

  expect(await box.sortie(cleanup)).toMatchObject({ code: 2, stderr: expect.stringContaining("--installation") });
  const { stdout } = await box.sortie([...cleanup, "--dry-run"]);
  expect(stdout).toMatch(new RegExp(`Job +task-\\S+ +${gone} +unknown +would delete[^]*6 resources to clean up`));
  expect(await left(gone)).toEqual([true, true, false]);

  expect((await box.sortie([...cleanup, "--installation", gone, "--finalizers"])).code).toBe(0);
  expect(await left(gone)).toEqual([false, false, false]);
  expect((await box.json([...cleanup, "--installation", gone])).resources).toHaveLength(3);
  await eventually(async () => expect(await left(gone)).toEqual([]));
  expect(await left(other)).toEqual([true, true, false]);
});
