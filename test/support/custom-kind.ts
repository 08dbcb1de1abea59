import { vi } from "vitest";
import type { TestCluster } from "./cluster.js";

/** Each namespace has a group of its own, so that tests do not share a definition. */
export const mouseKind = (namespace: string) => ({ apiVersion: `${namespace}.example.com/v1`, kind: "Mouse" });

/** Installs a kind that takes any fields, and whose plural cannot be guessed. */
export async function installMice({ api }: TestCluster, namespace: string) {
  const definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
  const group = `${namespace}.example.com`;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  await api.post(definitions, {
    metadata: { name: `mice.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind: "Mouse", plural: "mice" },
      versions: [{ name: "v1", served: true, storage: true, schema }],
    },
  });
  const mice = `/apis/${group}/v1/namespaces/${namespace}/mice`;
  await vi.waitFor(() => api.get(mice), { timeout: 30_000 });
  return { kind: mouseKind(namespace), definition: `${definitions}/mice.${group}`, mice };
}
