import type { Job, Work } from "../host/job.js";
import { checkCache, closeCache } from "./cache.js";
import { followChildRun, startChildRun } from "./child-run.js";
import { remove, stop } from "./clean-up.js";
import { collect } from "./collect.js";
import { gather } from "./gather.js";
import { deliverDeadline, inspect } from "./inspect.js";
import { launch, locate } from "./launch.js";
import { followBacklog } from "./pipeline/backlog.js";
import { applyWorkers, removeWorkers } from "./pipeline/deployment.js";
import { inspectDeployment } from "./pipeline/inspect.js";
import { bind, decide, evaluateOutputs, expand, resolveArray, resolveGate, resolvePolicy } from "./resolve.js";
import { followScheduledRun, planBackfill, planInstants, startScheduledRun, stopScheduledRun } from "./schedule.js";
import { acquireToken, releaseToken } from "./tokens.js";

/** Each is called for by one kind of machine, and takes that kind's job, with the effect's attempt or round. */
const PERFORMERS: Record<Exclude<Work["type"], "deadline">, (job: never, number: number) => Promise<void>> = {
  resolvePolicy,
  acquireToken,
  launch,
  locate,
  inspect,
  collect,
  stop,
  remove,
  releaseToken,
  checkCache,
  closeCache,
  resolveArray,
  gather,
  expand,
  bind,
  decide,
  evaluateOutputs,
  resolveGate,
  startChildRun,
  followChildRun,
  planInstants,
  planBackfill,
  startScheduledRun,
  followScheduledRun,
  stopScheduledRun,
  applyWorkers,
  removeWorkers,
  followBacklog,
};

/** The whole of what the engine does to the world on behalf of a machine. */
export function perform(job: Job, work: Work): Promise<void> {
  if (work.type === "deadline") return deliverDeadline(job, work.deadline);
  if (work.type === "inspect" && job.execution.is("pipeline")) return inspectDeployment(job as Job<"pipeline">);
  return PERFORMERS[work.type](job as never, "attempt" in work ? work.attempt : "round" in work ? work.round : 0);
}
