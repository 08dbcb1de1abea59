import { formatDuration } from "../../spec/duration.js";
import type { Blame, Failure } from "../../spec/failure.js";
import type { Evidence } from "../../spec/verdict.js";
import type { Deadline, Outcome } from "../execution.js";
import { backoffMs } from "./policy.js";
import type { Attempt, TaskContext } from "./types.js";

/** Kubernetes' own default, for a resource that we have not seen. */
const DEFAULT_GRACE_MS = 30_000;

/** Kubernetes gives times in whole seconds, rounded down. */
const CLOCK_GRAIN_MS = 1000;

/** With every field, so that all attempts have one shape, which is several times as quick to copy. */
const BLANK_ATTEMPT: Attempt = {
  number: 0,
  queuedAt: 0,
  owesToken: false,
  active: false,
  closed: false,
  deleted: undefined,
  removed: false,
  resource: undefined,
  createdAt: undefined,
  startedAt: undefined,
  finishedAt: undefined,
  wait: undefined,
  refusedAt: undefined,
  recheckAt: undefined,
  stopBy: undefined,
  outputsIn: undefined,
  evidence: undefined,
  failure: undefined,
  warnings: undefined,
};

type Change = Partial<TaskContext>;

export function currentAttempt(context: TaskContext): Attempt | undefined {
  return context.attempts.at(-1);
}

export function amend(context: TaskContext, number: number, change: Partial<Attempt>): Pick<TaskContext, "attempts"> {
  return { attempts: context.attempts.with(number, { ...context.attempts[number]!, ...change }) };
}

/** Opens the next attempt, or takes up again the one that a pause interrupted. */
export function queueAttempt(context: TaskContext, at: number): Change {
  const current = currentAttempt(context);
  const owesToken = context.policy!.pool !== undefined;
  if (current && !current.closed) return amend(context, current.number, { queuedAt: at, owesToken });
  const number = context.attempts.length;
  return { attempts: [...context.attempts, { ...BLANK_ATTEMPT, number, queuedAt: at, owesToken }], retryAt: undefined };
}

/** The resource's own time where we saw it late, as after an outage, and otherwise ours, which is finer. */
export function startTime(attempt: Attempt, evidence: Evidence | undefined, at: number): number {
  if (attempt.startedAt !== undefined) return attempt.startedAt;
  if (evidence?.startedAt === undefined) return at;
  return Math.max(attempt.createdAt ?? 0, Math.min(at, evidence.startedAt + CLOCK_GRAIN_MS));
}

export function noteSighting(context: TaskContext, evidence: Evidence | undefined, active: boolean): TaskContext {
  const attempt = currentAttempt(context);
  if (!attempt) return context;
  const startedAt = attempt.startedAt ?? evidence?.startedAt;
  return {
    ...context,
    ...amend(context, attempt.number, { active, startedAt, evidence: evidence ?? attempt.evidence }),
  };
}

function closeAttempt(context: TaskContext, at: number, failure?: Failure): Change {
  const attempt = currentAttempt(context);
  if (!attempt || attempt.closed) return {};
  const graceMs = attempt.resource?.graceMs ?? DEFAULT_GRACE_MS;
  const stopBy = attempt.active ? at + graceMs + context.policy!.stopMarginMs : undefined;
  return amend(context, attempt.number, { closed: true, finishedAt: at, failure, stopBy, wait: undefined });
}

/** Ends the current attempt, and the task with it. */
export function conclude(context: TaskContext, at: number, outcome: Outcome): TaskContext {
  return { ...context, ...closeAttempt(context, at), outcome, retryAt: undefined };
}

export function failuresBlamedOn(context: TaskContext, blame: Blame): number {
  return context.attempts.filter((attempt) => attempt.failure?.blame === blame).length;
}

/** Ends the current attempt. The task ends too, unless the budget of whoever is to blame has a retry left. */
export function failAttempt(context: TaskContext, at: number, failure: Failure, permanent: boolean): TaskContext {
  const attempt = currentAttempt(context);
  const failed = { ...context, ...closeAttempt(context, at, failure) };
  const budget = failure.blame === "user" ? context.policy?.retries : context.policy?.systemRetries;
  if (!permanent && failuresBlamedOn(failed, failure.blame) <= (budget ?? 0)) {
    return { ...failed, retryAt: at + backoffMs(context.policy!, context.attempts.length) };
  }
  const located = { ...failure, attempt: attempt?.number, pod: attempt?.resource?.name };
  return { ...failed, retryAt: undefined, outcome: { phase: "Failed", failure: located } };
}

export function failByDeadline(context: TaskContext, at: number, name: Deadline["name"]): TaskContext {
  const policy = context.policy!;
  const { wait, active } = currentAttempt(context) ?? {};
  const fail = (code: string, message: string, permanent: boolean): TaskContext =>
    failAttempt(context, at, { code, blame: "user", message }, permanent);
  switch (name) {
    case "timeout":
      return fail("TimedOut", `it ran for longer than its timeout of ${formatDuration(policy.timeoutMs!)}`, false);
    case "queueTimeout": {
      const forToken = policy.pool && !active ? `: it was waiting for the tokens of pool ${policy.pool.name}` : "";
      const cause = wait ? `: ${wait.reason}: ${wait.message}` : forToken;
      return fail("QueueTimeout", `it did not start within ${formatDuration(policy.queueTimeoutMs!)}${cause}`, false);
    }
    case "refusal":
      return fail("CreateRefused", wait!.message, true);
    default:
      return fail(
        "DeadlineExceeded",
        `it did not finish within its deadline of ${formatDuration(policy.deadlineMs!)}`,
        true,
      );
  }
}
