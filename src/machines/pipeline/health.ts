import type { WorkerProblem } from "../../spec/verdict.js";
import type { Deadline } from "../execution.js";
import type { PipelineContext, Trouble } from "./types.js";

/** A kubelet tries a pull again after 10 s. A worker in a crash loop looks ready for a moment at each start. */
const LASTING_MS = 30_000;

/** What makes it Crashing now. An API server that is away is no fault of the pipeline's. */
export function troubleOf({ refusal, unreadable, replicas, problem, lasted }: PipelineContext): Trouble | undefined {
  if (refusal && refusal.reason !== "ApiUnavailable") return refusal;
  return unreadable ?? (replicas > 0 && problem && (lasted || !problem.mayPass) ? problem : undefined);
}

export function isApplied({ applied, round }: PipelineContext): boolean {
  return applied?.round === round;
}

export function isIdle(context: PipelineContext): boolean {
  const { replicas, scaling, measured } = context;
  return replicas === 0 && (measured || !scaling) && isApplied(context) && !troubleOf(context);
}

export function isHealthy(context: PipelineContext): boolean {
  const { replicas, ready, problem, lasted } = context;
  const isUp = replicas > 0 && ready >= replicas && !problem && (lasted || !isInCrashLoop(context));
  return isUp && isApplied(context) && !troubleOf(context);
}

/** Its words may change with every try, which is not worth a record. */
export function isSameProblem(one: WorkerProblem | undefined, other: WorkerProblem | undefined): boolean {
  return one?.reason === other?.reason && one?.pod === other?.pod;
}

/** When a problem that may pass becomes a crash, or a calm after a crash loop becomes health. */
export function lastingDeadline(context: PipelineContext): Deadline | undefined {
  const { since, lasted, problem } = context;
  const matters = problem ? problem.mayPass : isInCrashLoop(context);
  return matters && !lasted && since !== undefined ? { name: "lasting", at: since + LASTING_MS } : undefined;
}

function isInCrashLoop({ crash }: PipelineContext): boolean {
  return crash?.reason === "CrashLoopBackOff";
}
