import { LRUCache } from "lru-cache";
import { QueryError, type RunQuery } from "../../spec/queries.js";
import { loadRun, readOn, type Loaded } from "../host/load.js";
import { RunHost } from "../host/run-host.js";
import type { Run } from "../run/run.js";
import type { Services } from "../services.js";
import type { Supervisor } from "../supervisor.js";

/** `why`, `logs` and `get --index` tend to come in a row for one run, and a large log takes seconds to replay. */
const KEPT = { max: 4, ttl: 60_000, ttlAutopurge: true };
const STALLED_MS = 2000;

export function notFound({ namespace, name }: RunQuery): QueryError {
  return new QueryError(
    "NotFound",
    `there is no run ${name} in the namespace ${namespace}; \`sortie list\` shows the runs`,
  );
}

/** Gives queries the committed state of any run: from its host while it is live, and from its log after that. */
export class RunReader {
  private readonly replayed = new LRUCache<string, Promise<Loaded | undefined>>(KEPT);
  private readonly copies = new LRUCache<string, Promise<Loaded | undefined>>(KEPT);

  constructor(
    readonly services: Services,
    readonly supervisor: Supervisor,
  ) {}

  read<Result>(query: RunQuery, view: (run: Run) => Result): Promise<Awaited<Result>> {
    return this.supervisor.withRun(query, async (live): Promise<Awaited<Result>> => {
      if (live instanceof RunHost) return await this.committed(live, view);
      if (live && !live.run)
        throw new QueryError("Invalid", `${query.name} is parked: ${live.summary.waiting!.message}`);
      return await view(live?.run ?? (await this.replay(query)));
    });
  }

  /** A commit can wait for as long as NATS is full, and then the log itself says what is committed. */
  committed<Result>(host: RunHost, view: (run: Run) => Result): Promise<Result> {
    const { busySince } = host;
    if (busySince === undefined) return host.read(view);
    return new Promise((resolve, reject) => {
      let isAnswered = false;
      const answer = (run: Run): void => {
        if (!isAnswered) resolve(view(run));
        isAnswered = true;
      };
      const fromLog = (): void => void this.copyOf(host).then(answer).catch(reject);
      const cancel = this.services.clock.at(busySince + STALLED_MS, fromLog);
      host.read(answer).finally(cancel).catch(reject);
    });
  }

  /** Queries share one reading of the log. With one each, polling a large run would stall it for good. */
  private async copyOf({ run: { id, kind } }: RunHost): Promise<Run> {
    const load = (): Promise<Loaded | undefined> => loadRun(this.services, { kind, ...id });
    const update = (loaded: Loaded | undefined): Promise<Loaded | undefined> =>
      loaded ? readOn(this.services.journal, loaded) : load();
    const copy = this.copies.get(id.uid)?.then(update, load) ?? load();
    this.copies.set(id.uid, copy);
    const loaded = await copy;
    if (!loaded) throw notFound(id);
    return loaded.run;
  }

  private async replay(query: RunQuery): Promise<Run> {
    const settled = await this.services.bulletin.find(query.namespace, query.name);
    if (!settled) throw notFound(query);
    const { uid } = settled.summary;
    const loading = this.replayed.get(uid) ?? loadRun(this.services, settled.summary);
    this.replayed.set(uid, loading);
    loading.catch(() => this.replayed.delete(uid));
    const loaded = await loading;
    if (!loaded) throw notFound(query);
    return loaded.run;
  }
}
