import type { Failure } from "../spec/failure.js";
import type { ExecutionQuery } from "../spec/queries.js";
import { isFinished, type AttemptSummary, type Cause, type ExecutionSummary } from "../spec/summary.js";
import { hasCode } from "./errors.js";
import { isArray, joinPath, needsAnswer, placeWithin } from "./nodes.js";
import { FAILURES, MISSES, WAITS } from "./reasons.js";
import { explainStanding } from "./why-standing.js";
import { answersFor, describeWorkflow, leadsOf, surveyNodes } from "./why-workflow.js";
import {
  count,
  describeFailure,
  describeIndexes,
  describeShares,
  placeArguments,
  plural,
  runArguments,
  sentence,
} from "./wording.js";

export interface Explanation {
  /** One sentence. */
  cause: string;
  evidence: string[];
  /** What to do, most useful first. Commands are in backticks. */
  next: string[];
  /** Where a failure arose, which may be in a child run. `logs` takes it. */
  origin?: ExecutionQuery;
}

/** A run's summary, or a node's or a shard's with the run's name and its place in it. */
export type Subject = ExecutionSummary & ExecutionQuery;

const SHOWN_ATTEMPTS = 5;

/** `trail` has what the failure or the wait leads to, step by step. Without it, a workflow's tree has to do. */
export function why(subject: Subject, trail: Subject[] = []): Explanation {
  if ((subject.pipeline ?? subject.schedule) && subject.state !== "Parked") return explainStanding(subject);
  const last = trail.at(-1) ?? subject;
  const who = trail.length === 0 ? "It" : describePlace(last, subject);
  const core = last.nodes ? explainWorkflow(last, who) : isArray(last) ? explainArray(last) : explainTask(last, who);
  // A workflow's tree has the nodes of the workflows within it, but not those of a child run.
  const trees = [subject, ...trail.filter((each) => each.node === undefined)].filter((each) => each.nodes);
  const surveys = trees.map(surveyNodes);
  return {
    cause:
      isArray(last) && trail.length > 0
        ? sentence(`${who} ${last.failure ? "failed" : "is waiting"}`, core.cause)
        : core.cause,
    evidence: [...core.evidence, ...describeCache(last), ...surveys.flatMap((each) => each.evidence)],
    next: [...new Set([...core.next, ...surveys.flatMap((each) => each.next), ...describeRecovery(subject)])],
    ...(last.failure && { origin: placeWithin(last, last.failure) }),
  };
}

/** Follows a failure or a wait down to the task, the gate or the array that it is about. */
export async function trailOf(subject: Subject, look: (place: ExecutionQuery) => Promise<Subject>): Promise<Subject[]> {
  for (const lead of leadsOf(subject)) {
    // A child run may be gone before its parent is.
    const next = await look(lead).catch((error) => (hasCode(error, "NotFound") ? undefined : Promise.reject(error)));
    const trail = next ? [next, ...(await trailOf(next, look))] : [];
    if (trail.some((each) => each.failure ?? each.waiting)) return trail;
  }
  return [];
}

function describePlace({ name, node, index }: Subject, from: Subject): string {
  const path = joinPath(node, index);
  if (name === from.name) return `The node ${path}`;
  return path ? `The node ${path} of the child run ${name}` : `The child run ${name}`;
}

function describeCache({ cache }: Subject): string[] {
  if (!cache) return [];
  const source = `stored at ${cache.storedAt} by ${cache.node ? `the node ${cache.node} of ` : ""}the run ${cache.run}`;
  if (cache.status === "miss")
    return [`The cache missed: ${MISSES[cache.reason!]}. The key is ${cache.key}${cache.run ? `, ${source}` : ""}.`];
  return [`Its result came from the cache, ${source}. \`sortie cache evict ${cache.key}\` removes that entry.`];
}

function describeRecovery(subject: Subject): string[] {
  const { phase, counts, failuresWithin, state } = subject;
  const isIncomplete = phase !== "Succeeded" || failuresWithin || counts.failed > 0;
  if (!isFinished(phase) || !isIncomplete || state === "Skipped") return [];
  const isWhole = subject.parallelism === undefined && joinPath(subject.node, subject.index) === undefined;
  const lead = isWhole ? "Run it again" : "Run only what did not succeed";
  return [`${lead}: \`sortie recover ${runArguments(subject)}\`, with \`--set path=value\` for any change.`];
}

function explainWorkflow(workflow: Subject, who: string): Explanation {
  const { failure, waiting } = workflow;
  if (waiting) return explainWait(workflow, who);
  if (!failure) return { cause: describeWorkflow(workflow, who), evidence: [], next: [] };
  const culprit =
    failure.node === undefined ? who : `The node ${joinPath(workflow.node, workflow.index, failure.node)}`;
  return { cause: describeFailure(culprit, failure), evidence: [], next: adviceOn(failure.code) };
}

/** Or a gate, or a node that never ran. */
function explainTask(task: Subject, who: string): Explanation {
  const { phase, state, failure, waiting, signal, childRun, attempts = [] } = task;
  const hidden = attempts.length - SHOWN_ATTEMPTS;
  const evidence = [
    ...(hidden > 0 ? [`${plural(hidden, "earlier attempt")} failed.`] : []),
    ...attempts.slice(-SHOWN_ATTEMPTS).flatMap(describeAttempt),
    ...(signal && !failure
      ? [sentence(`It was answered${signal.by ? ` by ${signal.by} (unverified)` : ""}`, signal.reason)]
      : []),
    ...(childRun ? [`It is the child run ${childRun.name}.`] : []),
  ];
  const logs = attempts.some((each) => each.startedAt)
    ? [`Read its output: \`sortie logs ${placeArguments(task)}\``]
    : [];
  const only = (cause: string): Explanation => ({ cause, evidence, next: [] });

  if (state === "Kept") return only(`${who} was kept from the run that this one recovers.`);
  if (state === "Skipped")
    return only(
      `${who} was skipped: by its \`when\`, by how the nodes that it waits for ended, or because its workflow ended first.`,
    );
  if (state === "NotAdmitted" && !failure)
    return only(`${who} ${isFinished(phase) ? "was never" : "has not been"} started.`);
  if (phase === "Succeeded")
    return only(
      `${who} succeeded${attempts.length > 1 ? ` after ${plural(attempts.length - 1, "failed attempt")}` : ""}.`,
    );
  if (phase === "Aborted") return { cause: sentence(`${who} was aborted`, task.abortReason), evidence, next: logs };
  if (failure && phase === "Failed") {
    const blame = `The blame is the ${failure.blame === "user" ? "task" : "system"}'s.`;
    return {
      cause: describeFailure(who, failure),
      evidence: [
        ...ownReport(failure),
        ...(task.attempts && state !== "NotAdmitted" ? [...evidence, blame] : evidence),
      ],
      next: [...adviceOn(failure.code), ...logs],
    };
  }
  if (waiting) {
    const wait = explainWait(task, who);
    return { cause: wait.cause, evidence: [...wait.evidence, ...evidence], next: wait.next };
  }
  return { cause: `${who} is in state ${state}, and waits for nothing.`, evidence, next: logs };
}

/** Sortie's own failures quote the logs. A plugin's may hold the task's own account, such as a traceback. */
function ownReport(failure: Failure | undefined): string[] {
  return failure && !FAILURES.has(failure.code) && failure.message.includes("\n") ? [failure.message] : [];
}

function adviceOn(code: string): string[] {
  return FAILURES.has(code) ? [FAILURES.get(code)!.next] : [];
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

  const wait = waiting && explainWait(array, "It");
  const evidence = [
    ...(phase === "Aborted" ? [sentence("The array was aborted", array.abortReason)] : []),
    ...(failure ? [sentence("The array failed", failure.message)] : []),
    ...(wait ? [wait.cause, ...wait.evidence] : []),
    ...causes
      .filter((each) => !failure?.message.endsWith(each.message))
      .map((each) => describeFailure(`Index ${each.indexes[0]?.[0]}`, each)),
    ...causes.flatMap(listShards),
    ...ownReport(failure ?? causes[0]),
    ...some(array.kept ?? 0, "of the successes were kept from the run that this one recovers."),
  ];

  const codes = [...(failure ? [failure] : []), ...causes].map((each) => each.code);
  const advice = codes.flatMap(adviceOn);
  const next = [...(wait?.next ?? []), ...new Set(advice)];
  const example = causes[0]?.indexes[0]?.[0];
  if (example !== undefined)
    next.push(`Read a shard's output: \`sortie logs ${placeArguments(placeWithin(array, { index: example }))}\``);
  const named = causes.flatMap((each) => each.indexes).reduce((sum, [first, last]) => sum + last - first + 1, 0);
  if (causes.length > 0 && named < counts.failed)
    next.push(`List more of the failed shards: \`sortie get ${placeArguments(array)} --json\` has \`failedIndexes\`.`);
  return { cause, evidence, next };
}

/** The sentence of the cause has room for only the first few. */
function listShards(cause: Cause): string[] {
  const all = describeIndexes(cause.indexes, cause.count, Infinity);
  return all === describeIndexes(cause.indexes, cause.count) ? [] : [sentence(nameOf(cause), all)];
}

function explainWait(subject: Subject, who: string): Explanation {
  const { reason, message, until, pool } = subject.waiting!;
  const evidence = until ? [`The wait ends by ${until}.`] : [];
  if (pool) {
    evidence.push(
      `It is number ${count(pool.position)} in the queue of pool ${pool.name}, which has ${plural(pool.size, "token")}.`,
    );
    if (pool.holders.length > 0) evidence.push(`They are held by ${describeShares(pool.holders)}.`);
  }
  const advice = (WAITS.get(reason) ?? FAILURES.get(reason))?.next
    .replace("RUN", () => (reason === "Paused" || reason === "Parked" ? runArguments : placeArguments)(subject))
    .replace("POOL", pool?.name ?? "POOL");
  const next = needsAnswer(subject.waiting) ? answersFor(subject) : advice ? [advice] : [];
  return { cause: sentence(`${who} is waiting (${reason})`, message), evidence, next };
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
