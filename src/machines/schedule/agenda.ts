import { durationMs } from "../../spec/duration.js";
import type { ScheduleSpec } from "../../spec/schedule.js";
import type { Timed } from "../execution.js";
import type { Backfill, Entry, InstantsPlanned, Rule, ScheduleContext, ScheduleEvent } from "./types.js";

type Change = Partial<ScheduleContext>;
type EventOf<Type> = Timed<Extract<ScheduleEvent, { type: Type }>>;

/** Later instants stay beyond the cursor until there is room, so none is lost. */
export const MOST_QUEUED = 100;
/** Under `overlap: Allow`. */
const MOST_AT_ONCE = 100;
const MOST_RECENT = 10;
/** What `catchUp: false` still allows, so that a restart at the instant costs nothing. */
const LEAST_CATCH_UP_MS = 60_000;

export function ruleOf({
  cron,
  timeZone = "UTC",
  overlap = "Skip",
  catchUp = true,
  paused = false,
}: ScheduleSpec): Rule {
  const catchUpMs = catchUp === true ? undefined : catchUp === false ? LEAST_CATCH_UP_MS : durationMs(catchUp);
  return { cron, timeZone, overlap, catchUpMs, paused };
}

const isRegular = (entry: Entry): boolean => entry.backfill === undefined;

/** Applies the overlap policy to the instants that have come. */
export function takeUp(context: ScheduleContext, plan: Timed<InstantsPlanned>): Change {
  const { due, missed, tooLate, upcoming, at } = plan;
  const { overlap } = context.rule;
  let { queue, active } = context;
  let skipped: number[] = [];
  if (overlap === "Replace" && due.length > 0) {
    skipped = [...queue, ...due.slice(0, -1)];
    queue = due.slice(-1);
    active = active.map((entry) => (isRegular(entry) ? { ...entry, stopping: true } : entry));
  } else {
    const isBusy = queue.length > 0 || active.some(isRegular);
    // Nobody saw whether a missed instant overlapped with a run, so it waits for its turn.
    const taken = overlap === "Skip" ? Math.max(missed, isBusy ? 0 : 1) : due.length;
    skipped = due.slice(taken);
    queue = [...queue, ...due.slice(0, taken)];
  }
  const overlapped = skipped.length > 0 && ({ cause: "Overlap", from: skipped[0]!, to: skipped.at(-1)! } as const);
  return {
    queue,
    active,
    upcoming,
    cursor: due.at(-1) ?? tooLate?.to ?? context.cursor,
    behind: upcoming.length > 0 && upcoming[0]! <= at,
    round: context.round + 1,
    tally: { ...context.tally, skipped: context.tally.skipped + skipped.length },
    lastSkipped: tooLate ? { cause: "TooLate", ...tooLate } : overlapped || context.lastSkipped,
  };
}

/** How many of the queued instants may start now. */
export function roomForQueued({ rule, queue, active, behind }: ScheduleContext): number {
  // After a long outage, it would start one run after another only to replace them.
  if (rule.overlap === "Replace" && behind) return 0;
  const room = (rule.overlap === "Allow" ? MOST_AT_ONCE : 1) - active.filter(isRegular).length;
  return Math.min(room, queue.length);
}

export function admitQueued(context: ScheduleContext): Change {
  const count = roomForQueued(context);
  return { ...enter(context, context.queue.slice(0, count)), queue: context.queue.slice(count) };
}

export function runningIn({ active }: ScheduleContext, backfill: Backfill): number {
  return active.filter((entry) => entry.backfill === backfill.id).length;
}

export function isBackfilling(context: ScheduleContext): boolean {
  const { backfill } = context;
  return !!backfill && (backfill.cursor !== undefined || backfill.pending.length + runningIn(context, backfill) > 0);
}

export function roomForBackfill(context: ScheduleContext): number {
  const { backfill } = context;
  return backfill ? Math.min(backfill.parallelism - runningIn(context, backfill), backfill.pending.length) : 0;
}

export function admitBackfill(context: ScheduleContext): Change {
  const { id, pending, existing } = context.backfill!;
  const count = roomForBackfill(context);
  const entered = enter(context, pending.slice(0, count), id);
  const inProgress = count - (entered.serial - context.serial);
  return {
    ...entered,
    backfill: { ...context.backfill!, pending: pending.slice(count), existing: existing + inProgress },
  };
}

/** The same range again only changes the parallelism. */
export function beginBackfill(context: ScheduleContext, event: EventOf<"backfillRequested">): Change {
  const { from, to, parallelism } = event;
  if (isBackfilling(context)) return { backfill: { ...context.backfill!, parallelism } };
  const id = (context.backfill?.id ?? 0) + 1;
  const counts = { succeeded: 0, failed: 0, existing: 0 };
  return { backfill: { id, from, to, parallelism, cursor: from - 1, pending: [], ...counts } };
}

export function cancelled(backfill: Backfill): Backfill {
  return { ...backfill, cursor: undefined, pending: [], cancelled: true };
}

export function endRun(context: ScheduleContext, { serial, phase, failure }: EventOf<"runEnded">): Change {
  const { tally, backfill } = context;
  const { stopping: _stopping, ...entry } = context.active.find((each) => each.serial === serial)!;
  const counted = ({ Succeeded: "succeeded", Failed: "failed", Aborted: "aborted" } as const)[phase];
  const filled = entry.existed ? "existing" : phase === "Succeeded" ? "succeeded" : "failed";
  return {
    active: context.active.filter((each) => each.serial !== serial),
    backfill: backfill && entry.backfill === backfill.id ? { ...backfill, [filled]: backfill[filled] + 1 } : backfill,
    ...(!entry.existed && {
      recent: [{ ...entry, phase, failure }, ...context.recent].slice(0, MOST_RECENT),
      tally: { ...tally, [counted]: tally[counted] + 1 },
    }),
  };
}

/** An instant whose run is in progress gets no second entry. */
function enter(
  { active, serial }: ScheduleContext,
  instants: number[],
  backfill?: number,
): Pick<ScheduleContext, "active" | "serial"> {
  const taken = new Set(active.map((entry) => entry.instant));
  const entries = instants
    .filter((instant) => !taken.has(instant))
    .map((instant, offset) => ({ serial: serial + offset, instant, backfill }));
  return { active: [...active, ...entries], serial: serial + entries.length };
}
