// The stand-in kubelet: every pod but a worker or a `sleep` succeeds at once. One that names NODE also leaves outputs, and has a log to fetch.
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { Pod } from "../../src/spec/kubernetes.js";
import { TestCluster } from "../../test/support/cluster.js";
import { envOf, type Fate } from "../../test/support/fates.js";
import { startKubelet } from "../../test/support/kubelet.js";
import { mountVolumes } from "../../test/support/mounts.js";
import { LOG, NODE, OUTPUTS } from "../rig/node.js";

const cluster = new TestCluster(process.argv[2]!);

function decide(pod: Pod): Fate {
  if (pod.spec.restartPolicy === "Always") return { type: "run" };
  if (pod.spec.containers[0]!.command?.[0] === "sleep") return { type: "ignore" };
  const path = pod.spec.nodeName === NODE && envOf(pod, "SORTIE_OUTPUT");
  if (!path) return { type: "succeed" };
  const file = mountVolumes(pod)(path);
  if (!file) return { type: "succeed", message: OUTPUTS };
  writeFileSync(file, OUTPUTS);
  return { type: "succeed" };
}

// The API server checks no kubelet's certificate unless it is given an authority, so its own will do.
const [key, cert] = ["key", "crt"].map((kind) => readFileSync(join(cluster.directory, `certs/apiserver.${kind}`)));
const logs = createServer({ key, cert }, (_, response) => response.end(LOG));
await once(logs.listen(0, "127.0.0.1"), "listening");
await cluster.api.post("/api/v1/nodes", {
  metadata: { name: NODE },
  status: {
    addresses: [{ type: "Hostname", address: "127.0.0.1" }],
    daemonEndpoints: { kubeletEndpoint: { Port: (logs.address() as AddressInfo).port } },
  },
});

await startKubelet(cluster, { decide });
process.on("disconnect", () => process.exit());
process.send!("ready");
