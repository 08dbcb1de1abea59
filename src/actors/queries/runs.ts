import { LRUCache } from "lru-cache";
import { QueryError, type ExecutionQuery, type RunQuery } from "../../spec/queries.js";
import { loadRun } from "../host/load.js";
import { RunHost } from "../host/run-host.js";
import type { Execution } from "../run/execution.js";
import type { Run } from "../run/run.js";
import type { Services } from "../services.js";
import type { Supervisor } from "../supervisor.js";

/** `why`, `logs` and `get --index` tend to come in a row for one run, and a large log takes seconds to replay. */
const REPLAYED_RUNS = 4;
const REPLAYED_FOR_MS = 60_000;

export function notFound({ namespace, name }: RunQuery): QueryError {
  return new QueryError("NotFound", `there is no run ${name} in the namespace ${namespace}`);
}

/** Gives queries the committed state of any run: from its host while it is live, and from its log after that. */
export class RunReader {
  private readonly replayed = new LRUCache<string, Run>({
    max: REPLAYED_RUNS,
    ttl: REPLAYED_FOR_MS,
    ttlAutopurge: true,
  });

  constructor(
    readonly services: Services,
    readonly supervisor: Supervisor,
  ) {}

  read<Result>(query: RunQuery, view: (run: Run) => Result): Promise<Awaited<Result>> {
    return this.supervisor.withRun(query, async (live): Promise<Awaited<Result>> => {
      if (live instanceof RunHost) return await live.read(view);
      if (live && !live.run)
        throw new QueryError("Invalid", `${query.name} is parked: ${live.summary.waiting!.message}`);
      return await view(live?.run ?? (await this.replay(query)));
    });
  }

  private async replay(query: RunQuery): Promise<Run> {
    const settled = await this.services.bulletin.find(query.namespace, query.name);
    const run =
      settled && (this.replayed.get(settled.summary.uid) ?? (await loadRun(this.services.journal, query))?.run);
    if (!run) throw notFound(query);
    this.replayed.set(run.id.uid, run);
    return run;
  }
}

/** Nothing for a shard that has not been admitted, or that a recovery kept. */
export function executionOf(run: Run, { index }: ExecutionQuery): Execution | undefined {
  const { root } = run;
  if (index === undefined) return root;
  if (!root.is("array")) throw new QueryError("Invalid", `${run.id.name} is a single task, so it has no index`);
  const { size } = root.context.plan;
  if (!Number.isInteger(index) || index < 0 || index >= size) {
    throw new QueryError("NotFound", `${run.id.name} has no shard ${index}; it has ${size}, counted from 0`);
  }
  return run.childOf(root, index);
}
