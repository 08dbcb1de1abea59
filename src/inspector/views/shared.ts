import { LRUCache } from "lru-cache";

const FRESH_MS = { least: 200, most: 5000 };
/** All the questions together then take at most a fifteenth of the engine's time, until `most` is reached. */
const REST_FOR_EACH_MS = 15;
/** How long after it was last asked a question still counts as one that somebody repeats. */
const ASKED_MS = 3000;

interface Entry {
  answer: Promise<unknown>;
  askedAt: number;
  staleAt: number;
}

/** Gives all who ask one question the same answer, and keeps it the longer the more it cost and the more are asked. */
export class Shared {
  private readonly entries = new LRUCache<string, Entry>({ max: 200, ttl: 60_000, ttlAutopurge: true });

  ask<Answer>(question: unknown[], find: () => Promise<Answer>): Promise<Answer> {
    const [key, start] = [JSON.stringify(question), performance.now()];
    let entry = this.entries.get(key);
    if (!entry || entry.staleAt <= start) {
      const fresh: Entry = { answer: find(), askedAt: start, staleAt: Infinity };
      fresh.answer.then(
        () => (fresh.staleAt = performance.now() + this.restAfter(start)),
        () => (fresh.staleAt = 0),
      );
      this.entries.set(key, (entry = fresh));
    }
    entry.askedAt = start;
    return entry.answer as Promise<Answer>;
  }

  /** So that whoever changed something sees it at once. */
  forget(): void {
    this.entries.clear();
  }

  private restAfter(start: number): number {
    const questions = [...this.entries.values()].filter(({ askedAt }) => askedAt > start - ASKED_MS).length;
    const rest = (performance.now() - start) * REST_FOR_EACH_MS * questions;
    return Math.min(Math.max(rest, FRESH_MS.least), FRESH_MS.most);
  }
}
