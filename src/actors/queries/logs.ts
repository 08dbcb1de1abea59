import type { Attempt } from "../../machines/task/types.js";
import { QueryError, type LogsQuery } from "../../spec/queries.js";
import { gapIn } from "../effects/archive.js";
import { logKey, refOf, type AttemptId } from "../effects/identity.js";
import { sleep } from "../ports/clock.js";
import { ClusterError } from "../ports/cluster.js";
import { pathWithin, type Execution } from "../run/execution.js";
import type { Run } from "../run/run.js";
import { locate } from "./locate.js";
import { type RunReader } from "./runs.js";
import { readWorkerLogs } from "./worker-logs.js";

const POLL_MS = 100;

interface Source {
  id: AttemptId;
  attempt: Attempt;
  container: string;
}

/** From the cluster while the pod is there, and from the store after that. */
export async function* readLogs(reader: RunReader, query: LogsQuery, signal: AbortSignal): AsyncGenerator<Uint8Array> {
  const { cluster, clock, values, dataStore } = reader.services;
  if ((await reader.read(query, (run) => run.kind)) === "Pipeline") return yield* readWorkerLogs(reader, query, signal);
  let pinned = query;
  while (!signal.aborted) {
    const source = await reader.read(query, (run) => sourceOf(run, pinned));
    if (source) {
      const { id, attempt, container } = source;
      pinned = { ...query, attempt: attempt.number };
      const isSaved = attempt.removed || attempt.deleted?.savedLogs.includes(container);
      const options = { container, follow: query.follow, signal };
      const live = isSaved ? undefined : await cluster.logs(refOf(id.namespace, attempt.resource!), options);
      try {
        if (live) return yield* live;
      } catch (error) {
        // The node has dropped them, and the store may be about to have them.
        if (!(error instanceof ClusterError && error.status === 410)) throw error;
      }
      const saved = await values.find({ key: logKey(id, container) });
      if (saved) return yield* saved;
      const gap = attempt.warnings?.find((warning) => warning.startsWith(gapIn(container)));
      if (gap) throw new QueryError("NotFound", gap);
      if (attempt.removed && !dataStore && !attempt.failure) {
        throw new QueryError(
          "NotFound",
          "with no data store, only a failed attempt's logs are kept; configure a store to keep them all",
        );
      }
      if (attempt.removed || (!query.follow && !attempt.closed)) return;
    } else if (!query.follow) {
      return;
    }
    await sleep(clock, POLL_MS, signal);
  }
}

/** Nothing where the pod is yet to come. */
function sourceOf(run: Run, query: LogsQuery): Source | undefined {
  const located = locate(run, query);
  const task = located.execution && taskOf(run, located.execution);
  const attempts = task?.context.attempts ?? [];
  const attempt = query.attempt === undefined ? attempts.findLast((each) => each.resource) : attempts[query.attempt];
  const what = query.attempt === undefined ? "it" : `its attempt ${query.attempt}`;
  if (!task || !attempt?.resource) {
    if (!(located.execution ? task! : located.parent).status.outcome && !attempt?.closed) return undefined;
    const path = located.execution ? task!.path : pathWithin(located.parent, located.key);
    throw new QueryError("NotFound", `${query.name}${path && `/${path}`} has no logs: ${what} never had a pod`);
  }
  const { kind, name, containers } = attempt.resource;
  if (!containers) {
    const advice = attempt.removed ? "" : `; try kubectl logs -n ${query.namespace} ${kind.toLowerCase()}/${name}`;
    throw new QueryError("Invalid", `${query.name} runs a ${kind}, and Sortie keeps no logs of its pods${advice}`);
  }
  const container = query.container ?? containers[0]!;
  if (!containers.includes(container)) {
    throw new QueryError("NotFound", `the pod has no container "${container}"; it has ${containers.join(", ")}`);
  }
  return { id: { ...run.id, path: task.path, attempt: attempt.number }, attempt, container };
}

/** For a workflow that has failed, that is the task that made it fail. */
function taskOf(run: Run, execution: Execution): Execution<"task"> {
  const { outcome } = execution.status;
  const chosen =
    execution.is("workflow") && outcome?.phase === "Failed" ? run.culpritOf(execution, outcome.failure) : undefined;
  const task = chosen?.is("task") ? chosen : execution;
  if (task.is("task")) return task;
  const subject = execution.path ? `the node ${execution.path}` : run.id.name;
  if (execution.is("array")) throw new QueryError("Invalid", `${subject} is an array; name a shard with --index`);
  if (execution.is("workflow")) throw new QueryError("Invalid", `${subject} is a workflow; name a node with --node`);
  if (execution.is("schedule")) {
    const latest = [...execution.context.active, ...execution.context.recent].find((entry) => entry.name)?.name;
    throw new QueryError(
      "Invalid",
      `${subject} is a schedule; ask for the logs of one of its runs${latest ? `, such as ${latest}` : ""}`,
    );
  }
  if (execution.is("childRun"))
    throw new QueryError(
      "Invalid",
      `${subject} is a run of its own; ask for the logs of ${execution.context.child?.name ?? "that run"}`,
    );
  throw new QueryError("Invalid", `${subject} is a gate, which has no pod`);
}
