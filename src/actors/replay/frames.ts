import type { Deadline, Effect, Status } from "../../machines/execution.js";
import { countUpTo } from "../../spec/sorted.js";
import type { Execution } from "../run/execution.js";
import type { LogRecord } from "../run/records.js";
import type { ReplayStep } from "./index.js";

/** An execution just after a record: one of its own, or the one that admitted it. Contexts never change, so it keeps one. */
export interface Frame {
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

/** An execution as it is after its last record, and as it was after each. */
export class Life {
  readonly frames: Frame[] = [];

  constructor(
    readonly execution: Execution,
    birth: Pick<LogRecord, "n" | "at">,
  ) {
    this.note({ n: birth.n, at: birth.at }, { effects: [] });
  }

  note(
    { n, at, event }: Pick<Frame, "n" | "at"> & Partial<Frame>,
    step: Pick<ReplayStep, "effects" | "deadline">,
  ): void {
    const { state, context, status, failuresWithin } = this.execution;
    const previous = this.frames.at(-1)?.status;
    this.frames.push({
      n,
      at,
      event,
      state,
      context,
      status: previous && isSameStatus(previous, status) ? previous : status,
      failuresWithin,
      effects: step.effects.length > 0 ? step.effects : undefined,
      deadline: step.deadline,
    });
  }

  /** How many of its frames are at or before record `n`. */
  countUpTo(n: number): number {
    return countUpTo(this.frames, n, (frame) => frame.n);
  }

  frameAt(n: number): Frame | undefined {
    return this.frames[this.countUpTo(n) - 1];
  }
}

function isSameStatus(one: Status, other: Status): boolean {
  for (const key in other) if (one[key as keyof Status] !== other[key as keyof Status]) return false;
  return true;
}

const FAILURES = new Set(["failed", "collectFailed", "gatherFailed", "unresolvable"]);
const TIME_OUTS = new Set(["queueTimeout", "timeout", "deadline", "refusal"]);

export function isFailure(event: LogRecord["event"]): boolean {
  return event.type === "deadlinePassed" ? TIME_OUTS.has(event.name) : FAILURES.has(event.type);
}
