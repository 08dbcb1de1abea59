import {
  earliest,
  stateName,
  type Behaviour,
  type Deadline,
  type Effect,
  type Intent,
  type Status,
} from "../execution.js";
import { cacheEffect } from "../cache.js";
import { currentAttempt } from "./attempts.js";
import { taskMachine, type TaskSnapshot } from "./machine.js";
import type { Attempt, TaskContext, TaskEvent } from "./types.js";

/** What the current attempt needs in order to go forward. */
function forwardEffect(state: string, context: TaskContext): Effect | undefined {
  const attempt = context.attempts.length - 1;
  if (state === "NotStarted.Preparing") return { type: "resolvePolicy" };
  if (state === "NotStarted.WaitingForToken" && context.policy!.pool) return { type: "acquireToken", attempt };
  if (state.startsWith("AllocationTokenAcquired")) return { type: "launch", attempt };
  if (state === "Started.Collecting") return { type: "collect", attempt };
  return cacheEffect(state, context.cache);
}

/** What a closed attempt has left behind. A create may have been in flight, so one with no resource is looked for. */
function cleanUpEffect({ number: attempt, closed, active, resource, removed }: Attempt): Effect | undefined {
  if (!closed || removed) return undefined;
  if (active) return { type: resource ? "stop" : "locate", attempt };
  return resource && { type: "remove", attempt };
}

function deadlineOf(state: string, context: TaskContext): Deadline | undefined {
  const { policy, createdAt, retryAt, outcome } = context;
  const current = currentAttempt(context);
  if (!policy) return undefined;
  const after = (name: Deadline["name"], from: number | undefined, ms: number | undefined): Deadline | undefined =>
    from === undefined || ms === undefined ? undefined : { name, attempt: current?.number, at: from + ms };
  const running = state === "Started.Running";
  const watched = running || state === "Started.Queued" || state === "Started.Initializing";
  const starting = (watched && !running) || state === "NotStarted.WaitingForToken" || state.startsWith("Alloc");
  return earliest([
    // A pod that has succeeded keeps its result, however long storing that takes.
    !outcome && state !== "Started.Collecting" && after("deadline", createdAt, policy.deadlineMs),
    state === "NotStarted.BackingOff" && after("backoff", retryAt, 0),
    starting && after("queueTimeout", current?.queuedAt, policy.queueTimeoutMs),
    state === "AllocationTokenAcquired.Refused" && after("refusal", current?.refusedAt, policy.refusalMs),
    watched && after("recheck", current?.recheckAt, 0),
    running && after("timeout", current?.startedAt, policy.timeoutMs),
    current?.active && after("stop", current.stopBy, 0),
  ]);
}

function intent({ value, context }: TaskSnapshot): Intent {
  const state = stateName(value);
  const effects: Effect[] = [];
  const forward = forwardEffect(state, context);
  if (forward) effects.push(forward);
  for (const attempt of context.attempts) {
    const cleanUp = cleanUpEffect(attempt);
    if (cleanUp) effects.push(cleanUp);
    const asking = forward?.type === "acquireToken" && forward.attempt === attempt.number;
    if (attempt.owesToken && !attempt.active && !asking)
      effects.push({ type: "releaseToken", attempt: attempt.number });
  }
  return { effects, deadline: deadlineOf(state, context) };
}

export function taskStatus(state: string, context: TaskContext): Status {
  const outcome = context.finishedAt === undefined ? undefined : context.outcome;
  const started = context.attempts.some((attempt) => attempt.startedAt !== undefined);
  return {
    phase: outcome?.phase ?? (started ? "Running" : "Pending"),
    outcome,
    ending: context.outcome !== undefined,
    paused: context.paused,
    launching: state === "AllocationTokenAcquired.Creating",
    clean:
      !context.cache?.open &&
      context.attempts.every((each) => !each.owesToken && !each.active && (each.removed || !each.resource)),
  };
}

export const taskBehaviour: Behaviour<typeof taskMachine, TaskEvent> = {
  machine: taskMachine,
  status: ({ value, context }) => taskStatus(stateName(value), context),
  intent,
  step: ({ value, context }) =>
    !context.policy?.pool && stateName(value) === "NotStarted.WaitingForToken"
      ? { type: "tokenGranted", attempt: context.attempts.length - 1 }
      : undefined,
};
