import { LRUCache } from "lru-cache";
import { POD_TEMPLATE, type PodTemplate } from "../../spec/kubernetes.js";
import type { Cluster } from "../ports/cluster.js";

/** Reads a template once for each run, so that an array's shards cost one read and all start from the same one. */
export class PodTemplates {
  private readonly reads = new LRUCache<string, Promise<PodTemplate | undefined>>({ max: 1000 });

  constructor(private readonly cluster: Cluster) {}

  read(run: { namespace: string; uid: string }, name: string): Promise<PodTemplate | undefined> {
    const key = `${run.uid}/${name}`;
    const known = this.reads.get(key);
    if (known) return known;
    const read = this.cluster.read({ ...POD_TEMPLATE, namespace: run.namespace, name });
    this.reads.set(key, read);
    read.catch(() => this.reads.delete(key));
    return read;
  }
}
