import { expect, test } from "vitest";
import { decoded, helm, isAllowed } from "../support/chart.js";
import { sharedCluster } from "../support/cluster.js";
import { eventually } from "../support/engine.js";

test("the chart installs at the restricted level, with rights in its namespaces alone, and keeps its secrets", async () => {
  const cluster = sharedCluster();
  const { api } = cluster;
  const [namespace, team, later] = [await cluster.namespace(), await cluster.namespace(), await cluster.namespace()];
  const path = `/api/v1/namespaces/${namespace}`;
  await api.patch(path, { metadata: { labels: { "pod-security.kubernetes.io/enforce": "restricted" } } });
  const options = { cluster, namespace, flags: ["--skip-crds"] };
  await helm("install", { namespaces: [team] }, options);

  await eventually(async () => expect((await api.get(`${path}/pods`)).items).toHaveLength(2));
  // This cluster has no controller for them.
  const { items: sets } = await api.get(`/apis/apps/v1/namespaces/${namespace}/statefulsets`);
  expect(sets.map(({ spec }: any) => spec.replicas)).toEqual([3, 1]);
  for (const { metadata, spec } of sets) {
    const volumes = [...spec.template.spec.volumes, { name: "data", persistentVolumeClaim: { claimName: "data" } }];
    const pod = { metadata: { name: metadata.name }, spec: { ...spec.template.spec, volumes } };
    await api.post(`${path}/pods?dryRun=All&fieldValidation=Strict`, pod);
  }

  const may = (verb: string, resource: string, where?: string) =>
    isAllowed(cluster, `${namespace}:sortie`, { verb, resource, namespace: where });
  await eventually(async () => expect(await may("create", "pods", team)).toBe(true));
  for (const where of [later, namespace, undefined]) expect(await may("create", "pods", where)).toBe(false);
  expect(await may("get", "secrets", team)).toBe(false);

  const secrets = () =>
    Promise.all(
      [
        `${path}/secrets/sortie`,
        `${path}/secrets/sortie-nats`,
        `/api/v1/namespaces/${team}/secrets/sortie.${namespace}.store`,
      ].map(async (each) => decoded(await api.get(each))),
    );
  const before = await secrets();
  expect(before[1]!["nats.conf"]).toContain(before[0]!.natsPassword);
  await helm("upgrade", { namespaces: [team, later], store: { shared: true } }, options);
  expect(await secrets()).toEqual(before);
  await eventually(async () => expect(await may("create", "pods", later)).toBe(true));
});
