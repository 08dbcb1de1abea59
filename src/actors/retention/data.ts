import { createHash } from "node:crypto";
import pLimit from "p-limit";
import { messageOf } from "../../spec/text.js";
import type { Services } from "../services.js";

const CALLS_AT_ONCE = 8;

export interface Use {
  unit: string;
  at: number;
}

/**
 * Removes units of data, and knows which to keep. The catalog has two marks for a unit: `used` says when something
 * other than its own run last used it, and `loose` says that it has no run to go with, so it goes when that use is old.
 */
export class Data {
  private readonly limit = pLimit(CALLS_AT_ONCE);
  private readonly turns = new Map<string, Promise<unknown>>();

  constructor(
    private readonly services: Pick<Services, "catalog" | "clock" | "logger" | "metrics" | "natsStore" | "dataStore">,
  ) {}

  /** Keeps the unit for the retention period from now. If it is just being removed, this resolves after that. */
  use(unit: string, { loose = false } = {}): Promise<void> {
    return this.inTurn([unit], async () => {
      const { catalog, clock } = this.services;
      await catalog.put(keyOf("used", unit), JSON.stringify({ unit, at: clock.now() } satisfies Use));
      if (loose) await catalog.put(keyOf("loose", unit), unit);
    });
  }

  /**
   * Removes those of these units that are not in use and were not used since the cutoff. Gives those that stay.
   * All that they hold was written before `writtenBefore`.
   */
  remove(units: string[], inUse: Set<string>, cutoff: number, writtenBefore?: number): Promise<Set<string>> {
    const { catalog, natsStore, dataStore, logger } = this.services;
    return this.inTurn(units, async () => {
      const staying = new Set(units.filter((unit) => inUse.has(unit)));
      await this.limit.map(units, async (unit) => {
        if (((await this.lastUse(unit)) ?? -Infinity) > cutoff) staying.add(unit);
      });
      const going = units.filter((unit) => !staying.has(unit));
      if (going.length > 0) await natsStore.remove(going, writtenBefore);
      await this.limit.map(going, async (unit) => {
        try {
          await dataStore?.remove([unit]);
        } catch (error) {
          // One that cannot be removed must not hold up the rest.
          logger.warn({ unit, error: messageOf(error) }, "data could not be removed, and is kept for another period");
          this.services.metrics.count("retentionErrors");
          staying.add(unit);
          return;
        }
        // The first is how the second is found, so it goes last.
        if ((await catalog.get(keyOf("used", unit))) === undefined) return;
        await catalog.delete(keyOf("loose", unit));
        await catalog.delete(keyOf("used", unit));
      });
      return staying;
    });
  }

  /** For a unit that outlives its run. */
  async letLoose(unit: string, isInUse: boolean): Promise<void> {
    if (isInUse || (await this.lastUse(unit)) === undefined) await this.use(unit);
    await this.services.catalog.put(keyOf("loose", unit), unit);
  }

  /** For units whose last use is old. One that is not loose is its run's to remove, or is not this installation's. */
  async expire(units: string[], inUse: Set<string>, cutoff: number): Promise<void> {
    const { catalog } = this.services;
    const loose: string[] = [];
    await this.limit.map(units, async (unit) => {
      if ((await catalog.get(keyOf("loose", unit))) !== undefined) return void loose.push(unit);
      await this.inTurn([unit], async () => {
        if ((await this.lastUse(unit))! <= cutoff) await catalog.delete(keyOf("used", unit));
      });
    });
    const staying = await this.remove(loose, inUse, cutoff);
    await Promise.all([...staying].map((unit) => this.use(unit)));
  }

  private async lastUse(unit: string): Promise<number | undefined> {
    const text = await this.services.catalog.get(keyOf("used", unit));
    return text === undefined ? undefined : (JSON.parse(text) as Use).at;
  }

  private inTurn<Result>(units: string[], work: () => Promise<Result>): Promise<Result> {
    const turn = Promise.allSettled(units.flatMap((unit) => this.turns.get(unit) ?? [])).then(work);
    for (const unit of units) this.turns.set(unit, turn);
    return turn.finally(() => {
      for (const unit of units) if (this.turns.get(unit) === turn) this.turns.delete(unit);
    });
  }
}

function keyOf(mark: "used" | "loose", unit: string): string {
  return `${mark}.${createHash("sha256").update(unit).digest("hex").slice(0, 32)}`;
}
