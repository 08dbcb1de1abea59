import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { sharedCluster } from "../support/cluster.js";

test("a pod runs on an image that was imported into the running node", async () => {
  const cluster = sharedCluster();
  const scratch = mkdtempSync(join(tmpdir(), "sortie-image-"));
  onTestFinished(() => rmSync(scratch, { recursive: true }));
  const manifest = [{ Config: "config.json", RepoTags: ["local/imported:1"], Layers: ["layer.tar"] }];
  writeFileSync(join(scratch, "manifest.json"), JSON.stringify(manifest));
  const archive = join(scratch, "image.tar");
  const busybox = join(cluster.directory, "image");
  execFileSync("tar", ["-cf", archive, "-C", scratch, "manifest.json", "-C", busybox, "config.json", "layer.tar"]);
  await cluster.importImage(archive);

  const pods = `/api/v1/namespaces/${await cluster.namespace()}/pods`;
  const container = { name: "main", image: "local/imported:1", imagePullPolicy: "Never", command: ["echo", "hello"] };
  await cluster.api.post(pods, { metadata: { name: "p" }, spec: { restartPolicy: "Never", containers: [container] } });
  await expect.poll(() => cluster.api.get(`${pods}/p/log`), { timeout: 50_000, interval: 200 }).toBe("hello\n");
});
