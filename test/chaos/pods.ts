import { setTimeout as delay } from "node:timers/promises";
import type { Pod } from "../../src/spec/kubernetes.js";
import { ApiError, type Admin } from "../support/admin.js";
import { envOf, hasEnded } from "../support/fates.js";

/** Every pod, in the API server's own order and on a watch that no fault touches. It asks the engine nothing. */
export class PodWitness<Pool extends string = string> {
  /** By uid. */
  readonly seen = new Map<string, { name: string; at: number }>();
  /** Each moment at which a pool's pods had more tokens than it has, with the tokens by uid. */
  readonly excesses: { pool: Pool; holders: [string, number][] }[] = [];
  readonly peaks = {} as Record<Pool, number>;
  private readonly holders = {} as Record<Pool, Map<string, number>>;

  constructor(private readonly pools: Record<Pool, { size: number }>) {}

  /** It rejects where it may have missed something, and ends with the signal. */
  async follow(api: Admin, path: string, signal: AbortSignal) {
    let version = (await api.get(path)).metadata.resourceVersion;
    while (!signal.aborted) {
      try {
        for await (const { type, object } of api.watch(`${path}?watch=1&resourceVersion=${version}`, signal)) {
          version = object.metadata.resourceVersion;
          this.note(object, type === "DELETED");
        }
      } catch (error) {
        // After a broken connection it goes on from where it was.
        if (error instanceof ApiError) throw error;
        await delay(100);
      }
    }
  }

  private note(pod: Pod, isGone: boolean) {
    const { uid = "", name = "", deletionTimestamp } = pod.metadata;
    if (!this.seen.has(uid)) this.seen.set(uid, { name, at: Date.now() });
    const pool = envOf(pod, "POOL") as Pool | undefined;
    if (!pool) return;
    const holders = (this.holders[pool] ??= new Map());
    // A pod that was deleted before it had a node never runs.
    if (isGone || hasEnded(pod) || (deletionTimestamp && !pod.spec.nodeName)) return void holders.delete(uid);
    if (holders.has(uid)) return;
    holders.set(uid, Number(envOf(pod, "TOKENS")));
    const used = [...holders.values()].reduce((sum, tokens) => sum + tokens);
    this.peaks[pool] = Math.max(this.peaks[pool] ?? 0, used);
    if (used > this.pools[pool].size) this.excesses.push({ pool, holders: [...holders] });
  }
}
