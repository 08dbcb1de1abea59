import { CHART, kubectl } from "../../test/support/chart.js";
import type { Bench } from "../rig/bench.js";
import { kubectlDoor } from "../rig/doors.js";
import { CONFIG, goWide } from "../rig/features.js";
import { startKubernetes } from "../rig/kubernetes.js";
import type { Figure } from "../rig/report.js";

export default async function (bench: Bench): Promise<Figure[]> {
  const kubernetes = await startKubernetes(bench);
  const { cluster, namespace } = kubernetes;
  const call = (...args: string[]) => kubectl(cluster, ["-n", namespace, ...args]);
  await call("create", "-f", `${CHART}/crds`);
  await call("wait", "crd", "--all", "--for=condition=Established");
  const conditions = new Map<string, { type: string; status: string; reason: string }[] | undefined>();
  for (const plural of ["tasks", "workflows", "pipelines"]) {
    const path = `/apis/sortie.dev/v1/namespaces/${namespace}/${plural}`;
    await kubernetes.watch(path, ({ metadata, status }) => conditions.set(metadata.name, status?.conditions));
  }
  const holds = (name: string, wanted: string) =>
    (conditions.get(name) ?? []).some((condition) => {
      const { type, status, reason } = condition;
      if (type === "Accepted" && status !== "True" && reason !== "Submitting")
        throw new Error(JSON.stringify(condition));
      return type === wanted && status === "True";
    });
  return goWide(bench, await kubernetes.startSortie(CONFIG), "kubectl", kubectlDoor(bench, call, holds));
}
