import { countUpTo } from "../../spec/sorted.js";
import type { Cause, LocatedFailure } from "../../spec/summary.js";
import type { Evidence } from "../../spec/verdict.js";
import { rangesOf } from "./index-set.js";

const MOST_CAUSES = 20;
const MOST_RANGES = 50;
const MOST_FAILED_INDEXES = 10_000;

export interface FailedShard {
  index: number;
  failure: LocatedFailure;
  evidence?: Evidence;
}

/** An array's failed shards, by cause. Each is sorted in once, however often they are read. */
export class Failures {
  private readonly all: number[] = [];
  private readonly groups = new Map<string, { lowest: FailedShard; indexes: number[] }>();

  get size(): number {
    return this.all.length;
  }

  get indexes(): number[] {
    return this.all.slice(0, MOST_FAILED_INDEXES);
  }

  get causes(): Cause[] {
    return [...this.groups.values()]
      .sort((a, b) => b.indexes.length - a.indexes.length || a.lowest.index - b.lowest.index)
      .slice(0, MOST_CAUSES)
      .map(({ lowest, indexes }) => {
        const { code, blame, message } = lowest.failure;
        const ranges = rangesOf(indexes, MOST_RANGES);
        return { code, blame, message, ...distinguishing(lowest), count: indexes.length, indexes: ranges };
      });
  }

  add(shard: FailedShard): void {
    const { exitCode, memory } = distinguishing(shard);
    const key = `${shard.failure.code} ${shard.failure.blame} ${exitCode} ${memory}`;
    const group = this.groups.get(key) ?? { lowest: shard, indexes: [] };
    this.groups.set(key, group);
    if (shard.index < group.lowest.index) group.lowest = shard;
    insertInOrder(group.indexes, shard.index);
    insertInOrder(this.all, shard.index);
  }
}

function insertInOrder(sorted: number[], value: number): void {
  sorted.splice(countUpTo(sorted, value), 0, value);
}

/** The exit code of a process that was killed for us, or by the system, is no part of the cause. */
function distinguishing({ failure, evidence }: FailedShard): Pick<Cause, "exitCode" | "memory"> {
  if (failure.code === "OOMKilled") return { memory: evidence?.memory };
  return failure.code === "Error" ? { exitCode: evidence?.exitCode } : {};
}
