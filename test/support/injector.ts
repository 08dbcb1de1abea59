import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { promisify } from "node:util";
import type { TestContext } from "vitest";
import { BUSYBOX } from "./cluster.js";
import { eventually, type Workspace } from "./engine.js";

/** A webhook that puts a container first in every pod of the namespace, as a service mesh does. */
export async function injectSidecar({ onTestFinished }: TestContext, space: Workspace, container: object) {
  const request = "req -x509 -newkey rsa:2048 -nodes -keyout - -subj /CN=injector -addext subjectAltName=IP:127.0.0.1";
  const { stdout: pem } = await promisify(execFile)("openssl", request.split(" "));
  const base64 = (text: string) => Buffer.from(text).toString("base64");
  const patch = base64(JSON.stringify([{ op: "add", path: "/spec/containers/0", value: container }]));

  const server = createServer({ key: pem, cert: pem }, async (incoming, outgoing) => {
    const { apiVersion, kind, request } = (await json(incoming)) as any;
    const response = { uid: request.uid, allowed: true, patchType: "JSONPatch", patch };
    outgoing.setHeader("content-type", "application/json").end(JSON.stringify({ apiVersion, kind, response }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());

  const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
  await space.api.post("/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations", {
    metadata: { name: space.namespace },
    webhooks: [
      {
        name: "injector.example.com",
        clientConfig: { url, caBundle: base64(pem.slice(pem.indexOf("-----BEGIN CERTIFICATE"))) },
        rules: [{ operations: ["CREATE"], apiGroups: [""], apiVersions: ["v1"], resources: ["pods"] }],
        namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": space.namespace } },
        admissionReviewVersions: ["v1"],
        sideEffects: "None",
      },
    ],
  });
  await eventually(async () => {
    const probe = { metadata: { name: "probe" }, spec: { containers: [{ name: "probe", image: BUSYBOX }] } };
    const { spec } = await space.api.post(`${space.path}/pods?dryRun=All`, probe);
    if (spec.containers.length === 1) throw new Error("The webhook is not in force yet");
  });
}
