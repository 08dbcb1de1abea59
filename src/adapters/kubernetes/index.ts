import { ClusterError, type Cluster } from "../../actors/ports/cluster.js";
import { Api } from "./api.js";
import { KubernetesCluster } from "./cluster.js";
import { findTarget } from "./kubeconfig.js";

export interface KubernetesOptions {
  /** By default KUBECONFIG, then ~/.kube/config, then the service account of the pod that we run in. */
  kubeconfig?: string;
  /** Where given, connecting fails unless its pods may be listed. */
  namespace?: string;
}

/** Fails with one line that names the cause: a `ClusterError` if the kubeconfig itself was sound. */
export async function connectKubernetes({ kubeconfig, namespace }: KubernetesOptions = {}): Promise<Cluster> {
  const api = new Api(findTarget(kubeconfig));
  const cluster = new KubernetesCluster(api);
  try {
    await cluster.check(namespace);
    return cluster;
  } catch (error) {
    await cluster.close();
    if (!(error instanceof ClusterError) || error.status === 0) throw error;
    const cure = error.status === 401 ? "; log in again, or check the kubeconfig's user" : "";
    throw new ClusterError(error.status, `Cannot use Kubernetes at ${api.origin}: ${error.message}${cure}`);
  }
}
