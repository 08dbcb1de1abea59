import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import type { TestCluster } from "./cluster.js";
import { startFaultProxy } from "./fault-proxy.js";

/** Writes files into a directory that goes with the test, and gives their paths. */
export function scratchFiles() {
  const directory = mkdtempSync(join(tmpdir(), "sortie-kubeconfig-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  return (name: string, content: string | Buffer | object) => {
    const data = typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content);
    writeFileSync(join(directory, name), data, { mode: 0o700 });
    return join(directory, name);
  };
}

export function kubeconfigOf(cluster: object, user?: object) {
  return {
    "current-context": "test",
    contexts: [{ name: "test", context: { cluster: "test", user: user && "test" } }],
    clusters: [{ name: "test", cluster }],
    users: [{ name: "test", user }],
  };
}

/** A fault proxy before the API server, and a kubeconfig that goes through it. Both go with the test. */
export async function behindProxy({ api, caFile }: TestCluster, user: object = { token: api.token }) {
  const proxy = await startFaultProxy(Number(new URL(api.server).port));
  onTestFinished(() => proxy.close());
  const cluster = { server: `https://127.0.0.1:${proxy.port}`, "certificate-authority": caFile };
  return { proxy, kubeconfig: scratchFiles()("config", kubeconfigOf(cluster, user)) };
}

/** The token of a new service account that may do anything to pods, in that namespace alone. */
export async function podAdminToken({ api }: TestCluster, namespace: string, name = "pod-admin"): Promise<string> {
  const metadata = { name };
  const accounts = `/api/v1/namespaces/${namespace}/serviceaccounts`;
  await api.post(accounts, { metadata });
  await allowPods({ api }, namespace, { kind: "ServiceAccount", name, namespace });
  return (await api.post(`${accounts}/${name}/token`, { spec: {} })).status.token;
}

/** Resolves once the API server acts on it. */
export async function allowPods(
  { api }: Pick<TestCluster, "api">,
  namespace: string,
  subject: { kind: "ServiceAccount" | "Group"; name: string; namespace?: string },
) {
  const { kind, name } = subject;
  const rbac = `/apis/rbac.authorization.k8s.io/v1/namespaces/${namespace}`;
  const rules = [{ apiGroups: [""], resources: ["pods", "pods/log"], verbs: ["*"] }];
  await api.post(`${rbac}/roles`, { metadata: { name }, rules });
  await api.post(`${rbac}/rolebindings`, { metadata: { name }, roleRef: { kind: "Role", name }, subjects: [subject] });
  const who = kind === "Group" ? { groups: [name] } : { user: `system:serviceaccount:${namespace}:${name}` };
  const review = { spec: { ...who, resourceAttributes: { namespace, verb: "list", resource: "pods" } } };
  while (!(await api.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", review)).status.allowed);
}
