import { and, assertEvent, assign, not, setup, type SnapshotFrom } from "xstate";
import { formatDuration } from "../../spec/duration.js";
import { LIMITS } from "../../spec/limits.js";
import type { LocatedFailure } from "../../spec/summary.js";
import type { Outcome, Timed } from "../execution.js";
import type { ArrayContext, ArrayEvent } from "./types.js";

const failedWith = (failure: LocatedFailure): { outcome: Outcome } => ({ outcome: { phase: "Failed", failure } });

const isOutOfReach = ({ plan, failed }: ArrayContext): boolean => plan.size - failed < plan.minSuccesses;

/** A failure deep in a shard keeps its own index, if it has one, and the shard becomes a part of its path. */
function inShard(failure: LocatedFailure, shard: string): LocatedFailure {
  if (failure.node === undefined && failure.index === undefined) return { ...failure, index: Number(shard) };
  return { ...failure, node: failure.node === undefined ? shard : `${shard}/${failure.node}` };
}

/** The array fails with its first shard's code, since that is what there is to fix. */
function shortfall({ plan, failed, firstFailure }: ArrayContext): LocatedFailure {
  if (!firstFailure) {
    const message = `it needs ${plan.minSuccesses} successes and has only ${plan.size} shards`;
    return { code: "TooFewShards", blame: "user", message };
  }
  const tolerated = plan.size - plan.minSuccesses;
  const tally = `${failed} of ${plan.size} shards failed${tolerated > 0 ? `, and ${tolerated} may` : ""}`;
  return {
    ...firstFailure,
    message: `${tally}; shard ${firstFailure.node?.split("/")[0] ?? firstFailure.index}: ${firstFailure.message}`,
  };
}

export const arrayMachine = setup({
  types: {} as { input: { at: number }; context: ArrayContext; events: Timed<ArrayEvent> },

  guards: {
    isPaused: ({ context }) => context.paused,
    isUndecided: ({ context }) => context.outcome === undefined,
    isForcing: ({ context, event }) => event.type === "abortRequested" && event.force === true && !context.forced,
    isIdle: ({ context }) => context.open === 0,
    allEnded: ({ context }) => context.succeeded + context.failed === context.plan.size,
    isOutOfReach: ({ context }) => isOutOfReach(context),
    failsFast: ({ context }) => context.plan.failFast || context.plan.minSuccesses > context.plan.size,
    hasTooMuchOutput: ({ context }) => context.outputBytes > LIMITS.arrayOutputBytes,
    isAborted: ({ context }) => context.outcome?.phase === "Aborted",
  },

  actions: {
    adoptPlan: assign(({ event }) => {
      assertEvent(event, "planned");
      const { plan, at } = event;
      return { plan, startedAt: at, succeeded: plan.kept?.count ?? 0, outputBytes: plan.kept?.outputs.bytes ?? 0 };
    }),
    admit: assign(({ context, event }) => {
      assertEvent(event, "shardsAdmitted");
      return { next: event.to, open: context.open + event.count };
    }),
    tally: assign(({ context, event }) => {
      assertEvent(event, "childEnded");
      const open = context.open - 1;
      switch (event.phase) {
        case "Succeeded":
          return {
            open,
            succeeded: context.succeeded + 1,
            outputBytes: context.outputBytes + (event.outputBytes ?? 0),
          };
        case "Aborted":
          return { open, aborted: context.aborted + 1 };
        case "Failed": {
          const firstFailure = context.firstFailure ?? inShard(event.failure!, event.child);
          return { open, failed: context.failed + 1, firstFailure };
        }
      }
    }),
    scale: assign(({ event }) => {
      assertEvent(event, "scaled");
      return { parallelism: event.parallelism };
    }),
    succeed: assign(({ event }) => {
      assertEvent(event, "gathered");
      return { outcome: { phase: "Succeeded", outputs: event.outputs } };
    }),
    fail: assign(({ event }) => {
      assertEvent(event, ["unresolvable", "gatherFailed"]);
      return failedWith(event.failure);
    }),
    failByShortfall: assign(({ context }) => failedWith(shortfall(context))),
    failByOutputSize: assign(() => {
      const message = `the shards' outputs pass ${LIMITS.arrayOutputBytes / 2 ** 20} MiB in all; put large results in files.out`;
      return failedWith({ code: "OutputTooLarge", blame: "user", message });
    }),
    failByDeadline: assign(({ context }) => {
      const message = `the array did not finish within its deadline of ${formatDuration(context.plan.deadlineMs!)}`;
      return failedWith({ code: "DeadlineExceeded", blame: "user", message });
    }),
    abort: assign(({ event }) => {
      assertEvent(event, "abortRequested");
      return { outcome: { phase: "Aborted", reason: event.reason } };
    }),
    noteForce: assign({ forced: ({ event }) => event.type === "abortRequested" && event.force === true }),
    pause: assign({ paused: true }),
    resume: assign({ paused: false }),
    finish: assign({ finishedAt: ({ event }) => event.at }),
  },
}).createMachine({
  id: "array",
  context: ({ input }) => ({
    createdAt: input.at,
    plan: { size: 0, parallelism: 0, minSuccesses: 0, failFast: true },
    paused: false,
    forced: false,
    next: 0,
    open: 0,
    succeeded: 0,
    failed: 0,
    aborted: 0,
    outputBytes: 0,
  }),
  initial: "NotStarted",

  on: {
    abortRequested: { guard: "isUndecided", target: "#stopping", actions: ["abort", "noteForce"] },
    paused: { guard: and(["isUndecided", not("isPaused")]), actions: "pause" },
    resumed: { guard: and(["isUndecided", "isPaused"]), actions: "resume" },
    scaled: { guard: "isUndecided", actions: "scale" },
    childEnded: { actions: "tally" },
  },

  states: {
    NotStarted: {
      on: {
        planned: { target: "Started", actions: "adoptPlan" },
        unresolvable: { target: "#failed", actions: "fail" },
      },
    },

    Started: {
      initial: "Running",
      states: {
        Running: {
          initial: "Admitting",
          on: { deadlinePassed: { target: "Stopping", actions: "failByDeadline" } },
          always: [
            { guard: and(["isOutOfReach", "failsFast"]), target: "Stopping", actions: "failByShortfall" },
            { guard: and(["allEnded", "isOutOfReach"]), target: "#failed", actions: "failByShortfall" },
            { guard: "hasTooMuchOutput", target: "Stopping", actions: "failByOutputSize" },
            { guard: "allEnded", target: "Gathering" },
          ],
          states: {
            Admitting: {
              on: { shardsAdmitted: { actions: "admit" } },
              always: { guard: "isPaused", target: "Paused" },
            },
            Paused: { always: { guard: not("isPaused"), target: "Admitting" } },
          },
        },
        Gathering: {
          on: {
            gathered: { target: "#succeeded", actions: "succeed" },
            gatherFailed: { target: "#failed", actions: "fail" },
          },
        },
        // Shards are aborted because their array is here, a bounded batch at a time.
        Stopping: {
          id: "stopping",
          on: { abortRequested: { guard: "isForcing", actions: "noteForce" } },
          always: [
            { guard: and(["isIdle", "isAborted"]), target: "#aborted" },
            { guard: "isIdle", target: "#failed" },
          ],
        },
      },
    },

    Terminal: {
      initial: "Succeeded",
      entry: "finish",
      states: { Succeeded: { id: "succeeded" }, Failed: { id: "failed" }, Aborted: { id: "aborted" } },
    },
  },
});

export type ArraySnapshot = SnapshotFrom<typeof arrayMachine>;
