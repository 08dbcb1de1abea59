import type { BackfillSummary, ExecutionSummary, ScheduledRun, ScheduleSummary } from "../../spec/summary.js";
import { isoTime } from "../execution.js";
import { outcomeSummary } from "../outcome.js";
import { isBackfilling, runningIn } from "./agenda.js";
import { scheduleStatus } from "./intent.js";
import type { Backfill, Entry, ScheduleContext } from "./types.js";

const MOST_ACTIVE_SHOWN = 10;

export function scheduleSummary(state: string, context: ScheduleContext): ExecutionSummary {
  const { createdAt, finishedAt, version, rule, upcoming, queue, active, recent, tally, backfill } = context;
  const { phase, outcome, paused } = scheduleStatus(state, context);
  const counts = { pending: queue.length, running: active.length, ...tally };
  return {
    phase,
    state,
    ...outcomeSummary(outcome),
    createdAt: isoTime(createdAt),
    startedAt: isoTime(createdAt),
    finishedAt: isoTime(finishedAt),
    counts: { total: Object.values(counts).reduce((sum, count) => sum + count), ...counts },
    paused: paused || undefined,
    waiting: paused ? { reason: "Paused", message: "it starts no run at its times until it is resumed" } : undefined,
    schedule: {
      version,
      cron: rule.cron,
      timeZone: rule.timeZone,
      overlap: rule.overlap,
      nextTimes: state === "Active" ? upcoming.map((instant) => isoTime(instant)) : [],
      runs: [...active.slice(0, MOST_ACTIVE_SHOWN).reverse(), ...recent].map(scheduledRun),
      lastSkipped: skippedSummary(context),
      backfill: backfill && backfillSummary(context, backfill),
    },
  };
}

export function skippedSummary({ lastSkipped }: ScheduleContext): ScheduleSummary["lastSkipped"] {
  return lastSkipped && { reason: lastSkipped.cause, from: isoTime(lastSkipped.from), to: isoTime(lastSkipped.to) };
}

function scheduledRun({ instant, name, phase, backfill, failure }: Entry): ScheduledRun {
  return {
    scheduledTime: isoTime(instant),
    name,
    phase: phase ?? (name === undefined ? "Pending" : "Running"),
    backfill: backfill === undefined ? undefined : true,
    failure,
  };
}

function backfillSummary(context: ScheduleContext, backfill: Backfill): BackfillSummary {
  const { from, to, parallelism, cancelled, succeeded, failed, existing } = backfill;
  return {
    from: isoTime(from),
    to: isoTime(to),
    parallelism,
    state: cancelled ? "Cancelled" : isBackfilling(context) ? "Running" : "Finished",
    running: runningIn(context, backfill),
    succeeded,
    failed,
    existing,
  };
}
