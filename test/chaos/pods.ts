import { setTimeout as delay } from "node:timers/promises";
import type { Pod } from "../../src/spec/kubernetes.js";
import { ApiError, type Admin } from "../support/admin.js";
import { envOf, hasEnded } from "../support/fates.js";
import { POOLS } from "./load.js";

type Pool = keyof typeof POOLS;

/** Every pod, in the API server's own order and on a watch that no fault touches. It asks the engine nothing. */
export class PodWitness {
  /** By uid. */
  readonly seen = new Map<string, { name: string; at: number }>();
  /** Each moment at which a pool's pods had more tokens than it has, with the tokens by uid. */
  readonly excesses: { pool: Pool; holders: [string, number][] }[] = [];
  readonly peaks = { narrow: 0, wide: 0 };
  private readonly holders = { narrow: new Map<string, number>(), wide: new Map<string, number>() };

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
    const holders = this.holders[pool];
    // A pod that was deleted before it had a node never runs.
    if (isGone || hasEnded(pod) || (deletionTimestamp && !pod.spec.nodeName)) return void holders.delete(uid);
    if (holders.has(uid)) return;
    holders.set(uid, Number(envOf(pod, "TOKENS")));
    const used = [...holders.values()].reduce((sum, tokens) => sum + tokens);
    this.peaks[pool] = Math.max(this.peaks[pool], used);
    if (used > POOLS[pool].size) this.excesses.push({ pool, holders: [...holders] });
  }
}
