import type { Failure } from "../spec/failure.js";
import { isFinished, type AttemptSummary, type Cause, type ExecutionSummary } from "../spec/summary.js";
import { FAILURES, WAITS } from "./reasons.js";
import { count, describeIndexes, describeShares, oneLine, plural, runArguments } from "./wording.js";

export interface Explanation {
  /** One sentence. */
  cause: string;
  evidence: string[];
  /** What to do, most useful first. Commands are in backticks. */
  next: string[];
}

/** A run's summary, or a shard's with the run's name and the index. */
export type Subject = ExecutionSummary & { namespace: string; name: string; index?: number };

const SHOWN_ATTEMPTS = 5;

export function why(subject: Subject): Explanation {
  return subject.parallelism === undefined ? explainTask(subject) : explainArray(subject);
}

function explainTask(task: Subject): Explanation {
  const { phase, failure, waiting, attempts = [] } = task;
  const hidden = attempts.length - SHOWN_ATTEMPTS;
  const evidence = [
    ...(hidden > 0 ? [`${plural(hidden, "earlier attempt")} failed.`] : []),
    ...attempts.slice(-SHOWN_ATTEMPTS).flatMap(describeAttempt),
  ];
  const shard = task.index === undefined ? "" : ` --index ${task.index}`;
  const logs = attempts.some((each) => each.startedAt)
    ? [`Read its output: \`sortie logs ${runArguments(task)}${shard}\``]
    : [];
  const recover = `Run it again: \`sortie recover ${runArguments(task)}\`, with \`--set path=value\` for any change.`;

  if (phase === "Succeeded") {
    const retried = attempts.length > 1 ? ` after ${plural(attempts.length - 1, "failed attempt")}` : "";
    return { cause: `It succeeded${retried}.`, evidence, next: [] };
  }
  if (phase === "Aborted") {
    return { cause: sentence("It was aborted", task.abortReason), evidence, next: [...logs, recover] };
  }
  if (failure && phase === "Failed") {
    const reason = FAILURES.get(failure.code);
    return {
      cause: describeFailure("It", failure),
      evidence: [...evidence, `The blame is the ${failure.blame === "user" ? "task" : "system"}'s.`],
      next: [...(reason ? [reason.next] : []), ...logs, recover],
    };
  }
  if (waiting) {
    const wait = explainWait(task);
    return { cause: wait.cause, evidence: [...wait.evidence, ...evidence], next: wait.next };
  }
  return { cause: `It is in state ${task.state}, and waits for nothing.`, evidence, next: logs };
}

function explainArray(array: Subject): Explanation {
  const { phase, counts, failure, waiting, causes = [] } = array;
  const unexplained = counts.failed - causes.reduce((sum, cause) => sum + cause.count, 0);
  const some = (number: number, what: string): string[] => (number > 0 ? [`${count(number)} ${what}`] : []);
  const cause = [
    `${count(counts.succeeded)} succeeded`,
    ...causes.map((each) => `${count(each.count)} ${nameOf(each)} (${describeIndexes(each.indexes, each.count)})`),
    ...some(unexplained, "failed in other ways"),
    ...some(counts.aborted, "aborted"),
    ...some(counts.running, "running"),
    ...some(counts.pending, isFinished(phase) ? "not started" : "pending"),
  ].join("; ");

  const wait = waiting && explainWait(array);
  const evidence = [
    ...(phase === "Aborted" ? [sentence("The array was aborted", array.abortReason)] : []),
    ...(failure ? [sentence("The array failed", failure.message)] : []),
    ...(wait ? [wait.cause, ...wait.evidence] : []),
    ...causes
      .filter((each) => !failure?.message.endsWith(each.message))
      .map((each) => describeFailure(`Index ${each.indexes[0]?.[0]}`, each)),
    ...some(array.kept ?? 0, "of the successes were kept from the run that this one recovers."),
  ];

  const codes = [...(failure ? [failure] : []), ...causes].map((each) => each.code);
  const advice = codes.flatMap((code) => FAILURES.get(code)?.next ?? []);
  const next = [...(wait?.next ?? []), ...new Set(advice)];
  const example = causes[0]?.indexes[0]?.[0];
  if (example !== undefined)
    next.push(`Read a shard's output: \`sortie logs ${runArguments(array)} --index ${example}\``);
  if (isFinished(phase) && counts.succeeded < counts.total) {
    next.push(
      `Run only what did not succeed: \`sortie recover ${runArguments(array)}\`, with \`--set path=value\` for any change.`,
    );
  }
  return { cause, evidence, next };
}

function explainWait(subject: Subject): Explanation {
  const { reason, message, until, pool } = subject.waiting!;
  const evidence = until ? [`The wait ends by ${until}.`] : [];
  if (pool) {
    evidence.push(
      `It is number ${count(pool.position)} in the queue of pool ${pool.name}, which has ${plural(pool.size, "token")}.`,
    );
    if (pool.holders.length > 0) evidence.push(`They are held by ${describeShares(pool.holders)}.`);
  }
  const advice = (WAITS.get(reason) ?? FAILURES.get(reason))?.next
    .replace("RUN", runArguments(subject))
    .replace("POOL", pool?.name ?? "POOL");
  return { cause: sentence(`It is waiting (${reason})`, message), evidence, next: advice ? [advice] : [] };
}

/** The code of a plain non-zero exit says nothing that its message does not. */
function describeFailure(who: string, { code, message }: Failure): string {
  return sentence(code === "Error" ? `${who} failed` : `${who} failed with ${code}`, message);
}

function nameOf({ code, exitCode, memory }: Cause): string {
  if (code === "OOMKilled" && memory) return `${code} at ${memory}`;
  return code === "Error" && exitCode !== undefined ? `exited ${exitCode}` : code;
}

function describeAttempt(attempt: AttemptSummary): string[] {
  const { failure, exitCode, memory, pod, node } = attempt;
  const facts = [
    failure?.code,
    exitCode !== undefined && `exit code ${exitCode}`,
    memory && `memory limit ${memory}`,
    pod && `pod ${pod}`,
    node && `node ${node}`,
  ].filter(Boolean);
  return [
    ...(facts.length > 0 ? [`Attempt ${attempt.attempt}: ${facts.join(", ")}.`] : []),
    ...(attempt.warnings ?? []).map((warning) => `Kubernetes warned: ${warning}`),
  ];
}

function sentence(lead: string, detail?: string): string {
  const text = detail?.trim() ? `${lead}: ${oneLine(detail)}` : lead;
  return /[.!?]$/.test(text) ? text : `${text}.`;
}
