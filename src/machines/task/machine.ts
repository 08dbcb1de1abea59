import { and, assertEvent, assign, not, setup, type SnapshotFrom } from "xstate";
import { noteCache } from "../cache.js";
import type { Deadline, Outcome, Timed } from "../execution.js";
import {
  amend,
  conclude,
  currentAttempt,
  failAttempt,
  failByDeadline,
  noteSighting,
  queueAttempt,
  startTime,
} from "./attempts.js";
import type { TaskContext, TaskEvent, TaskInput } from "./types.js";

const task = setup({
  types: {} as { input: TaskInput; context: TaskContext; events: Timed<TaskEvent> },

  guards: {
    hasPolicy: ({ context }) => context.policy !== undefined,
    usesCache: ({ context }) => context.policy?.cache !== undefined,
    isPaused: ({ context }) => context.paused,
    isUndecided: ({ context }) => context.outcome === undefined,
    /** A late event of an earlier attempt never touches a later one. */
    isCurrent: ({ context, event }) => "attempt" in event && event.attempt === currentAttempt(context)?.number,
    isActive: ({ context }) => currentAttempt(context)?.active === true,
    isUnlocated: ({ context }) => currentAttempt(context)?.resource === undefined,
    passed: ({ context, event }, name: Deadline["name"]) =>
      event.type === "deadlinePassed" &&
      event.name === name &&
      (event.attempt === undefined || event.attempt === currentAttempt(context)?.number),
    reports: ({ context, event }, phase: "queued" | "initializing" | "running") =>
      event.type === "progressed" && event.phase === phase && event.attempt === currentAttempt(context)?.number,
    /** Only changes are logged, so a sighting that says nothing new is no event. */
    isNews: ({ context, event }) => {
      assertEvent(event, "progressed");
      const { wait, recheckAt, evidence } = currentAttempt(context)!;
      return (
        event.plugin !== undefined ||
        event.wait?.message !== wait?.message ||
        event.wait?.reason !== wait?.reason ||
        event.recheckAt !== recheckAt ||
        event.evidence?.node !== evidence?.node
      );
    },
    isNewDelay: ({ context, event }, reason?: string) =>
      event.type === "createDelayed" &&
      event.attempt === currentAttempt(context)?.number &&
      event.reason !== currentAttempt(context)?.wait?.reason &&
      (reason === undefined || event.reason === reason),
    endsAs: ({ context }, phase: Outcome["phase"]) => context.outcome?.phase === phase,
  },

  actions: {
    adoptPolicy: assign(({ event }) => {
      assertEvent(event, "policyResolved");
      return { policy: event.policy };
    }),
    // The first attempt of a task with a literal policy opens before any event.
    queueAttempt: assign(({ context, event }) => queueAttempt(context, event.at ?? context.createdAt)),
    noteCache: assign(({ context, event }) => ({ cache: noteCache(context.cache, event) })),
    allowCreate: assign(({ context }) => amend(context, currentAttempt(context)!.number, { active: true })),
    noteDelay: assign(({ context, event }) => {
      assertEvent(event, "createDelayed");
      const { attempt, reason, message, at } = event;
      const earlier = reason === "Quota" ? undefined : context.attempts[attempt]!.refusedAt;
      return amend(context, attempt, {
        wait: { reason, message },
        refusedAt: earlier ?? (reason === "CreateRefused" ? at : undefined),
      });
    }),
    noteResource: assign(({ context, event }) => {
      assertEvent(event, "created");
      const { attempt, resource, at: createdAt, wait, plugin } = event;
      return { plugin, ...amend(context, attempt, { resource, createdAt, wait }) };
    }),
    notePluginState: assign(({ context, event }) => ({
      plugin: ("plugin" in event ? event.plugin : undefined) ?? context.plugin,
    })),
    noteProgress: assign(({ context, event }) => {
      assertEvent(event, "progressed");
      const { attempt, wait, recheckAt, evidence, at } = event;
      const startedAt = event.phase === "running" ? startTime(context.attempts[attempt]!, evidence, at) : undefined;
      return {
        plugin: event.plugin ?? context.plugin,
        ...amend(context, attempt, { wait, recheckAt, evidence, startedAt }),
      };
    }),
    noteCompletion: assign(({ context, event }) => {
      assertEvent(event, "completed");
      const seen = noteSighting(context, event.evidence, event.active);
      return {
        plugin: event.plugin ?? context.plugin,
        ...amend(seen, event.attempt, { outputsIn: event.outputsIn, wait: undefined }),
      };
    }),
    succeed: assign(({ context, event }) => {
      assertEvent(event, ["succeeded", "collected", "cacheHit"]);
      const seen = event.type === "succeeded" ? noteSighting(context, event.evidence, event.active) : context;
      return conclude(seen, event.at, { phase: "Succeeded", outputs: event.outputs });
    }),
    failAttempt: assign(({ context, event }) => {
      assertEvent(event, ["failed", "collectFailed", "unresolvable"]);
      const seen = event.type === "failed" ? noteSighting(context, event.evidence, event.active) : context;
      return failAttempt(seen, event.at, event.failure, event.type === "unresolvable" || event.permanent);
    }),
    failByDeadline: assign(({ context, event }) => {
      assertEvent(event, "deadlinePassed");
      return failByDeadline(context, event.at, event.name);
    }),
    abort: assign(({ context, event }) => {
      assertEvent(event, "abortRequested");
      return conclude(context, event.at, { phase: "Aborted", reason: event.reason });
    }),
    noteStopped: assign(({ context, event }) =>
      noteSighting(context, "evidence" in event ? event.evidence : undefined, false),
    ),
    noteDeletion: assign(({ context, event }) => {
      assertEvent(event, "deleted");
      return amend(context, event.attempt, { deleted: { savedLogs: event.savedLogs } });
    }),
    noteRemoval: assign(({ context, event }) => {
      assertEvent(event, "removed");
      return amend(context, event.attempt, { removed: true, warnings: event.warnings });
    }),
    noteRelease: assign(({ context, event }) => {
      assertEvent(event, "tokenReleased");
      return amend(context, event.attempt, { owesToken: false });
    }),
    pause: assign({ paused: true }),
    resume: assign({ paused: false }),
    finish: assign({ finishedAt: ({ event }) => event.at }),
  },
});

const guardWith =
  <Type extends string>(type: Type) =>
  <const Params>(params: Params): { type: Type; params: Params } => ({ type, params });
const passed = guardWith("passed");
const reports = guardWith("reports");
const endsAs = guardWith("endsAs");
const isNewDelay = guardWith("isNewDelay");

/** However an attempt ends badly, it goes through Stopping, which lets nothing follow while it may still run. */
const failedAttempt = { guard: "isCurrent", target: "#stopping", actions: "failAttempt" } as const;
const tooSlowToStart = { guard: passed("queueTimeout"), target: "#stopping", actions: "failByDeadline" } as const;

/** The verdicts that end an attempt, from any state in which it has a resource and no outcome. */
const verdicts = {
  succeeded: { guard: "isCurrent", target: "#succeeded", actions: ["succeed", "notePluginState"] },
  completed: { guard: "isCurrent", target: "#collecting", actions: "noteCompletion" },
  failed: { ...failedAttempt, actions: ["failAttempt", "notePluginState"] },
} as const;

export const taskMachine = task.createMachine({
  id: "task",
  context: ({ input }) => ({
    createdAt: input.at,
    policy: input.policy,
    attempts: [],
    paused: false,
    outcome: undefined,
  }),
  initial: "NotStarted",

  on: {
    abortRequested: { guard: "isUndecided", target: "#stopping", actions: "abort" },
    paused: { guard: and(["isUndecided", not("isPaused")]), actions: "pause" },
    resumed: { guard: and(["isUndecided", "isPaused"]), actions: "resume" },
    deadlinePassed: [
      { guard: and([passed("deadline"), "isUndecided"]), target: "#stopping", actions: "failByDeadline" },
      { guard: and([passed("stop"), "isActive"]), actions: "noteStopped" },
    ],
    // Clean-up goes on beside later attempts, and after Terminal, which is why that is no final state.
    deleted: { actions: "noteDeletion" },
    removed: { actions: "noteRemoval" },
    tokenReleased: { actions: "noteRelease" },
    cacheClosed: { actions: "noteCache" },
    pluginMigrated: { actions: "notePluginState" },
  },

  states: {
    NotStarted: {
      initial: "Preparing",
      states: {
        Preparing: {
          always: [
            { guard: "usesCache", target: "CheckingCache" },
            { guard: "hasPolicy", target: "WaitingForToken" },
          ],
          on: {
            policyResolved: { actions: "adoptPolicy" },
            unresolvable: { target: "#failed", actions: "failAttempt" },
          },
        },
        CheckingCache: {
          entry: "noteCache",
          on: {
            cacheBusy: { actions: "noteCache" },
            cacheMissed: { target: "WaitingForToken", actions: "noteCache" },
            cacheHit: { target: "#succeeded", actions: ["noteCache", "succeed"] },
            unresolvable: { target: "#failed", actions: "failAttempt" },
          },
        },
        WaitingForToken: {
          entry: "queueAttempt",
          always: { guard: "isPaused", target: "Paused" },
          on: {
            tokenGranted: { guard: "isCurrent", target: "#acquired", actions: "allowCreate" },
            // A release that a pause set off says nothing of the request that followed it.
            tokenReleased: { guard: "isCurrent" },
            failed: failedAttempt,
            deadlinePassed: tooSlowToStart,
          },
        },
        Paused: {
          always: { guard: not("isPaused"), target: "WaitingForToken" },
        },
        BackingOff: {
          id: "backingOff",
          on: { deadlinePassed: { guard: passed("backoff"), target: "WaitingForToken" } },
        },
      },
    },

    AllocationTokenAcquired: {
      id: "acquired",
      initial: "Creating",
      on: {
        created: { guard: "isCurrent", target: "Started", actions: "noteResource" },
        createDelayed: [
          { guard: isNewDelay("Quota"), target: ".WaitingForQuota", actions: "noteDelay" },
          { guard: isNewDelay("CreateRefused"), target: ".Refused", actions: "noteDelay" },
          { guard: isNewDelay(undefined), target: ".Creating", actions: "noteDelay" },
        ],
        failed: failedAttempt,
        deadlinePassed: tooSlowToStart,
      },
      states: {
        Creating: {},
        WaitingForQuota: {},
        Refused: {
          on: { deadlinePassed: { guard: passed("refusal"), target: "#stopping", actions: "failByDeadline" } },
        },
      },
    },

    Started: {
      initial: "Queued",
      states: {
        // Sightings come late and out of order, so these three only move forward.
        Queued: {
          on: {
            ...verdicts,
            progressed: [
              { guard: reports("running"), target: "Running", actions: "noteProgress" },
              { guard: reports("initializing"), target: "Initializing", actions: "noteProgress" },
              { guard: and([reports("queued"), "isNews"]), actions: "noteProgress" },
            ],
            deadlinePassed: tooSlowToStart,
          },
        },
        Initializing: {
          on: {
            ...verdicts,
            progressed: [
              { guard: reports("running"), target: "Running", actions: "noteProgress" },
              { guard: and([reports("initializing"), "isNews"]), actions: "noteProgress" },
            ],
            deadlinePassed: tooSlowToStart,
          },
        },
        Running: {
          on: {
            ...verdicts,
            progressed: { guard: and([reports("running"), "isNews"]), actions: "noteProgress" },
            deadlinePassed: { guard: passed("timeout"), target: "Stopping", actions: "failByDeadline" },
          },
        },
        Collecting: {
          id: "collecting",
          on: {
            collected: { guard: "isCurrent", target: "#succeeded", actions: "succeed" },
            collectFailed: failedAttempt,
            stopped: { guard: and(["isCurrent", "isActive"]), actions: "noteStopped" },
          },
        },
        Stopping: {
          id: "stopping",
          on: {
            // The create that was in flight when the attempt was closed.
            created: { guard: and(["isCurrent", "isUnlocated"]), actions: "noteResource" },
            stopped: { guard: "isCurrent", actions: "noteStopped" },
          },
          always: [
            { guard: and([not("isActive"), "isUndecided"]), target: "#backingOff" },
            { guard: and([not("isActive"), endsAs("Failed")]), target: "#failed" },
            { guard: and([not("isActive"), endsAs("Aborted")]), target: "#aborted" },
          ],
        },
      },
    },

    Terminal: {
      initial: "Succeeded",
      entry: "finish",
      states: {
        Succeeded: {
          id: "succeeded",
          // The result does not wait for sidecars, but the token does.
          on: { stopped: { guard: and(["isCurrent", "isActive"]), actions: "noteStopped" } },
        },
        Failed: { id: "failed" },
        Aborted: { id: "aborted" },
      },
    },
  },
});

export type TaskSnapshot = SnapshotFrom<typeof taskMachine>;
