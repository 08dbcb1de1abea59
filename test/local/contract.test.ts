import { clusterContract } from "../support/cluster-contract.js";
import { workspace } from "./support.js";

clusterContract("the local backend", {
  open: async () => ({ cluster: (await workspace().open()).cluster, namespace: "default" }),
  logs: true,
  otherKinds: false,
});
