import { assertEvent, assign, setup, type SnapshotFrom } from "xstate";
import type { ExecutionSummary } from "../../spec/summary.js";
import { type Behaviour, type ControlEvent, type Effect, type Outcome, type Status, type Timed } from "../execution.js";
import { summaryHead } from "../outcome.js";

export interface ChildRunContext {
  createdAt: number;
  startedAt?: number;
  finishedAt?: number;
  child?: { name: string; uid: string };
  aborted: boolean;
  forced: boolean;
  paused: boolean;
  /** Counts the pauses and resumes, so that passing each one on is an effect of its own. */
  round: number;
  outcome?: Outcome;
}

export type ChildRunEvent =
  ControlEvent | { type: "childRunStarted"; name: string; uid: string } | { type: "childRunEnded"; outcome: Outcome };

const ended = [
  { guard: "hasSucceeded", target: "#succeeded", actions: "adoptOutcome" },
  { target: "#failed", actions: "adoptOutcome" },
] as const;

/** Stands in a workflow for a run of its own, which it starts, follows and aborts by messages. */
export const childRunMachine = setup({
  types: {} as { input: { at: number }; context: ChildRunContext; events: Timed<ChildRunEvent> },
  guards: {
    hasSucceeded: ({ event }) => event.type === "childRunEnded" && event.outcome.phase === "Succeeded",
    isForcing: ({ context, event }) => event.type === "abortRequested" && event.force === true && !context.forced,
  },
  actions: {
    noteChild: assign(({ event }) => {
      assertEvent(event, "childRunStarted");
      return { child: { name: event.name, uid: event.uid }, startedAt: event.at };
    }),
    adoptOutcome: assign(({ event }) => {
      assertEvent(event, "childRunEnded");
      return { outcome: event.outcome };
    }),
    noteAbort: assign(({ context, event }) => {
      assertEvent(event, "abortRequested");
      return { aborted: true, forced: event.force === true, round: context.round + 1 };
    }),
    notePause: assign(({ context, event }) => ({ paused: event.type === "paused", round: context.round + 1 })),
    endAborted: assign({ outcome: { phase: "Aborted" } }),
    finish: assign({ finishedAt: ({ event }) => event.at }),
  },
}).createMachine({
  id: "childRun",
  context: ({ input }) => ({ createdAt: input.at, aborted: false, forced: false, paused: false, round: 0 }),
  initial: "NotStarted",
  on: { paused: { actions: "notePause" }, resumed: { actions: "notePause" } },
  states: {
    NotStarted: {
      on: {
        childRunStarted: { target: "Started", actions: "noteChild" },
        childRunEnded: ended,
        // Its submission may be in flight.
        abortRequested: { target: "Started.Stopping", actions: "noteAbort" },
      },
    },
    Started: {
      initial: "Running",
      states: {
        Running: { on: { childRunEnded: ended, abortRequested: { target: "Stopping", actions: "noteAbort" } } },
        Stopping: {
          on: {
            childRunStarted: { actions: "noteChild" },
            childRunEnded: { target: "#aborted", actions: "endAborted" },
            abortRequested: { guard: "isForcing", actions: "noteAbort" },
          },
        },
      },
    },
    Terminal: {
      entry: "finish",
      initial: "Succeeded",
      states: { Succeeded: { id: "succeeded" }, Failed: { id: "failed" }, Aborted: { id: "aborted" } },
    },
  },
});

function childRunStatus({ outcome, child, aborted, forced, paused }: ChildRunContext): Status {
  return {
    phase: outcome?.phase ?? (child ? "Running" : "Pending"),
    outcome,
    ending: aborted || outcome !== undefined,
    forced,
    paused,
    clean: true,
  };
}

function effectsOf(snapshot: SnapshotFrom<typeof childRunMachine>): Effect[] {
  if (snapshot.matches("NotStarted")) return [{ type: "startChildRun" }];
  return snapshot.matches("Started") ? [{ type: "followChildRun", round: snapshot.context.round }] : [];
}

export const childRunBehaviour: Behaviour<typeof childRunMachine, ChildRunEvent> = {
  machine: childRunMachine,
  status: ({ context }) => childRunStatus(context),
  intent: (snapshot) => ({ effects: effectsOf(snapshot) }),
  step: () => undefined,
};

export function childRunSummary(state: string, context: ChildRunContext): ExecutionSummary {
  return { ...summaryHead(state, childRunStatus(context), context), childRun: context.child };
}
