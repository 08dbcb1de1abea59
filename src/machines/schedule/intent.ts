import type { Behaviour, Effect, Intent, Status } from "../execution.js";
import { MOST_QUEUED } from "./agenda.js";
import { scheduleMachine, type ScheduleSnapshot } from "./machine.js";
import type { Entry, ScheduleContext, ScheduleEvent } from "./types.js";

function effectFor({ serial, name, stopping }: Entry): Effect {
  const type = stopping ? "stopScheduledRun" : name === undefined ? "startScheduledRun" : "followScheduledRun";
  return { type, attempt: serial };
}

function intent({ value, context }: ScheduleSnapshot): Intent {
  const { active, queue, behind, round, upcoming, backfill } = context;
  const isTimed = value === "Starting" || value === "Active";
  const effects = active.map(effectFor);
  if (isTimed && behind && (value === "Starting" || queue.length < MOST_QUEUED))
    effects.push({ type: "planInstants", round });
  if (backfill?.cursor !== undefined && backfill.pending.length === 0)
    effects.push({ type: "planBackfill", round: backfill.cursor });
  const at = isTimed && !behind ? upcoming[0] : undefined;
  return { effects, deadline: at === undefined ? undefined : { name: "instant", at } };
}

export function scheduleStatus(state: string, { outcome, finishedAt, active }: ScheduleContext): Status {
  const isOver = finishedAt !== undefined;
  return {
    phase: isOver ? "Aborted" : "Running",
    outcome: isOver ? outcome : undefined,
    ending: outcome !== undefined,
    paused: state === "Paused",
    clean: active.length === 0,
  };
}

export const scheduleBehaviour: Behaviour<typeof scheduleMachine, ScheduleEvent> = {
  machine: scheduleMachine,
  status: ({ value, context }) => scheduleStatus(value, context),
  intent,
  step: () => undefined,
};
