import type { Failure } from "../../spec/failure.js";
import type { Overlap, ScheduleSpec } from "../../spec/schedule.js";
import type { SkipReason } from "../../spec/summary.js";
import type { Outcome } from "../execution.js";
import type { StandingEvent } from "../standing.js";

export interface Rule {
  cron: string;
  timeZone: string;
  overlap: Overlap;
  /** How late a time may be taken up. Absent for no limit. */
  catchUpMs?: number;
  /** As the document has it. */
  paused: boolean;
}

/** The run for one instant. */
export interface Entry {
  /** Counts all that the schedule has had. */
  serial: number;
  instant: number;
  /** The `id` of the backfill that it is part of. */
  backfill?: number;
  /** Once it has started. */
  name?: string;
  /** The instant had this run before. */
  existed?: boolean;
  /** It is to be aborted. */
  stopping?: boolean;
  phase?: Outcome["phase"];
  failure?: Failure;
}

export interface Backfill {
  id: number;
  from: number;
  to: number;
  parallelism: number;
  /** The instants up to here are planned. Absent once all are. */
  cursor?: number;
  pending: number[];
  cancelled?: boolean;
  succeeded: number;
  failed: number;
  existing: number;
}

/** Each list in it is bounded, so an event costs the same however old the schedule is. */
export interface ScheduleContext {
  createdAt: number;
  finishedAt?: number;
  version: number;
  rule: Rule;
  /** The instants up to here are dealt with. */
  cursor: number;
  /** The first few after the cursor. */
  upcoming: number[];
  /** The cursor has to move on: an instant has come, or which one is next is not known. */
  behind: boolean;
  /** When it was last woken much later than it had asked for. */
  oversleptAt?: number;
  /** Counts the plans, so that each is an effect of its own. */
  round: number;
  /** Instants that have come, and wait for their turn. */
  queue: number[];
  active: Entry[];
  /** The latest first. */
  recent: Entry[];
  serial: number;
  tally: { succeeded: number; failed: number; aborted: number; skipped: number };
  lastSkipped?: { cause: SkipReason; from: number; to: number };
  backfill?: Backfill;
  outcome?: Outcome;
}

export interface InstantsPlanned {
  type: "instantsPlanned";
  round: number;
  /** Those that have come, oldest first. The first `missed` of them came while no engine was there. */
  due: number[];
  missed: number;
  /** A span with instants that are older than `catchUp` allows. */
  tooLate?: { from: number; to: number };
  upcoming: number[];
}

export type ScheduleEvent =
  | StandingEvent<ScheduleSpec>
  | InstantsPlanned
  | { type: "runStarted"; serial: number; name: string; existed?: boolean }
  | { type: "runEnded"; serial: number; phase: Outcome["phase"]; failure?: Failure }
  | { type: "backfillRequested"; from: number; to: number; parallelism: number }
  | { type: "backfillPlanned"; id: number; after: number; instants: number[]; isLast: boolean }
  | { type: "backfillCancelled" };
