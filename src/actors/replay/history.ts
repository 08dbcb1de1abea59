import type { Deadline, Effect, Status } from "../../machines/execution.js";
import type { Scene } from "../../spec/scene.js";
import { Execution } from "../run/execution.js";
import type { LogRecord } from "../run/records.js";
import type { Run } from "../run/run.js";
import { sceneOf } from "../scene/index.js";
import { Replay } from "./index.js";

const MOST_FAULTS = 10;

/** An execution just after a record: one of its own, or the one that admitted it. Contexts never change, so it keeps one. */
export interface Frame {
  track: Track;
  n: number;
  at: number;
  /** Absent at its birth. */
  event: LogRecord["event"] | undefined;
  state: string;
  context: Execution["context"];
  status: Status;
  failuresWithin: number;
  effects: Effect[] | undefined;
  deadline: Deadline | undefined;
}

export interface Track {
  /** As it is at the end of the log. */
  execution: Execution;
  frames: Frame[];
  /** The records at which it was admitted, and at which its parent heard how it ended. */
  bornAt: number;
  reportedAt: number;
  hasFailed: boolean;
  /** By key. Only a parent has them. */
  children: Map<string | number, Track> | undefined;
}

/** A run at every record of its log, from one replay. Any moment then costs about as much as the present. */
export class History {
  /** One for each record. */
  readonly frames: Frame[] = [];
  /** Those of failures and of commands. */
  readonly marked: Frame[] = [];
  hasInnerArrays = false;
  readonly faults: string[] = [];
  private readonly replay = new Replay();
  private readonly tracks = new Map<Execution, Track>();
  /** Most frames have one of a few lists of effects, which they can share. */
  private readonly effectLists = new Map<string, Effect[]>();

  get run(): Run {
    return this.replay.run;
  }

  /** Throws a `ReplayError` where the log cannot be followed. */
  add(record: LogRecord): void {
    const { effects, deadline, divergence } = this.replay.step(record);
    if (divergence && this.faults.length < MOST_FAULTS) this.faults.push(divergence);
    const { run } = this;
    for (const each of run.changed) if (!this.tracks.has(each)) this.begin(each, record);
    run.changed.clear();
    run.stirred.clear();

    const track = this.trackAt(record.path)!;
    const frame = frameOf(track, record);
    frame.event = record.event;
    frame.effects = this.shared(effects);
    frame.deadline = deadline;
    track.frames.push(frame);
    this.frames.push(frame);
    if (record.origin?.command || isFailure(frame)) this.marked.push(frame);
    if (record.event.type !== "childEnded") return;
    const child = this.tracks.get(run.childOf(track.execution, record.event.child)!)!;
    child.reportedAt = record.n;
    child.hasFailed = record.event.phase === "Failed";
  }

  trackAt(path: string): Track | undefined {
    const execution = this.run.find(path);
    return execution && this.tracks.get(execution);
  }

  /** Just after record `n`. */
  scene(path: string, n: number, now: number): Scene {
    const peek = (parent: Execution, key: string | number): Frame | undefined => {
      if (parent !== lastParent) [lastParent, children] = [parent, this.trackAt(parent.path)!.children];
      const track = children?.get(key);
      return track && lastUpTo(track.frames, n);
    };
    let lastParent: Execution | undefined;
    let children: Track["children"];
    return sceneOf(this.runAt(n), path, now, peek);
  }

  /** For the engine's own summaries to read. Its executions are copies, made as they are asked for. */
  runAt(n: number): Run {
    const copies = new Map<Track, Execution>();
    const copyOf = (track: Track | undefined): Execution | undefined => {
      const frame = track && lastUpTo(track.frames, n);
      if (!frame) return undefined;
      if (copies.has(track)) return copies.get(track);
      const { state, context, status, failuresWithin } = frame;
      const past = { state, context, status, failuresWithin, reported: track.reportedAt <= n };
      const copy = Object.assign(Object.create(Execution.prototype) as Execution, track.execution, past);
      copies.set(track, copy);
      if (!track.execution.liveChildren) return copy;
      const [liveChildren, failedChildren] = [new Set<Execution>(), [] as Execution[]];
      for (const child of track.children?.values() ?? []) {
        if (child.bornAt > n) break;
        if (child.reportedAt > n) liveChildren.add(copyOf(child)!);
        else if (child.hasFailed) failedChildren.push(copyOf(child)!);
      }
      return Object.assign(copy, { liveChildren, failedChildren });
    };
    const find = (path: string): Execution | undefined => copyOf(this.trackAt(path));
    const settled = this.run.settled && n >= this.frames.at(-1)!.n;
    return Object.assign(Object.create(this.run) as Run, { find, root: find(""), length: n + 1, settled });
  }

  private begin(execution: Execution, record: LogRecord): void {
    const track: Track = {
      execution,
      frames: [],
      bornAt: record.n,
      reportedAt: Infinity,
      hasFailed: false,
      children: undefined,
    };
    track.frames.push(frameOf(track, record));
    this.tracks.set(execution, track);
    this.hasInnerArrays ||= execution.kind === "array" && execution.parent !== undefined;
    const parent = execution.parent && this.tracks.get(execution.parent)!;
    if (parent) (parent.children ??= new Map()).set(execution.index ?? execution.key, track);
  }

  private shared(effects: Effect[]): Effect[] | undefined {
    if (effects.length === 0) return undefined;
    const key = effects.map((effect) => effect.type).join();
    return this.effectLists.get(key) ?? this.effectLists.set(key, effects).get(key);
  }
}

function frameOf(track: Track, { n, at }: LogRecord): Frame {
  const { state, context, status, failuresWithin } = track.execution;
  const previous = track.frames.at(-1);
  return {
    track,
    n,
    at,
    event: undefined,
    state: intern(state),
    context,
    status: previous && isSameStatus(previous.status, status) ? previous.status : status,
    failuresWithin,
    effects: undefined,
    deadline: undefined,
  };
}

const states = new Map<string, string>();

function intern(state: string): string {
  return states.get(state) ?? states.set(state, state).get(state)!;
}

function isSameStatus(one: Status, other: Status): boolean {
  for (const key in other) if (one[key as keyof Status] !== other[key as keyof Status]) return false;
  return true;
}

/** How many of the frames are at or before record `n`. */
export function countUpTo(frames: Frame[], n: number): number {
  if (frames.length === 0 || frames.at(-1)!.n <= n) return frames.length;
  let [low, high] = [0, frames.length - 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (frames[middle]!.n <= n) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function lastUpTo(frames: Frame[], n: number): Frame | undefined {
  const count = countUpTo(frames, n);
  return count === 0 ? undefined : frames[count - 1];
}

const FAILURES = new Set(["failed", "collectFailed", "gatherFailed", "unresolvable"]);
const TIME_OUTS = new Set(["queueTimeout", "timeout", "deadline", "refusal"]);

export function isFailure({ event }: Frame): boolean {
  return event!.type === "deadlinePassed" ? TIME_OUTS.has(event!.name) : FAILURES.has(event!.type);
}
