import { assertEvent, assign, setup, type SnapshotFrom } from "xstate";
import { durationMs } from "../../spec/duration.js";
import type { PipelineSpec } from "../../spec/pipeline.js";
import type { Timed } from "../execution.js";
import { outcomeOfDeletion } from "../standing.js";
import { isHealthy, isIdle, isSameProblem, lastingDeadline, troubleOf } from "./health.js";
import type { PipelineContext, PipelineEvent } from "./types.js";

const NO_WORKERS = { ready: 0, problem: undefined, since: undefined, lasted: false, crash: undefined };

/** An update keeps the workers that the backlog called for, as far as the new bounds allow. */
function sizeOf(
  { replicas = 1, autoscale }: PipelineSpec,
  current: number,
): Pick<PipelineContext, "scaling" | "replicas" | "measured"> {
  if (!autoscale) return { scaling: undefined, replicas, measured: false };
  const { stream, consumer, min = 0, max = Math.max(min, 1), messagesPerWorker = 1, idleAfter = "1m" } = autoscale;
  return {
    scaling: { stream, consumer, min, max, messagesPerWorker, idleAfterMs: durationMs(idleAfter) },
    replicas: Math.min(Math.max(current, min), max),
    measured: false,
  };
}

const crashing = { guard: "isTroubled", target: "Crashing" } as const;
const standingBy = { guard: "isIdle", target: "Standby" } as const;
const running = { guard: "isHealthy", target: "Running" } as const;

const whileAlive = {
  applied: { guard: "isThisRound", actions: "noteApplied" },
  applyDelayed: { guard: "isNewRefusal", actions: "noteRefusal" },
  drifted: { guard: "isThisRound", actions: "nextRound" },
  workersSeen: { guard: "isNews", actions: "noteWorkers" },
  scaled: { actions: ["resize", "nextRound"] },
  deleteRequested: { target: "Deleting", actions: "end" },
  abortRequested: { target: "Deleting", actions: "end" },
} as const;

const whileWorking = {
  ...whileAlive,
  updated: { target: "Restarting", actions: ["adoptSpec", "nextVersion", "nextRound"] },
  paused: { target: "Paused", actions: "nextRound" },
  applyFailed: { guard: "isThisRound", target: "Failed", actions: "fail" },
  autoscaled: { guard: "isThisVersion", actions: "autoscale" },
  backlogUnreadable: { guard: "isThisVersion", actions: "noteUnreadable" },
  deadlinePassed: { guard: "hasLasted", actions: "noteLasted" },
} as const;

const whileSteady = { ...whileWorking, drifted: { ...whileAlive.drifted, target: "Restarting" } } as const;

/** Keeps a Deployment of workers. Its states follow from what was written and what was seen, so each heals by itself. */
export const pipelineMachine = setup({
  types: {} as { input: { at: number; spec: PipelineSpec }; context: PipelineContext; events: Timed<PipelineEvent> },

  guards: {
    isThisRound: ({ context, event }) => "round" in event && event.round === context.round,
    isThisVersion: ({ context, event }) => "version" in event && event.version === context.version,
    isNewRefusal: ({ context, event }) =>
      event.type === "applyDelayed" && event.round === context.round && event.reason !== context.refusal?.reason,
    isNews: ({ context, event }) =>
      event.type === "workersSeen" &&
      event.version === context.version &&
      (event.ready !== context.ready || !isSameProblem(event.problem, context.problem)),
    hasLasted: ({ context, event }) => event.at >= (lastingDeadline(context)?.at ?? Infinity),
    isTroubled: ({ context }) => troubleOf(context) !== undefined,
    hasOtherTrouble: ({ context }) => (troubleOf(context) ?? context.crash)?.message !== context.crash?.message,
    isIdle: ({ context }) => isIdle(context),
    isHealthy: ({ context }) => isHealthy(context),
    wantsWorkers: ({ context }) => context.replicas > 0,
    hasFailed: ({ context }) => context.failure !== undefined,
    failsFirst: ({ context, event }) => "round" in event && event.round === context.round && !context.failure,
  },

  actions: {
    adoptSpec: assign(({ context, event }) => {
      assertEvent(event, "updated");
      return sizeOf(event.document.spec, context.replicas);
    }),
    nextVersion: assign(({ context }) => ({
      ...NO_WORKERS,
      version: context.version + 1,
      refusal: undefined,
      unreadable: undefined,
      failure: undefined,
    })),
    nextRound: assign({ round: ({ context }) => context.round + 1 }),
    noteApplied: assign(({ context, event }) => {
      assertEvent(event, "applied");
      const { round, at, deployment } = event;
      return { applied: { round, at, deployment }, refusal: undefined, startedAt: context.startedAt ?? at };
    }),
    noteRefusal: assign(({ event }) => {
      assertEvent(event, "applyDelayed");
      return { refusal: { reason: event.reason, message: event.message } };
    }),
    fail: assign(({ event }) => {
      assertEvent(event, "applyFailed");
      return { failure: event.failure, refusal: undefined };
    }),
    noteWorkers: assign(({ context, event }) => {
      assertEvent(event, "workersSeen");
      const { ready, problem, at } = event;
      const since = problem || ready > 0 ? at : undefined;
      const goesOn = isSameProblem(problem, context.problem) && since !== undefined && context.since !== undefined;
      return goesOn ? { ready } : { ready, problem, since, lasted: false };
    }),
    noteLasted: assign({ lasted: true }),
    noteCrash: assign(({ context }) => {
      const { reason, message } = troubleOf(context)!;
      return { crash: { reason, message } };
    }),
    forgetCrash: assign({ crash: undefined }),
    resize: assign(({ event }) => {
      assertEvent(event, "scaled");
      return { replicas: event.parallelism };
    }),
    autoscale: assign(({ context, event }) => {
      assertEvent(event, "autoscaled");
      const round = context.round + Number(event.replicas !== context.replicas);
      return { replicas: event.replicas, round, measured: true, unreadable: undefined };
    }),
    noteUnreadable: assign(({ event }) => {
      assertEvent(event, "backlogUnreadable");
      return { unreadable: { reason: "BacklogUnreadable", message: event.message } };
    }),
    end: assign(({ event }) => ({ outcome: outcomeOfDeletion(event), deletedAt: event.at })),
    finish: assign(({ event }) => ({ ...NO_WORKERS, finishedAt: event.at })),
  },
}).createMachine({
  id: "pipeline",
  context: ({ input }) => ({ createdAt: input.at, version: 1, round: 0, ...sizeOf(input.spec, 0), ...NO_WORKERS }),
  initial: "Starting",
  states: {
    Starting: { always: [crashing, standingBy, running], on: whileWorking },
    Running: { always: [crashing, standingBy], on: whileSteady },
    Standby: { always: [crashing, { guard: "wantsWorkers", target: "Starting" }], on: whileSteady },
    Crashing: {
      entry: "noteCrash",
      exit: "forgetCrash",
      always: [{ guard: "hasOtherTrouble", actions: "noteCrash" }, standingBy, running],
      on: whileWorking,
    },
    Restarting: { always: [crashing, standingBy, running], on: whileWorking },
    Paused: {
      on: {
        ...whileAlive,
        updated: { actions: whileWorking.updated.actions },
        // The workers of the version before still have to be stopped.
        applyFailed: { guard: "failsFirst", actions: ["fail", "nextRound"] },
        resumed: [
          { guard: "hasFailed", target: "Restarting", actions: ["nextVersion", "nextRound"] },
          { target: "Starting", actions: "nextRound" },
        ],
      },
    },
    // This version can never run. Any workers of the one before go on as they are.
    Failed: {
      on: {
        ...whileAlive,
        updated: whileWorking.updated,
        paused: whileWorking.paused,
        resumed: { target: "Restarting", actions: ["nextVersion", "nextRound"] },
      },
    },
    Deleting: { on: { workersRemoved: "Deleted" } },
    Deleted: { entry: "finish" },
  },
});

export type PipelineSnapshot = SnapshotFrom<typeof pipelineMachine>;
