import type { AttemptSummary, ExecutionSummary, Waiting } from "../../spec/summary.js";
import { clip } from "../../spec/text.js";
import { cacheWaiting } from "../cache.js";
import { isoTime } from "../execution.js";
import { summaryHead } from "../outcome.js";
import { currentAttempt } from "./attempts.js";
import { taskStatus } from "./intent.js";
import type { Attempt, TaskContext } from "./types.js";

/** Older ones are shortened, so that a summary always fits in a message. */
const ATTEMPTS_IN_FULL = 10;

export function taskSummary(state: string, context: TaskContext): ExecutionSummary {
  const status = taskStatus(state, context);
  const startedAt = context.attempts.find((attempt) => attempt.startedAt !== undefined)?.startedAt;
  return {
    ...summaryHead(state, status, { startedAt, ...context }),
    waiting: taskWaiting(state, context),
    paused: (context.paused && !status.outcome) || undefined,
    cache: context.cache?.lookup,
    attempts: context.attempts.filter((attempt) => attempt.resource ?? attempt.failure).map(attemptSummary),
  };
}

function attemptSummary(attempt: Attempt, position: number, all: Attempt[]): AttemptSummary {
  const { evidence, failure } = attempt;
  const inFull = position >= all.length - ATTEMPTS_IN_FULL;
  return {
    attempt: attempt.number,
    pod: attempt.resource?.name,
    node: evidence?.node,
    exitCode: evidence?.exitCode,
    imageDigest: evidence?.imageDigest,
    memory: evidence?.memory,
    createdAt: isoTime(attempt.createdAt),
    startedAt: isoTime(attempt.startedAt),
    finishedAt: isoTime(attempt.finishedAt),
    failure: failure && (inFull ? failure : { ...failure, message: clip(failure.message, 200) }),
    warnings: inFull ? attempt.warnings : undefined,
  };
}

export function taskWaiting(state: string, context: TaskContext): Waiting | undefined {
  const attempt = currentAttempt(context);
  const { policy } = context;
  if (!attempt || !policy) return cacheWaiting(state, context.cache);
  switch (state) {
    case "NotStarted.Paused":
      return { reason: "Paused", message: "it starts no attempt until it is resumed" };
    case "NotStarted.WaitingForToken": {
      const { pool } = policy;
      return pool && { reason: "Token", message: `it needs ${pool.tokens} of the tokens of pool ${pool.name}` };
    }
    case "NotStarted.BackingOff":
      return {
        reason: "Backoff",
        message: `attempt ${attempt.number} failed with ${attempt.failure!.code}`,
        until: isoTime(context.retryAt),
      };
    case "AllocationTokenAcquired.Refused":
      return { ...attempt.wait!, until: isoTime(attempt.refusedAt! + policy.refusalMs) };
    case "Started.Stopping":
      return {
        reason: "Stopping",
        message: `attempt ${attempt.number} has not stopped yet`,
        until: isoTime(attempt.stopBy),
      };
    case "Started.Collecting":
      return { reason: "Collecting", message: "its outputs are being stored" };
    default:
      return attempt.wait && { ...attempt.wait, until: isoTime(attempt.recheckAt) };
  }
}
