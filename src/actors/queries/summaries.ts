import { hasIndex } from "../../machines/array/index-set.js";
import { currentAttempt } from "../../machines/task/attempts.js";
import { countOf } from "../../machines/outcome.js";
import type { ExecutionQuery, RunQuery } from "../../spec/queries.js";
import type { ExecutionSummary, Phase, Summary } from "../../spec/summary.js";
import { readWarnings } from "../effects/archive.js";
import { shardOutputs } from "../effects/gather.js";
import { refOf } from "../effects/identity.js";
import { Scopes } from "../effects/scope.js";
import { RunHost } from "../host/run-host.js";
import { tokenKey } from "../pools/pools.js";
import type { Execution } from "../run/execution.js";
import { nodeSummary } from "../run/node-tree.js";
import type { Run } from "../run/run.js";
import { executionSummary, runSummary } from "../run/summary.js";
import { waiterOf } from "../run/waiting.js";
import type { Services } from "../services.js";
import { locate } from "./locate.js";
import { notFound, type RunReader } from "./runs.js";

const MOST_NODES = 50_000;

export function getSummary(reader: RunReader, query: RunQuery): Promise<Summary> {
  const { services, supervisor } = reader;
  return supervisor.withRun(query, async (live) => {
    if (live instanceof RunHost)
      return reader.committed(live, (run) => withStanding(services, run, run.root, runSummary(run)));
    const summary = (live ?? (await services.bulletin.find(query.namespace, query.name)))?.summary;
    if (!summary) throw notFound(query);
    return summary;
  });
}

export function getExecution(reader: RunReader, query: ExecutionQuery): Promise<ExecutionSummary> {
  const { services } = reader;
  return reader.read(query, async (run) => {
    const located = locate(run, query);
    if (!located.execution) return standIn(services, run, located.parent, located.key);
    const { execution } = located;
    const summary = withStanding(services, run, execution, executionSummary(run, execution, MOST_NODES));
    const attempt = execution.is("task") ? currentAttempt(execution.context) : undefined;
    if (!attempt?.resource || attempt.removed) return summary;
    const warnings = await readWarnings(services, refOf(run.id.namespace, attempt.resource));
    return warnings.length === 0
      ? summary
      : { ...summary, attempts: summary.attempts!.with(-1, { ...summary.attempts!.at(-1)!, warnings }) };
  });
}

/** A place in a pool's queue is the pool's to know, and so is in no run's log. */
export function withStanding<Some extends ExecutionSummary>(
  { pools }: Services,
  run: Run,
  execution: Execution,
  summary: Some,
): Some {
  const task = summary.waiting?.reason === "Token" ? waiterOf(execution)?.execution : undefined;
  if (!task?.is("task")) return summary;
  const key = tokenKey(run.id.uid, task.path, task.context.attempts.length - 1);
  const pool = pools.configured.get(task.context.policy!.pool!.name)?.standingOf(key, run.id.namespace);
  return { ...summary, waiting: { ...summary.waiting, pool } };
}

/** For a shard or a node that has no execution. */
async function standIn({ values }: Services, run: Run, parent: Execution, key: string): Promise<ExecutionSummary> {
  const summary = (phase: Phase, state: string, rest?: Partial<ExecutionSummary>): ExecutionSummary => ({
    phase,
    state,
    outputs: {},
    createdAt: new Date(run.createdAt).toISOString(),
    counts: countOf(phase),
    attempts: [],
    ...rest,
  });
  if (parent.is("array") && hasIndex(parent.context.plan.kept?.indexes, Number(key))) {
    return summary("Succeeded", "Kept", { outputs: (await shardOutputs(values, run, parent))[Number(key)]! });
  }
  if (parent.is("workflow")) {
    const { kept, phase } = nodeSummary(run, parent, key);
    if (kept)
      return summary("Succeeded", "Kept", { outputs: (await new Scopes(values, run).result(parent, key)).outputs });
    if (phase === "Failed") return summary(phase, "NotAdmitted", { failure: parent.context.faults.get(key) });
    if (phase === "Skipped") return summary("Aborted", "Skipped");
  }
  return summary(parent.status.outcome ? "Aborted" : "Pending", "NotAdmitted");
}
