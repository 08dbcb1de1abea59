import { createHash } from "node:crypto";

/** The same numbers for the same seed. */
export class Random {
  private bytes = Buffer.alloc(0);
  private used = 0;
  private blocks = 0;

  constructor(private readonly seed: number | string) {}

  /** From 0, and below 1. */
  fraction() {
    if (this.used === this.bytes.length) {
      this.bytes = createHash("shake128", { outputLength: 4096 }).update(`${this.seed} ${this.blocks++}`).digest();
      this.used = 0;
    }
    return this.bytes.readUInt32LE((this.used += 4) - 4) / 2 ** 32;
  }

  chance(probability = 0) {
    return probability > 0 && this.fraction() < probability;
  }

  /** Both ends included. */
  between(least: number, most: number) {
    return least + Math.floor(this.fraction() * (most - least + 1));
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.between(0, choices.length - 1)]!;
  }
}
