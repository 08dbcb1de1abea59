import { expect, test } from "vitest";
import { checkKubernetes } from "../../src/adapters/kubernetes/doctor.js";
import { sharedCluster } from "../support/cluster.js";
import { kubeconfigOf, podAdminToken, scratchFiles } from "../support/kubeconfig.js";

const shared = sharedCluster();

test("the doctor names the rights that the engine lacks, in each namespace", async () => {
  const [granted, other] = [await shared.namespace(), await shared.namespace()];
  const cluster = { server: shared.api.server, "certificate-authority": shared.caFile };
  const kubeconfig = scratchFiles()("config", kubeconfigOf(cluster, { token: await podAdminToken(shared, granted) }));

  const [, inGranted, inOther, crds] = await checkKubernetes(kubeconfig, { namespaces: [granted, other] });
  expect(inGranted).toMatchObject({ status: "problem", detail: expect.stringContaining("jobs.batch") });
  expect([inGranted!.detail.includes("(for tasks)"), inOther!.detail.includes("(for tasks)")]).toEqual([false, true]);
  expect(crds!.check).toBe("CRDs");

  const asAdmin = await checkKubernetes(shared.kubeconfig, { kubectl: { enabled: false } });
  expect(asAdmin.map(({ status }) => status)).toEqual(["ok", "ok"]);
});
