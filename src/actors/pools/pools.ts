import { createHash } from "node:crypto";
import type { Config } from "../../spec/config.js";
import type { LedgerPorts } from "../ledger.js";
import { Pool } from "./pool.js";

export function tokenKey(uid: string, path: string, attempt: number): string {
  // A ledger counts on short keys.
  return `${uid}/${path.length > 64 ? createHash("sha256").update(path).digest("hex") : path}/${attempt}`;
}

export class Pools {
  /** Those that left the configuration while a run still owed them tokens. */
  private readonly retired = new Map<string, Promise<Pool>>();

  private constructor(
    readonly configured: ReadonlyMap<string, Pool>,
    private readonly ports: LedgerPorts,
  ) {}

  static async open(config: Config["pools"] = {}, ports: LedgerPorts): Promise<Pools> {
    const pools = await Promise.all(Object.entries(config).map(([name, pool]) => Pool.open(name, pool, ports)));
    return new Pools(new Map(pools.map((pool) => [pool.name, pool])), ports);
  }

  /** Also for a pool that is no longer configured, which would otherwise come back with its tokens gone. */
  async release(name: string, key: string): Promise<void> {
    const pool = this.configured.get(name) ?? (await this.openRetired(name));
    await pool.release(key);
  }

  private openRetired(name: string): Promise<Pool> {
    const known = this.retired.get(name);
    if (known) return known;
    const opening = Pool.open(name, { size: 0 }, this.ports);
    this.retired.set(name, opening);
    opening.catch(() => this.retired.delete(name));
    return opening;
  }

  describeUnknown(name: string): string {
    const known = [...this.configured.keys()];
    return `there is no pool "${name}"; ${known.length > 0 ? `the pools are ${known.join(", ")}` : "the configuration has no pools"}`;
  }
}
