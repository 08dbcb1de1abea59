import { assertEvent, assign, setup, type SnapshotFrom } from "xstate";
import type { ScheduleSpec } from "../../spec/schedule.js";
import type { Timed } from "../execution.js";
import { outcomeOfDeletion } from "../standing.js";
import {
  admitBackfill,
  admitQueued,
  beginBackfill,
  cancelled,
  endRun,
  isBackfilling,
  roomForBackfill,
  roomForQueued,
  ruleOf,
  takeUp,
} from "./agenda.js";
import type { ScheduleContext, ScheduleEvent } from "./types.js";

/** A deadline that is delivered this late shows that the engine was away, or its machine asleep. */
const OVERSLEPT_MS = 5000;

const backfilling = { guard: "hasRoomForBackfill", actions: "admitBackfill" } as const;

const whileAlive = {
  backfillRequested: { actions: "beginBackfill" },
  backfillPlanned: { guard: "isAwaitedPart", actions: "adoptPart" },
  backfillCancelled: { actions: "cancelBackfill" },
  deleteRequested: { target: "Deleted", actions: ["end", "letRunsGo"] },
  abortRequested: { target: "Deleting", actions: ["end", "stopRuns"] },
} as const;

const whileUnpaused = {
  ...whileAlive,
  instantsPlanned: { guard: "isAwaitedPlan", target: "Active", actions: "takeUp" },
  paused: "Paused",
  updated: [
    { guard: "pauses", target: "Paused", actions: "adoptRule" },
    { guard: "changesTimes", target: "Starting", actions: ["adoptRule", "startAfresh"] },
    { actions: "adoptRule" },
  ],
} as const;

/** Starts a run for each of its instants. It knows no calendar: the instants come to it as events. */
export const scheduleMachine = setup({
  types: {} as { input: { at: number; spec: ScheduleSpec }; context: ScheduleContext; events: Timed<ScheduleEvent> },

  guards: {
    isBornPaused: ({ context }) => context.rule.paused && context.round === 0,
    isAwaitedPlan: ({ context, event }) => event.type === "instantsPlanned" && event.round === context.round,
    isAwaitedPart: ({ context: { backfill }, event }) =>
      event.type === "backfillPlanned" && event.id === backfill?.id && event.after === backfill.cursor,
    isNextInstant: ({ context, event }) => !context.behind && event.at >= context.upcoming[0]!,
    isActiveRun: ({ context, event }) =>
      "serial" in event && context.active.some(({ serial }) => serial === event.serial),
    changesTimes: ({ context: { rule }, event }) => {
      assertEvent(event, "updated");
      const { cron, timeZone } = ruleOf(event.document.spec);
      return cron !== rule.cron || timeZone !== rule.timeZone;
    },
    // A document that says the same as the last one leaves `sortie pause` and `sortie resume` standing.
    pauses: ({ context, event }) => event.type === "updated" && !context.rule.paused && !!event.document.spec.paused,
    resumes: ({ context, event }) => event.type === "updated" && context.rule.paused && !event.document.spec.paused,
    hasRoomForQueued: ({ context }) => roomForQueued(context) > 0,
    hasRoomForBackfill: ({ context }) => roomForBackfill(context) > 0,
    hasStartedRuns: ({ context }) => context.active.some(({ name }) => name !== undefined),
    hasNoRuns: ({ context }) => context.active.length === 0,
  },

  actions: {
    adoptRule: assign(({ context, event }) => {
      assertEvent(event, "updated");
      return { rule: ruleOf(event.document.spec), version: context.version + 1 };
    }),
    startAfresh: assign(({ context, event }) => ({
      cursor: Math.max(context.cursor, event.at),
      upcoming: [],
      behind: true,
      round: context.round + 1,
    })),
    wake: assign(({ context, event }) => ({
      behind: true,
      oversleptAt: event.at - context.upcoming[0]! > OVERSLEPT_MS ? event.at : context.oversleptAt,
    })),
    takeUp: assign(({ context, event }) => {
      assertEvent(event, "instantsPlanned");
      return takeUp(context, event);
    }),
    admitQueued: assign(({ context }) => admitQueued(context)),
    noteStart: assign(({ context, event }) => {
      assertEvent(event, "runStarted");
      const { serial, name, existed } = event;
      return { active: context.active.map((entry) => (entry.serial === serial ? { ...entry, name, existed } : entry)) };
    }),
    endRun: assign(({ context, event }) => {
      assertEvent(event, "runEnded");
      return endRun(context, event);
    }),
    beginBackfill: assign(({ context, event }) => {
      assertEvent(event, "backfillRequested");
      return beginBackfill(context, event);
    }),
    adoptPart: assign(({ context, event }) => {
      assertEvent(event, "backfillPlanned");
      const { instants, isLast } = event;
      return { backfill: { ...context.backfill!, pending: instants, cursor: isLast ? undefined : instants.at(-1) } };
    }),
    admitBackfill: assign(({ context }) => admitBackfill(context)),
    cancelBackfill: assign(({ context }) => ({ backfill: cancelled(context.backfill!) })),
    end: assign(({ context, event }) => ({
      outcome: outcomeOfDeletion(event),
      queue: [],
      backfill: isBackfilling(context) ? cancelled(context.backfill!) : context.backfill,
    })),
    // A start may be half done, and only the schedule would finish it after a crash.
    letRunsGo: assign(({ context }) => ({ active: context.active.filter(({ name }) => name === undefined) })),
    stopRuns: assign(({ context }) => ({ active: context.active.map((entry) => ({ ...entry, stopping: true })) })),
    finish: assign({ finishedAt: ({ event }) => event.at }),
  },
}).createMachine({
  id: "schedule",
  context: ({ input }) => ({
    createdAt: input.at,
    version: 1,
    rule: ruleOf(input.spec),
    cursor: input.at,
    upcoming: [],
    behind: true,
    round: 0,
    queue: [],
    active: [],
    recent: [],
    serial: 0,
    tally: { succeeded: 0, failed: 0, aborted: 0, skipped: 0 },
  }),
  initial: "Starting",
  on: {
    runStarted: { guard: "isActiveRun", actions: "noteStart" },
    runEnded: { guard: "isActiveRun", actions: "endRun" },
  },
  states: {
    Starting: { always: [{ guard: "isBornPaused", target: "Paused" }, backfilling], on: whileUnpaused },
    Active: {
      always: [{ guard: "hasRoomForQueued", actions: "admitQueued" }, backfilling],
      on: { ...whileUnpaused, deadlinePassed: { guard: "isNextInstant", actions: "wake" } },
    },
    // A backfill goes on: it is how a schedule that is never active gets its runs.
    Paused: {
      always: backfilling,
      on: {
        ...whileAlive,
        resumed: { target: "Starting", actions: "startAfresh" },
        updated: [
          { guard: "resumes", target: "Starting", actions: ["adoptRule", "startAfresh"] },
          { actions: "adoptRule" },
        ],
      },
    },
    Deleting: {
      always: { guard: "hasNoRuns", target: "Deleted" },
      on: { deleteRequested: { target: "Deleted", actions: "letRunsGo" } },
    },
    Deleted: { entry: "finish", always: { guard: "hasStartedRuns", actions: "letRunsGo" } },
  },
});

export type ScheduleSnapshot = SnapshotFrom<typeof scheduleMachine>;
