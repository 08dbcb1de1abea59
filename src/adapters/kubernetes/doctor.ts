import { ClusterError } from "../../actors/ports/cluster.js";
import type { Config } from "../../spec/config.js";
import { API_VERSION, KINDS } from "../../spec/document.js";
import { finding, type Finding } from "../../spec/finding.js";
import { permissionsFor, type Permission } from "../../spec/permissions.js";
import { Api } from "./api.js";
import { findTarget } from "./kubeconfig.js";

/** As whoever the kubeconfig names, so run it with the engine's. It changes nothing. */
export async function checkKubernetes(kubeconfig: string | undefined, config: Config): Promise<Finding[]> {
  const api = new Api(findTarget(kubeconfig));
  try {
    const { gitVersion } = await api.json<{ gitVersion: string }>({ method: "GET", path: "/version" });
    const findings = [finding("Kubernetes", `${gitVersion} at ${api.origin}`)];
    for (const namespace of config.namespaces ?? [undefined])
      findings.push(await permissions(api, permissionsFor(config), namespace));
    return [...findings, ...(config.kubectl?.enabled === false ? [] : [await definitions(api)])];
  } finally {
    api.close();
  }
}

async function permissions(api: Api, needed: Permission[], namespace: string | undefined): Promise<Finding> {
  const lacking: string[] = [];
  for (const { group, resource: path, verbs, neededFor } of needed) {
    const [resource, subresource] = path.split("/");
    const answers = await Promise.all(verbs.map((verb) => may(api, { namespace, group, resource, subresource, verb })));
    const denied = verbs.filter((_, at) => !answers[at]);
    if (denied.length > 0) lacking.push(`${denied.join(", ")} ${path}${group && `.${group}`} (for ${neededFor})`);
  }
  const check = `Permissions in ${namespace ?? "every namespace"}`;
  if (lacking.length === 0) return finding(check, "all that the engine needs");
  const fix = namespace
    ? "Add these to a Role there that is bound to the engine's service account, as the Helm chart does."
    : "Grant these in a ClusterRole, or list the `namespaces` in the configuration and grant them in each.";
  return finding(check, `it may not ${lacking.join("; ")}`, ["problem", fix]);
}

async function may(api: Api, resourceAttributes: object): Promise<boolean> {
  const { status } = await api.json<{ status: { allowed: boolean } }>({
    method: "POST",
    path: "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
    body: { apiVersion: "authorization.k8s.io/v1", kind: "SelfSubjectAccessReview", spec: { resourceAttributes } },
  });
  return status.allowed;
}

async function definitions(api: Api): Promise<Finding> {
  const { resources = [] } = await api
    .json<{ resources?: { kind: string }[] }>({ method: "GET", path: `/apis/${API_VERSION}` })
    .catch((error: unknown) => {
      if (error instanceof ClusterError && error.status === 404) return { resources: [] };
      throw error;
    });
  const missing = KINDS.filter((kind) => !resources.some((each) => each.kind === kind));
  if (missing.length === 0) return finding("CRDs", "all are installed");
  const fix = "Run `kubectl apply --server-side -f deploy/chart/crds`, or set kubectl.enabled to false.";
  return finding("CRDs", `kubectl cannot submit a ${missing.join(", ")}`, ["warning", fix]);
}
