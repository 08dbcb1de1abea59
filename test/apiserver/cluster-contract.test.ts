import { onTestFinished } from "vitest";
import { connectKubernetes } from "../../src/adapters/kubernetes/index.js";
import { clusterContract, contractFate } from "../support/cluster-contract.js";
import { sharedCluster } from "../support/cluster.js";
import { startKubelet } from "../support/kubelet.js";

clusterContract("Kubernetes, with a stand-in kubelet,", {
  async open() {
    const shared = sharedCluster();
    const namespace = await shared.namespace();
    const kubelet = await startKubelet(shared, { namespace, decide: contractFate });
    onTestFinished(() => kubelet.stop());
    return { cluster: await connectKubernetes({ kubeconfig: shared.kubeconfig }), namespace };
  },
  logs: false,
  otherKinds: true,
});
