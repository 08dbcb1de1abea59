import { execFile } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import { existsSync, renameSync, writeFileSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { vi } from "vitest";
import { parseAllDocuments } from "yaml";
import type { Config } from "../../src/spec/config.js";
import type { ApiError } from "./admin.js";
import type { TestCluster } from "./cluster.js";
import { kubeconfigOf } from "./kubeconfig.js";

const CACHE = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "sortie-test");
const run = promisify(execFile);

export const CHART = fileURLToPath(new URL("../../deploy/chart", import.meta.url));

/** A static program from conda-forge, which can be moved into place whole, whoever else is installing it. */
export async function condaProgram(name: string, from: string): Promise<string> {
  const program = join(CACHE, "programs", `${from}-${name}`);
  if (existsSync(program)) return program;
  await mkdir(join(CACHE, "programs"), { recursive: true });
  const partial = await mkdtemp(join(CACHE, "programs/partial-"));
  try {
    await run("micromamba", [
      "create",
      "-yq",
      "-p",
      `${partial}/env`,
      "--override-channels",
      "-c",
      "conda-forge",
      from,
    ]);
    await rename(join(partial, "env/bin", name), program);
    return program;
  } finally {
    await rm(partial, { recursive: true, force: true });
  }
}

/** Installs it where needed. Where it cannot, says why and gives false; in CI it fails. */
export async function hasHelm(): Promise<boolean> {
  try {
    return Boolean(await condaProgram("helm", "kubernetes-helm"));
  } catch (error) {
    if (process.env.CI === "true") throw error;
    console.warn(`Leaving out the chart's tests: micromamba could not install Helm (${(error as Error).message}).`);
    return false;
  }
}

async function output(program: string, args: string[], kubeconfig: string, home: string, input = "") {
  const running = run(program, args, { env: { HOME: home, KUBECONFIG: kubeconfig }, maxBuffer: 2 ** 26 });
  running.child.stdin!.on("error", () => undefined).end(input);
  return (await running).stdout;
}

/** The real one, of the server's own version. */
export function kubectl({ kubeconfig, directory }: TestCluster, args: string[], input?: string) {
  return output(join(CACHE, "cluster/conda/bin/kubectl"), args, kubeconfig, directory, input);
}

/** Runs `helm VERB RELEASE CHART` with those values. */
export async function helm(
  verb: "template" | "install" | "upgrade",
  values: object,
  { release = "sortie", namespace = "sortie", cluster, flags = [] }: HelmOptions = {},
) {
  const args = [verb, release, CHART, "--namespace", namespace, "--values", "-", ...flags];
  const all = JSON.stringify({ image: { repository: "local/sortie", tag: "1" }, ...values });
  const program = await condaProgram("helm", "kubernetes-helm");
  return output(program, args, cluster?.kubeconfig ?? "/dev/null", cluster?.directory ?? CACHE, all);
}

interface HelmOptions {
  release?: string;
  namespace?: string;
  cluster?: TestCluster;
  flags?: string[];
}

export async function render(values: object = {}, options?: HelmOptions) {
  const documents = parseAllDocuments(await helm("template", values, options));
  const all: any[] = documents.map((document) => document.toJS()).filter(Boolean);
  const find = (kind: string, name: string, namespace?: string) =>
    all.find(
      ({ metadata, ...each }) =>
        each.kind === kind && metadata.name === name && (namespace ?? metadata.namespace) === metadata.namespace,
    );
  return { all, find, secret: (name: string, namespace?: string) => decoded(find("Secret", name, namespace)) };
}

export function decoded({ data }: { data: Record<string, string> }): Record<string, string> {
  return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, Buffer.from(value, "base64").toString()]));
}

/**
 * A kubeconfig for the service account that the chart makes for this configuration. Its rules are the chart's, but
 * hold in every namespace, since tests make theirs as they go.
 */
export async function chartKubeconfig(cluster: TestCluster, { resourceKinds, kubectl }: Config): Promise<string> {
  const { api, directory, caFile } = cluster;
  const config = { resourceKinds, kubectl };
  const name = `sortie-${createHash("sha256").update(JSON.stringify(config)).digest("hex").slice(0, 8)}`;
  const path = join(directory, `${name}.kubeconfig`);
  if (existsSync(path)) return path;

  const { all } = await render({ config }, { release: name });
  const [account, role, binding] = ["ServiceAccount", "Role", "RoleBinding"].map((kind) =>
    all.find((each) => each.kind === kind),
  );
  const ensure = (collection: string, body: object) =>
    api.post(collection, body).catch((error: ApiError) => {
      if (error.status !== 409) throw error;
    });
  const [accounts, rbac] = ["/api/v1/namespaces/sortie/serviceaccounts", "/apis/rbac.authorization.k8s.io/v1"];
  await ensure("/api/v1/namespaces", { metadata: { name: "sortie" } });
  await ensure(accounts, account);
  await ensure(`${rbac}/clusterroles`, { metadata: { name }, rules: role.rules });
  const roleRef = { kind: "ClusterRole", name };
  await ensure(`${rbac}/clusterrolebindings`, { metadata: { name }, roleRef, subjects: binding.subjects });
  await vi.waitUntil(() => isAllowed(cluster, `sortie:${name}`, { verb: "list", resource: "pods" }), 60_000);

  const { token } = (await api.post(`${accounts}/${name}/token`, { spec: { expirationSeconds: 86_400 } })).status;
  const draft = `${path}.${randomUUID()}`;
  writeFileSync(
    draft,
    JSON.stringify(kubeconfigOf({ server: api.server, "certificate-authority": caFile }, { token })),
  );
  renameSync(draft, path);
  return path;
}

/** `account` is `NAMESPACE:NAME`. */
export async function isAllowed({ api }: TestCluster, account: string, resourceAttributes: object): Promise<boolean> {
  const spec = { user: `system:serviceaccount:${account}`, resourceAttributes };
  return (await api.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", { spec })).status.allowed;
}
