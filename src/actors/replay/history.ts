import { LRUCache } from "lru-cache";
import type { Timed } from "../../machines/execution.js";
import { countUpTo } from "../../spec/sorted.js";
import { childrenOf } from "../run/births.js";
import type { Execution } from "../run/execution.js";
import type { ExecutionEvent, LogRecord } from "../run/records.js";
import type { Run } from "../run/run.js";
import { cellOf, type Cell } from "../scene/grid.js";
import { Archive } from "./archive.js";
import { isFailure, Life } from "./frames.js";
import { newIn, Replay } from "./index.js";

const MOST_FAULTS = 10;
/** A moment replays each archived shard that was open in it, so of a wider array the rest keep their frames. */
const MOST_OPEN_ARCHIVED = 500;
const REPLAYED_SHARDS = 2000;
/** Resident, as measured on large arrays. */
const BYTES = { record: 400, frame: 1100 };

/** One execution through the whole log. */
export interface Track {
  parent: Track | undefined;
  /** The record at which it was admitted, and its time. */
  bornAt: number;
  bornTime: number;
  /** The record at which its parent heard how it ended. */
  reportedAt: number | undefined;
  key: string;
  /** By key. Only a parent has them. */
  children: Map<string, Track> | undefined;
  /** A task that is a shard has no life kept, but the place of its records in the archive, and how it ended. */
  life: Life | undefined;
  chain: number | undefined;
  end: Cell | undefined;
  /** As it ended, where that was in failure. */
  failed: Execution | undefined;
}

/**
 * A run at every record of its log, from one replay. Most of a long log is its shards' records, of which it keeps only
 * the text: a shard is replayed again, by itself, when a moment shows it.
 */
export class History {
  /** Of each record. */
  readonly numbers: number[] = [];
  readonly tracks: Track[] = [];
  /** The numbers of the failures, and of the commands. */
  readonly failures = new Set<number>();
  readonly commands = new Set<number>();
  readonly faults: string[] = [];
  hasInnerArrays = false;
  /** Of the last record. */
  time = 0;
  private frames = 0;
  private readonly replay = new Replay();
  private readonly archive = new Archive();
  private readonly inRun = new Map<Execution, Track>();
  private readonly replayed = new LRUCache<Track, { life: Life; chain: Track["chain"] }>({ max: REPLAYED_SHARDS });

  /** At the end of the log, without the archived shards that are done. */
  get run(): Run {
    return this.replay.run;
  }

  get last(): number {
    return this.numbers.at(-1)!;
  }

  /** About how much memory it takes. */
  get bytes(): number {
    return this.archive.bytes + this.numbers.length * BYTES.record + this.frames * BYTES.frame;
  }

  /** Throws a `ReplayError` where the log cannot be followed. */
  add(record: LogRecord): void {
    const { n, path, event } = record;
    const known = this.numbers.length > 0 ? this.run.find(path) : undefined;
    const isArchived = known !== undefined && !this.inRun.get(known)!.life;
    const step = isArchived ? undefined : this.replay.step(record);
    const divergence = step ? step.divergence : this.replay.apply(record);
    if (divergence && this.faults.length < MOST_FAULTS) this.faults.push(divergence);
    const { run } = this;
    for (const each of run.changed) if (!this.inRun.has(each)) this.begin(each, record);
    run.changed.clear();
    run.stirred.clear();

    const execution = known ?? run.root;
    const track = this.inRun.get(execution)!;
    this.numbers.push(n);
    this.tracks.push(track);
    this.time = record.at;
    if (isFailure(event)) this.failures.add(n);
    if (record.origin?.command) this.commands.add(n);
    if (step) {
      track.life!.note(record, step);
      // An array's context is a few numbers.
      this.frames += execution.kind === "array" ? 0.4 : 1;
    } else {
      track.chain = this.archive.add(record, track.chain);
      if (execution.status.outcome) track.end ??= cellOf(execution, n, record.at);
      this.forgetIfDone(execution);
    }
    if (event.type === "childEnded") this.noteReport(run.childOf(execution, event.child)!, n);
  }

  trackAt(path: string): Track | undefined {
    let track = this.inRun.get(this.run.root);
    for (const key of path ? path.split("/") : []) track = track?.children?.get(key);
    return track;
  }

  /** That of record `n`, or of the nearest before it. */
  recordAt(n: number): { n: number; track: Track } {
    const position = Math.max(countUpTo(this.numbers, n) - 1, 0);
    return { n: this.numbers[position]!, track: this.tracks[position]! };
  }

  lifeOf(track: Track): Life {
    if (track.life) return track.life;
    const known = this.replayed.get(track);
    if (known && known.chain === track.chain) return known.life;

    const [from, { limits }] = [Number(track.key), this.run.accepted.settings];
    const admission = { type: "shardsAdmitted", from, to: from + 1, count: 1 } as const;
    const shard = childrenOf(track.parent!.life!.execution, admission, track.bornTime, limits)[0]!;
    const life = new Life(shard, { n: track.bornAt, at: track.bornTime });
    for (const record of this.archive.read(track.chain)) {
      const before = shard.intent();
      shard.send({ ...record.event, at: record.at, plugin: record.plugin } as Timed<ExecutionEvent>);
      life.note(record, newIn(shard.intent(), before));
    }
    this.replayed.set(track, { life, chain: track.chain });
    return life;
  }

  private begin(execution: Execution, record: LogRecord): void {
    const { parent: above, kind, key } = execution;
    const parent = above && this.inRun.get(above)!;
    const isArchived = kind === "task" && above?.is("array") && above.context.open <= MOST_OPEN_ARCHIVED;
    const track: Track = {
      parent,
      bornAt: record.n,
      bornTime: record.at,
      reportedAt: undefined,
      key,
      children: undefined,
      life: isArchived ? undefined : new Life(execution, record),
      chain: undefined,
      end: undefined,
      failed: undefined,
    };
    this.inRun.set(execution, track);
    this.hasInnerArrays ||= kind === "array" && parent !== undefined;
    if (parent) (parent.children ??= new Map()).set(key, track);
  }

  private noteReport(child: Execution, n: number): void {
    const track = this.inRun.get(child)!;
    track.reportedAt = n;
    if (child.status.phase === "Failed") {
      track.failed = child;
      this.frames++;
    }
    if (!track.life) this.forgetIfDone(child);
  }

  private forgetIfDone(shard: Execution): void {
    if (shard.isLive) return;
    this.run.forget(shard);
    this.inRun.delete(shard);
  }
}
