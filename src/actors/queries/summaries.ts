import { hasIndex } from "../../machines/array/index-set.js";
import { currentAttempt } from "../../machines/task/attempts.js";
import { countOf } from "../../machines/task/summary.js";
import type { ExecutionQuery, RunQuery } from "../../spec/queries.js";
import type { ExecutionSummary, Summary } from "../../spec/summary.js";
import { readWarnings } from "../effects/archive.js";
import { shardOutputs } from "../effects/gather.js";
import { refOf } from "../effects/identity.js";
import { RunHost } from "../host/run-host.js";
import { tokenKey } from "../pools/pools.js";
import type { Execution } from "../run/execution.js";
import type { Run } from "../run/run.js";
import { executionSummary, runSummary, waitingTask } from "../run/summary.js";
import type { Services } from "../services.js";
import { executionOf, notFound, type RunReader } from "./runs.js";

export function getSummary({ services, supervisor }: RunReader, query: RunQuery): Promise<Summary> {
  return supervisor.withRun(query, async (live) => {
    if (live instanceof RunHost) return live.read((run) => withStanding(services, run, run.root, runSummary(run)));
    const summary = (live ?? (await services.bulletin.find(query.namespace, query.name)))?.summary;
    if (!summary) throw notFound(query);
    return summary;
  });
}

export function getExecution(reader: RunReader, query: ExecutionQuery): Promise<ExecutionSummary> {
  const { services } = reader;
  return reader.read(query, async (run) => {
    const execution = executionOf(run, query);
    if (!execution) return unadmittedShard(services, run, query.index!);
    const summary = withStanding(services, run, execution, executionSummary(run, execution));
    const attempt = execution.is("task") ? currentAttempt(execution.context) : undefined;
    if (!attempt?.resource || attempt.removed) return summary;
    const warnings = await readWarnings(services, refOf(run.id.namespace, attempt.resource));
    return warnings.length === 0
      ? summary
      : { ...summary, attempts: summary.attempts!.with(-1, { ...summary.attempts!.at(-1)!, warnings }) };
  });
}

/** A place in a pool's queue is the pool's to know, and so is in no run's log. */
function withStanding<Some extends ExecutionSummary>(
  { pools }: Services,
  run: Run,
  execution: Execution,
  summary: Some,
): Some {
  const task = summary.waiting?.reason === "Token" ? waitingTask(execution) : undefined;
  if (!task) return summary;
  const key = tokenKey(run.id.uid, task.path, task.context.attempts.length - 1);
  const pool = pools.configured.get(task.context.policy!.pool!.name)?.standingOf(key);
  return { ...summary, waiting: { ...summary.waiting, pool } };
}

async function unadmittedShard({ values }: Services, run: Run, index: number): Promise<ExecutionSummary> {
  const array = run.root as Execution<"array">;
  const isKept = hasIndex(array.context.plan.kept?.indexes, index);
  const phase = isKept ? "Succeeded" : array.status.outcome ? "Aborted" : "Pending";
  return {
    phase,
    state: isKept ? "Kept" : "NotAdmitted",
    outputs: isKept ? (await shardOutputs(values, run, array))[index]! : {},
    createdAt: new Date(run.createdAt).toISOString(),
    counts: countOf(phase),
    attempts: [],
  };
}
