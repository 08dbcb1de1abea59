import { Map as PersistentMap } from "immutable";
import { and, assertEvent, assign, not, or, setup, type SnapshotFrom } from "xstate";
import { formatDuration } from "../../spec/duration.js";
import type { LocatedFailure } from "../../spec/summary.js";
import type { WorkflowTemplate } from "../../spec/workflow/schema.js";
import { noteCache } from "../cache.js";
import type { Outcome, Timed } from "../execution.js";
import { advance, beginFinally, beginNodes, conclude, noteChildEnd, noteDecisions } from "./changes.js";
import { isIdle, NO_PROGRESS } from "./progress.js";
import type { WorkflowContext, WorkflowEvent } from "./types.js";

/** The first outcome stands. */
const failWith = ({ outcome }: WorkflowContext, failure: LocatedFailure): { outcome: Outcome } => ({
  outcome: outcome ?? { phase: "Failed", failure },
});

const admitting = {
  nodesAdmitted: { actions: "admit" },
  decided: { guard: "isThisRound", actions: "noteDecisions" },
} as const;

const tooLate = { deadlinePassed: { target: "#stopping", actions: "failByDeadline" } } as const;

export const workflowMachine = setup({
  types: {} as {
    input: { at: number; workflow?: WorkflowTemplate };
    context: WorkflowContext;
    events: Timed<WorkflowEvent>;
  },

  guards: {
    hasWorkflow: ({ context }) => context.workflow !== undefined,
    usesCache: ({ context }) => context.plan!.cache !== undefined,
    isPaused: ({ context }) => context.paused,
    isUndecided: ({ context }) => context.outcome === undefined,
    isThisRound: ({ context, event }) => event.type === "decided" && event.round === context.round,
    isForcing: ({ context, event }) => event.type === "abortRequested" && event.force === true && !context.forced,
    isForced: ({ context }) => context.forced,
    isHalted: ({ context }) => context.halted,
    hasFailure: ({ context }) => context.firstFailure !== undefined,
    hasNothingLeft: ({ context }) => isIdle(context.progress),
    hasNothingOpen: ({ context }) => context.progress.open + context.progress.openGates === 0,
    isBound: ({ context }) => context.plan !== undefined,
    hasSucceeded: ({ context }) => context.outcome?.phase === "Succeeded",
    wasAborted: ({ context }) => context.outcome?.phase === "Aborted",
  },

  actions: {
    adoptWorkflow: assign(({ event }) => {
      assertEvent(event, "expanded");
      return { workflow: event.workflow, definitions: event.definitions };
    }),
    adoptPlan: assign(({ event }) => {
      assertEvent(event, "bound");
      return { plan: event.plan };
    }),
    noteCache: assign(({ context, event }) => ({ cache: noteCache(context.cache, event) })),
    beginNodes: assign(({ context, event }) => beginNodes(context, event.at)),
    beginFinally: assign(({ context }) => beginFinally(context)),
    admit: assign(({ context, event }) => {
      assertEvent(event, "nodesAdmitted");
      return { progress: advance(context).admit(event.nodes).result() };
    }),
    noteDecisions: assign(({ context, event }) => {
      assertEvent(event, "decided");
      return noteDecisions(context, event.results);
    }),
    noteChildEnd: assign(({ context, event }) => {
      assertEvent(event, "childEnded");
      return noteChildEnd(context, event);
    }),
    scale: assign(({ event }) => {
      assertEvent(event, "scaled");
      return { parallelism: event.parallelism };
    }),
    succeed: assign(({ event }) => {
      assertEvent(event, ["gathered", "cacheHit"]);
      return { outcome: { phase: "Succeeded", outputs: event.outputs } };
    }),
    fail: assign(({ context, event }) => {
      assertEvent(event, ["unresolvable", "gatherFailed"]);
      return failWith(context, event.failure);
    }),
    failByNode: assign(({ context }) => failWith(context, context.firstFailure!)),
    failByDeadline: assign(({ context }) => {
      const message = `the workflow did not finish within its deadline of ${formatDuration(context.plan!.deadlineMs!)}`;
      return failWith(context, context.firstFailure ?? { code: "DeadlineExceeded", blame: "user", message });
    }),
    abort: assign(({ context, event }) => {
      assertEvent(event, "abortRequested");
      return {
        outcome: context.outcome ?? { phase: "Aborted", reason: event.reason },
        forced: context.forced || event.force === true,
        paused: false,
      };
    }),
    conclude: assign(({ context }) => conclude(context)),
    pause: assign({ paused: true }),
    resume: assign({ paused: false }),
    finish: assign({ finishedAt: ({ event }) => event.at }),
  },
}).createMachine({
  id: "workflow",
  context: ({ input }) => ({
    createdAt: input.at,
    workflow: input.workflow,
    progress: NO_PROGRESS,
    round: 0,
    paused: false,
    forced: false,
    halted: false,
    faults: PersistentMap(),
  }),
  initial: "NotStarted",

  on: {
    paused: { guard: and(["isUndecided", not("isPaused")]), actions: "pause" },
    resumed: { guard: and(["isUndecided", "isPaused"]), actions: "resume" },
    scaled: { actions: "scale" },
    childEnded: { actions: "noteChildEnd" },
    cacheClosed: { actions: "noteCache" },
  },

  states: {
    NotStarted: {
      initial: "Generating",
      on: {
        abortRequested: { target: "#stopping", actions: "abort" },
        unresolvable: { target: "#concluding", actions: "fail" },
      },
      states: {
        // Only a dynamic step stays here, while its task makes its workflow.
        Generating: {
          always: { guard: "hasWorkflow", target: "Binding" },
          on: {
            nodesAdmitted: { actions: "admit" },
            childEnded: { target: "Expanding", actions: "noteChildEnd" },
          },
        },
        Expanding: {
          always: { guard: "hasFailure", target: "#concluding", actions: "failByNode" },
          on: { expanded: { target: "Binding", actions: "adoptWorkflow" } },
        },
        Binding: {
          on: {
            bound: { actions: "adoptPlan" },
            // `finally` needs the inputs, so an abort waits for them.
            abortRequested: { actions: "abort" },
          },
          always: [
            { guard: and(["isBound", not("isUndecided")]), target: "#stopping" },
            { guard: and(["isBound", "usesCache"]), target: "CheckingCache" },
            { guard: "isBound", target: "#running" },
          ],
        },
        CheckingCache: {
          entry: "noteCache",
          on: {
            cacheBusy: { actions: "noteCache" },
            cacheMissed: { target: "#running", actions: "noteCache" },
            cacheHit: { target: "#concluding", actions: ["noteCache", "succeed"] },
            ...tooLate,
          },
        },
      },
    },

    Started: {
      initial: "Running",
      on: { abortRequested: { guard: or(["isUndecided", "isForcing"]), target: "#stopping", actions: "abort" } },
      states: {
        Running: {
          id: "running",
          entry: "beginNodes",
          initial: "Admitting",
          on: tooLate,
          always: [
            {
              guard: or(["isHalted", and(["hasNothingLeft", "hasFailure"])]),
              target: "Stopping",
              actions: "failByNode",
            },
            { guard: "hasNothingLeft", target: "Gathering" },
          ],
          states: {
            Admitting: { on: admitting, always: { guard: "isPaused", target: "Paused" } },
            Paused: { always: { guard: not("isPaused"), target: "Admitting" } },
          },
        },
        Gathering: {
          on: {
            gathered: { target: "Finalizing", actions: "succeed" },
            gatherFailed: { target: "Finalizing", actions: "fail" },
          },
        },
        // The open nodes are aborted because their workflow is here.
        Stopping: {
          id: "stopping",
          always: [
            { guard: and(["hasNothingOpen", "isBound", not("isForced")]), target: "Finalizing" },
            { guard: "hasNothingOpen", target: "#concluding" },
          ],
        },
        Finalizing: {
          entry: "beginFinally",
          on: admitting,
          always: { guard: "hasNothingLeft", target: "Concluding" },
        },
        Concluding: {
          id: "concluding",
          entry: "conclude",
          always: [
            { guard: "hasSucceeded", target: "#succeeded" },
            { guard: "wasAborted", target: "#aborted" },
            { target: "#failed" },
          ],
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

export type WorkflowSnapshot = SnapshotFrom<typeof workflowMachine>;
