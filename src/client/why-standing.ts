import type { BackfillSummary, PipelineSummary, ScheduleSummary } from "../spec/summary.js";
import { FAILURES, WAITS } from "./reasons.js";
import type { Explanation, Subject } from "./why.js";
import { count, describeFailure, plural, runArguments, sentence } from "./wording.js";

export function explainStanding(subject: Subject): Explanation {
  const { state, abortReason, pipeline, schedule } = subject;
  if (state === "Deleted") return { cause: sentence("It has ended", abortReason), evidence: [], next: [] };
  return pipeline ? explainPipeline(subject, pipeline) : explainSchedule(subject, schedule!);
}

export function describeWorkers({ ready, replicas, version }: PipelineSummary): string {
  return `${count(ready)} of ${plural(replicas, "worker")} ready, at version ${version}`;
}

export function describeScaling({ autoscale }: PipelineSummary): string | undefined {
  return (
    autoscale &&
    `${autoscale.min} to ${autoscale.max} workers, by the consumer ${autoscale.consumer} of the stream ${autoscale.stream}`
  );
}

export function describeSkipped({ lastSkipped }: ScheduleSummary): string | undefined {
  if (!lastSkipped) return undefined;
  const { reason, from, to } = lastSkipped;
  const why = reason === "Overlap" ? "overlapped with another run" : "was further back than catchUp allows";
  return `${from === to ? from : `${from} to ${to}`}, which ${why}`;
}

export function describeBackfill({ from, to, state, running, succeeded, failed, existing }: BackfillSummary): string {
  const others = Object.entries({ failed, running, "existed already": existing }).filter(([, number]) => number > 0);
  const counts = [["succeeded", succeeded] as const, ...others].map(([what, number]) => `${count(number)} ${what}`);
  return `${state}, from ${from} to ${to}: ${counts.join(", ")}`;
}

function explainPipeline(subject: Subject, pipeline: PipelineSummary): Explanation {
  const { state, failure, waiting } = subject;
  const run = runArguments(subject);
  const scaling = describeScaling(pipeline);
  const evidence = [`It has ${describeWorkers(pipeline)}.`, ...(scaling ? [`It keeps ${scaling}.`] : [])];
  if (state === "Failed") {
    const advice = FAILURES.get(failure!.code)?.next;
    const again = `Submit a corrected document, or try this one again with \`sortie resume ${run}\`.`;
    return {
      cause: describeFailure(`Version ${pipeline.version}`, failure!),
      evidence,
      next: [...(advice ? [advice] : []), again],
    };
  }
  if (!waiting) {
    const idle = pipeline.autoscale
      ? "It is on standby until a message comes."
      : "It is on standby, since it wants no workers.";
    return { cause: state === "Standby" ? idle : `It is ${state}.`, evidence, next: [] };
  }
  const { reason, message } = waiting;
  const advice = ADVICE[reason] ?? (WAITS.get(reason) ?? FAILURES.get(reason))?.next;
  const next = advice ? [advice.replace("RUN", run)] : [];
  if (state === "Crashing")
    next.push("It recovers by itself once the cause has gone. Submitting a corrected document rolls that out.");
  return {
    cause: sentence(state === reason ? `It is ${state}` : `It is ${state} (${reason})`, message),
    evidence,
    next,
  };
}

/** Where the advice for a task would mislead. */
const ADVICE: Record<string, string> = {
  CrashLoopBackOff: "Read the worker's output with `sortie logs RUN`.",
  Unschedulable: "Wait for a node, or lower `resources`, or correct `nodeSelector` and `tolerations`.",
  ApiUnavailable: "Check the cluster. The engine keeps trying.",
};

function explainSchedule(subject: Subject, schedule: ScheduleSummary): Explanation {
  const { state, namespace, counts } = subject;
  const { nextTimes, runs, backfill } = schedule;
  const skipped = describeSkipped(schedule);
  const failed = runs.find((each) => each.phase === "Failed");
  const evidence = [
    ...(counts.running + counts.pending > 0
      ? [`It has ${plural(counts.running, "run")} in progress, and ${count(counts.pending)} queued.`]
      : []),
    ...(failed ? [describeFailure(`Its run for ${failed.scheduledTime}`, failed.failure!)] : []),
    ...(skipped ? [`It last skipped ${skipped}.`] : []),
    ...(backfill ? [`Its backfill is ${describeBackfill(backfill)}.`] : []),
  ];
  const next = [
    ...(state === "Paused" ? [`Let it go on with \`sortie resume ${runArguments(subject)}\`.`] : []),
    ...(failed?.name ? [`Ask about that run: \`sortie why ${runArguments({ namespace, name: failed.name })}\``] : []),
    ...(skipped
      ? [`Run times that it skipped: \`sortie backfill ${runArguments(subject)} --from TIME --to TIME\``]
      : []),
  ];
  return { cause: `It is ${state}${nextTimes[0] ? `, and its next time is ${nextTimes[0]}` : ""}.`, evidence, next };
}
