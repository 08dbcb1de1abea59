import { once } from "node:events";
import { fileURLToPath } from "node:url";
import type { Pod } from "../../src/spec/kubernetes.js";
import { startCluster, whyNoCluster, type TestCluster } from "../../test/support/cluster.js";
import { statusFor, type Fate } from "../../test/support/fates.js";
import { many, milliseconds, type Bench } from "./bench.js";
import { startSortie, TRUE, type Sortie } from "./sortie.js";

const KUBELET = fileURLToPath(new URL("../processes/kubelet.ts", import.meta.url));
const POD_SPEC = { restartPolicy: "Never", containers: [{ name: "main", ...TRUE }] };

/** A new API server with its Job controller, and a stand-in kubelet in a process of its own. */
export async function startKubernetes(bench: Bench): Promise<Kubernetes> {
  const reason = whyNoCluster({ node: false });
  if (reason) throw new Error(`This row needs an API server, and ${reason}`);
  const cluster = await startCluster({ node: false });
  bench.defer(() => cluster.stop());
  const kubelet = bench.start(["--import", import.meta.resolve("tsx"), KUBELET, cluster.directory], {
    stdio: ["ignore", "ignore", "inherit", "ipc"],
  });
  await bench.guard(once(kubelet.process, "message"));
  return new Kubernetes(bench, cluster, await cluster.namespace("bench"));
}

/** One namespace of it, with the references that Sortie is compared to. */
export class Kubernetes {
  readonly pods: string;
  readonly jobs: string;

  constructor(
    private readonly bench: Bench,
    readonly cluster: TestCluster,
    readonly namespace: string,
  ) {
    this.pods = `/api/v1/namespaces/${namespace}/pods`;
    this.jobs = `/apis/batch/v1/namespaces/${namespace}/jobs`;
  }

  startSortie(config?: object): Promise<Sortie> {
    const flags = ["--backend", "kubernetes", "--kubeconfig", this.cluster.kubeconfig];
    return startSortie(this.bench, { flags, config, namespace: this.namespace });
  }

  /** For a pod that the kubelet leaves alone. */
  writeStatus(pod: Pod, fate: Fate): Promise<unknown> {
    const status = statusFor(pod, fate, Date.now());
    return this.cluster.api.patch(`${this.pods}/${pod.metadata.name}/status`, { status });
  }

  /** By the API server's own count. The stand-in kubelet writes only to a subresource, which is left out. */
  async podRequests(verbs: string): Promise<number> {
    const pattern = `^apiserver_request_total.*,resource="pods".*subresource="",verb="(?:${verbs})".* (\\S+)$`;
    const counts = (await this.cluster.api.get("/metrics")).matchAll(new RegExp(pattern, "gm"));
    return [...counts].reduce((sum, [, count]) => sum + Number(count), 0);
  }

  createPod(): Promise<unknown> {
    return this.cluster.api.post(this.pods, { metadata: { generateName: "bare-pod-" }, spec: POD_SPEC });
  }

  /** Until a watch has shown them all to have succeeded. */
  timeBarePods(count: number): Promise<number> {
    return this.timeAll(this.pods, count, () => this.createPod(), isSucceeded);
  }

  /** Until a watch has shown them all to be complete. */
  timeJobs(count: number, spec: object = {}): Promise<number> {
    const job = { metadata: { generateName: "bench-job-" }, spec: { ...spec, template: { spec: POD_SPEC } } };
    const isComplete = ({ status }: any) => status.conditions?.some(({ type }: any) => type === "Complete");
    return this.timeAll(this.jobs, count, () => this.cluster.api.post(this.jobs, job), isComplete);
  }

  /** Shows `see` each change in a collection from now on, until the function that it gives is called. */
  async watch(collection: string, see: (object: any, type: string) => void, labels = ""): Promise<() => void> {
    const { api } = this.cluster;
    const stopped = new AbortController();
    const signal = AbortSignal.any([stopped.signal, this.bench.signal]);
    let version = (await api.get(`${collection}?limit=1`)).metadata.resourceVersion;
    const follow = async () => {
      // The server ends a watch that falls behind.
      while (!signal.aborted) {
        const path = `${collection}?watch=1&allowWatchBookmarks=true&labelSelector=${labels}&resourceVersion=${version}`;
        for await (const { type, object } of api.watch(path, signal)) {
          version = object.metadata.resourceVersion;
          if (type !== "BOOKMARK") see(object, type);
        }
      }
    };
    follow().catch((error) => signal.aborted || this.bench.fail(error));
    return () => stopped.abort();
  }

  /** So that the next sample does not pay for this one. */
  async clear(): Promise<void> {
    const { api } = this.cluster;
    for (const collection of [this.jobs, this.pods]) {
      await this.bench.until(async () => {
        if ((await api.get(`${collection}?limit=1`)).items.length === 0) return true;
        await api.delete(`${collection}?limit=500`, { propagationPolicy: "Background" });
        return false;
      });
    }
  }

  private async timeAll(
    collection: string,
    count: number,
    create: () => Promise<unknown>,
    isDone: (object: any) => boolean,
  ): Promise<number> {
    const done = new Set<string>();
    let finish: () => void;
    const finished = new Promise<void>((resolve) => (finish = resolve));
    const stop = await this.watch(collection, (object) => {
      if (isDone(object) && done.add(object.metadata.uid).size === count) finish();
    });
    const ms = await milliseconds(() => Promise.all([many(count, create), finished]));
    stop();
    await this.clear();
    return ms;
  }
}

export const isSucceeded = (pod: any): boolean => pod.status?.phase === "Succeeded";
