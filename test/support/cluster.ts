import { execFile, spawn, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { Admin, type ApiError } from "./admin.js";

const SCRIPT = fileURLToPath(new URL("../../scripts/cluster", import.meta.url));

/** The one image that a node starts with. */
export const BUSYBOX = "local/busybox:1";

export class TestCluster {
  readonly kubeconfig: string;
  readonly caFile: string;
  readonly api: Admin;

  constructor(readonly directory: string) {
    this.kubeconfig = join(directory, "kubeconfig");
    const { clusters, users } = JSON.parse(readFileSync(this.kubeconfig, "utf8"));
    this.caFile = clusters[0].cluster["certificate-authority"];
    this.api = new Admin(clusters[0].cluster.server, users[0].user.token, readFileSync(this.caFile));
  }

  /** A new namespace that admits pods at once. It goes with the cluster. */
  async namespace(prefix = "test"): Promise<string> {
    const name = `${prefix}-${randomBytes(4).toString("hex")}`;
    await this.api.post("/api/v1/namespaces", { metadata: { name } });
    await this.api
      .post(`/api/v1/namespaces/${name}/serviceaccounts`, { metadata: { name: "default" } })
      .catch((error: ApiError) => {
        // The controller was quicker.
        if (error.status !== 409) throw error;
      });
    return name;
  }

  /** Adds a Docker or OCI image archive to the node. */
  async importImage(archive: string): Promise<void> {
    await promisify(execFile)(SCRIPT, ["import", this.directory, archive]);
  }
}

let shared: TestCluster | undefined;

/** The cluster of the running suite: without a node under test/apiserver, with one under test/kubelet. */
export function sharedCluster(): TestCluster {
  const directory = process.env.SORTIE_TEST_CLUSTER;
  if (!directory) throw new Error("Only tests under test/apiserver and test/kubelet have a shared cluster");
  return (shared ??= new TestCluster(directory));
}

/** Nothing where this machine can host one. */
export function whyNoCluster({ node }: { node: boolean }): string | undefined {
  if (process.platform !== "linux") return "it needs Linux";
  const { status, stderr, error } = spawnSync(SCRIPT, ["check", ...(node ? ["--node"] : [])], { encoding: "utf8" });
  return status === 0 ? undefined : (error?.message ?? stderr.trim());
}

/** A cluster of the caller's own. It also goes when this process does, however that ends. */
export async function startCluster({ node }: { node: boolean }): Promise<TestCluster & { stop(): Promise<void> }> {
  // Detached, so that a signal to our process group leaves the script alive to clean up.
  const script = spawn(SCRIPT, ["up", "--attached", ...(node ? ["--node"] : [])], { detached: true });
  const exited = once(script, "exit");
  const errors = text(script.stderr);
  for await (const line of createInterface({ input: script.stdout })) {
    const cluster = new TestCluster(line.replace("ready ", ""));
    const stop = async () => {
      cluster.api.close();
      script.stdin.end();
      await exited;
    };
    return Object.assign(cluster, { stop });
  }
  throw new Error(`The test cluster did not start: ${await errors}`);
}
