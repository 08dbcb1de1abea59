import { connectKubernetes } from "../../src/adapters/kubernetes/index.js";
import { clusterContract } from "../support/cluster-contract.js";
import { sharedCluster } from "../support/cluster.js";

clusterContract("Kubernetes", {
  async open() {
    const shared = sharedCluster();
    return { cluster: await connectKubernetes({ kubeconfig: shared.kubeconfig }), namespace: await shared.namespace() };
  },
  logs: true,
  otherKinds: true,
});
