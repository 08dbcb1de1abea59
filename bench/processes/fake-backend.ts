// Loaded ahead of `sortie up`. It takes the place of the Kubernetes adapter's module, and answers the benchmark's probes.
import { writeFileSync } from "node:fs";
import { Session } from "node:inspector/promises";
import { registerHooks } from "node:module";
import { FakeCluster, refOf } from "../../test/support/fake-cluster.js";

registerHooks({
  resolve: (name, context, next) =>
    next(name.endsWith("/adapters/kubernetes/index.js") ? import.meta.url : name, context),
});

const cluster = new FakeCluster({
  decide: (pod) => ({ type: pod.spec.containers[0]!.command?.[0] === "sleep" ? "run" : "succeed" }),
});

export const connectKubernetes = async () => cluster;

const session = new Session();

const probes = {
  /** The engine's own bytes: the cluster is emptied first, and they are counted before the engine can notice. */
  heap(): number {
    cluster.muteWatches();
    for (const pod of cluster.pods()) cluster.vanish(refOf(pod));
    cluster.expireWatches();
    cluster.seen.uids.clear();
    gc!();
    gc!();
    const { heapUsed, external } = process.memoryUsage();
    return heapUsed + external;
  },

  async startProfile(): Promise<void> {
    session.connect();
    await session.post("Profiler.enable");
    await session.post("Profiler.start");
  },

  async saveProfile(file: string): Promise<void> {
    writeFileSync(file, JSON.stringify((await session.post("Profiler.stop")).profile));
    session.disconnect();
  },
};

export type Probes = typeof probes;

process.on("message", async ({ name, args }: { name: keyof Probes; args: [string] }) => {
  process.send!({ answer: await probes[name](...args) });
});
