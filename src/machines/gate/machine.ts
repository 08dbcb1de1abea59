import { assertEvent, assign, setup, type SnapshotFrom } from "xstate";
import type { Signal } from "../../spec/command.js";
import { formatDuration } from "../../spec/duration.js";
import type { Failure } from "../../spec/failure.js";
import { inline, type ControlEvent, type Outcome, type Timed } from "../execution.js";
import { outcomeOfSignal, type GatePlan } from "./signal.js";

export interface GateContext {
  createdAt: number;
  finishedAt?: number;
  plan?: GatePlan;
  signal?: Signal;
  outcome?: Outcome;
}

export type GateEvent =
  | ControlEvent
  | { type: "opened"; plan: GatePlan }
  | { type: "unresolvable"; failure: Failure }
  | { type: "signalled"; signal: Signal };

export const gateMachine = setup({
  types: {} as { input: { at: number }; context: GateContext; events: Timed<GateEvent> },

  guards: {
    isSleep: ({ event }) => event.type === "opened" && event.plan.sleepMs !== undefined,
    hasSlept: ({ event }) => event.type === "deadlinePassed" && event.name === "sleep",
    letsThrough: ({ context, event }) =>
      event.type === "signalled" && outcomeOfSignal(context.plan!, event.signal).phase === "Succeeded",
  },

  actions: {
    adoptPlan: assign(({ event }) => {
      assertEvent(event, "opened");
      return { plan: event.plan };
    }),
    answer: assign(({ context, event }) => {
      assertEvent(event, "signalled");
      return { signal: event.signal, outcome: outcomeOfSignal(context.plan!, event.signal) };
    }),
    wake: assign({ outcome: { phase: "Succeeded", outputs: inline({}) } }),
    fail: assign(({ event }) => {
      assertEvent(event, "unresolvable");
      return { outcome: { phase: "Failed", failure: event.failure } };
    }),
    timeOut: assign(({ context }) => {
      const message = `the gate was still closed after its timeout of ${formatDuration(context.plan!.timeoutMs!)}`;
      return { outcome: { phase: "Failed", failure: { code: "GateTimeout", blame: "user", message } } };
    }),
    abort: assign({ outcome: { phase: "Aborted" } }),
    finish: assign({ finishedAt: ({ event }) => event.at }),
  },
}).createMachine({
  id: "gate",
  context: ({ input }) => ({ createdAt: input.at }),
  initial: "NotStarted",
  states: {
    NotStarted: {
      on: {
        opened: [
          { guard: "isSleep", target: "Started.Sleeping", actions: "adoptPlan" },
          { target: "Started.WaitingForSignal", actions: "adoptPlan" },
        ],
        unresolvable: { target: "#failed", actions: "fail" },
        abortRequested: { target: "#aborted", actions: "abort" },
      },
    },
    Started: {
      initial: "WaitingForSignal",
      on: {
        abortRequested: { target: "#aborted", actions: "abort" },
        deadlinePassed: { target: "#failed", actions: "timeOut" },
      },
      states: {
        Sleeping: { on: { deadlinePassed: { guard: "hasSlept", target: "#succeeded", actions: "wake" } } },
        WaitingForSignal: {
          on: {
            signalled: [
              { guard: "letsThrough", target: "#succeeded", actions: "answer" },
              { target: "#failed", actions: "answer" },
            ],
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

export type GateSnapshot = SnapshotFrom<typeof gateMachine>;
