import { PRIMARY_ANNOTATION } from "../../spec/kubernetes.js";
import { QueryError, type LogsQuery } from "../../spec/queries.js";
import type { RunId } from "../../spec/summary.js";
import { listWorkers } from "../effects/pipeline/inspect.js";
import { sleep } from "../ports/clock.js";
import type { RunReader } from "./runs.js";

const POLL_MS = 500;

/** One worker's, live: nothing is kept of a worker that has gone. By default it is the one in trouble, or else the oldest. */
export async function* readWorkerLogs(
  reader: RunReader,
  query: LogsQuery,
  signal: AbortSignal,
): AsyncGenerator<Uint8Array> {
  const { cluster, clock } = reader.services;
  const { name, index = 0, follow } = query;
  if ((query.attempt ?? query.node) !== undefined)
    throw new QueryError(
      "Invalid",
      `${name} is a pipeline, which has no attempts and no nodes; name a worker with --index`,
    );
  while (!signal.aborted) {
    const [id, troubled, isEnding] = await reader.read(query, ({ id, root }): [RunId, string | undefined, boolean] => [
      id,
      root.is("pipeline") ? root.context.problem?.pod : undefined,
      root.status.ending,
    ]);
    const workers = (await listWorkers(reader.services, id))
      .map(({ pod, version }) => ({ pod, version, age: `${pod.metadata.creationTimestamp} ${pod.metadata.name}` }))
      .filter(({ pod }) => !pod.metadata.deletionTimestamp)
      .sort((a, b) => b.version - a.version || (a.age < b.age ? -1 : 1))
      .map(({ pod }) => pod);
    const pod =
      (query.index === undefined && workers.find(({ metadata }) => metadata.name === troubled)) || workers[index];
    if (pod) {
      const containers = [...pod.spec.containers, ...(pod.spec.initContainers ?? [])].map((each) => each.name);
      const container = query.container ?? pod.metadata.annotations?.[PRIMARY_ANNOTATION] ?? containers[0]!;
      if (!containers.includes(container))
        throw new QueryError("NotFound", `the pod has no container "${container}"; it has ${containers.join(", ")}`);
      const logs = await cluster.logs(
        { ...pod, namespace: id.namespace, name: pod.metadata.name! },
        { container, follow, signal },
      );
      if (logs || !follow) return yield* logs ?? [];
    } else if (!follow || isEnding) {
      const has =
        workers.length > 0
          ? `no worker ${index}; it has ${workers.length}, counted from 0`
          : "no workers now, and the logs of earlier ones are not kept";
      throw new QueryError("NotFound", `${name} has ${has}`);
    }
    await sleep(clock, POLL_MS, signal);
  }
}
