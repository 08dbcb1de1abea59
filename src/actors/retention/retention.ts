import pLimit from "p-limit";
import { durationMs } from "../../spec/duration.js";
import { QueryError } from "../../spec/queries.js";
import { isStanding, type RunId, type Summary } from "../../spec/summary.js";
import { messageOf } from "../../spec/text.js";
import type { Lease } from "../lease.js";
import { sleep } from "../ports/clock.js";
import type { Services } from "../services.js";
import { Data, type Use } from "./data.js";
import { removeRuns } from "./removal.js";
import { StandingLogs } from "./standing-logs.js";
import { TOMBSTONE_MS, tombstoneIn, Tombstones } from "./tombstones.js";
import { unitOfRun } from "./units.js";
import { Uses } from "./uses.js";

const DEFAULT_RETENTION = "30d";
const PASS_EVERY_MS = 60_000;
/** The most that a pass takes of each kind of thing. While there is more, passes follow after a short rest. */
const BATCH = 200;
const REST_MS = 250;
const CALLS_AT_ONCE = 8;

export function retentionMs({ retention = DEFAULT_RETENTION }: Services["config"]): number {
  return durationMs(retention);
}

/** Removes what is older than the retention period. Each kind is read oldest first, so a pass costs what it removes. */
export class Retention {
  readonly uses: Uses;
  readonly data: Data;
  readonly tombstones: Tombstones;
  private readonly standingLogs: StandingLogs;
  private readonly oneAtATime = pLimit(1);
  /** Runs that were spared lie before it, and are looked at again once it has reached the young ones. */
  private runsFrom = 0;
  /** The events before it belong to runs, and go with them. */
  private eventsFrom = 0;

  constructor(
    private readonly services: Services,
    private readonly lease: Pick<Lease, "confirm">,
  ) {
    this.uses = new Uses(services);
    this.data = new Data(services);
    this.tombstones = new Tombstones(services);
    this.standingLogs = new StandingLogs(services);
  }

  /** Until the term ends. */
  async keepUp(): Promise<void> {
    const { clock, signal } = this.services;
    for (let hasMore = false; !signal.aborted; hasMore = await this.pass())
      await sleep(clock, hasMore ? REST_MS : this.interval, signal);
  }

  /** Says whether there is more to remove. */
  async pass(): Promise<boolean> {
    const { clock, config, logger, metrics, signal } = this.services;
    // With the margin, a cache hit in an entry's last moment is in its run's log before the data is looked at.
    const cutoff = clock.now() - retentionMs(config) - this.interval;
    let hasMore = false;
    for (const expire of [
      this.runs,
      this.events,
      this.records,
      this.cacheEntries,
      this.looseData,
      this.oldTombstones,
    ]) {
      if (signal.aborted) break;
      try {
        if ((await this.oneAtATime(expire, cutoff)) === BATCH) hasMore = true;
      } catch (error) {
        metrics.count("retentionErrors");
        if (!signal.aborted) logger.warn({ error: messageOf(error) }, "retention failed, and will be tried again");
      }
    }
    return hasMore;
  }

  /** Before a run settles: what it refers to is kept for as long as it is. */
  async keepUsedBy(run: RunId): Promise<void> {
    const mentions = await this.uses.of(run);
    if (!mentions) return;
    const others = [...mentions.units].filter((unit) => unit !== unitOfRun(run));
    await pLimit(CALLS_AT_ONCE).map(others, (unit) => this.data.use(unit));
  }

  /** Then any leader may have begun to remove it. */
  hasExpired({ settled, finishedAt }: Summary): boolean {
    const { clock, config } = this.services;
    return settled && Date.parse(finishedAt!) <= clock.now() - retentionMs(config);
  }

  betweenRemovals<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.oneAtATime(work);
  }

  /** Removes one settled run now. */
  async remove(run: RunId): Promise<void> {
    const { cache, clock, config } = this.services;
    // By age, a run's cache entries go before it does.
    const alsoInUse: string[] = [];
    for await (const { uid } of cache.list(run.namespace)) if (uid === run.uid) alsoInUse[0] = unitOfRun(run);
    const terms = { cutoff: clock.now() - retentionMs(config), isExpiry: false, alsoInUse };
    const reason = (await this.oneAtATime(() => removeRuns(this.services, this.lease, [run], terms))).get(run.uid);
    if (reason) throw new QueryError("Invalid", `${run.name} cannot be deleted yet: ${reason}`);
  }

  private get interval(): number {
    return Math.min(PASS_EVERY_MS, Math.max(retentionMs(this.services.config) / 2, REST_MS));
  }

  private readonly runs = async (cutoff: number): Promise<number> => {
    const old = await firstOf(this.services.bulletin.oldest(this.runsFrom), ({ filedAt }) => filedAt <= cutoff);
    this.runsFrom = old.length === BATCH ? old.at(-1)!.position + 1 : 0;
    const runs = old.map(({ run }) => run.summary);
    if (runs.length > 0) await removeRuns(this.services, this.lease, runs, { cutoff, isExpiry: true });
    return old.length;
  };

  /** Answers that belong to no run, and the old events of pipelines and schedules, which never settle by themselves. */
  private readonly events = async (cutoff: number): Promise<number> => {
    const { bulletin, supervisor } = this.services;
    const old = await firstOf(bulletin.oldestEvents(this.eventsFrom), ({ at }) => at <= cutoff);
    const lastByName = new Map(old.map((event) => [`${event.namespace}/${event.name}`, event]));
    await pLimit(CALLS_AT_ONCE).map(lastByName.values(), async ({ namespace, name, position }) => {
      const live = supervisor.entryOf({ namespace, name });
      const goesWithItsRun = live ? !isStanding(live) : await bulletin.find(namespace, name);
      if (!goesWithItsRun) await bulletin.dropEvents(namespace, name, position + 1);
    });
    if (old.length > 0) this.eventsFrom = old.at(-1)!.position + 1;
    return old.length;
  };

  private readonly records = async (cutoff: number): Promise<number> => {
    const due = this.standingLogs.due(cutoff).slice(0, BATCH);
    await pLimit(CALLS_AT_ONCE).map(due, (entry) => this.standingLogs.trim(entry, cutoff));
    return due.length;
  };

  private readonly cacheEntries = async (cutoff: number): Promise<number> => {
    const { catalog } = this.services;
    const isOld = (text: string): boolean => Date.parse((JSON.parse(text) as { storedAt: string }).storedAt) <= cutoff;
    const old = await firstOf(catalog.entries("cache.*"), ({ text }) => isOld(text));
    await pLimit(CALLS_AT_ONCE).map(old, ({ key }) => catalog.delete(key));
    return old.length;
  };

  private readonly looseData = async (cutoff: number): Promise<number> => {
    const old = await firstOf(this.services.catalog.entries("used"), ({ text }) => useIn(text).at <= cutoff);
    if (old.length === 0) return 0;
    const units = old.map(({ text }) => useIn(text).unit);
    const inUse = await this.uses.now(new Set(units.map((unit) => unit.split("/")[0]!)));
    await this.lease.confirm();
    await this.data.expire(units, inUse.units, cutoff);
    return old.length;
  };

  private readonly oldTombstones = async (): Promise<number> => {
    const { catalog, clock } = this.services;
    const cutoff = clock.now() - TOMBSTONE_MS;
    const old = await firstOf(catalog.entries("removed"), ({ text }) => tombstoneIn(text)!.at <= cutoff);
    await pLimit(CALLS_AT_ONCE).map(old, ({ key, text }) => this.tombstones.drop(key, tombstoneIn(text)!));
    return old.length;
  };
}

function useIn(text: string): Use {
  return JSON.parse(text) as Use;
}

async function firstOf<Item>(oldestFirst: AsyncIterable<Item>, isOld: (item: Item) => boolean): Promise<Item[]> {
  const items: Item[] = [];
  for await (const item of oldestFirst) if (!isOld(item) || items.push(item) === BATCH) break;
  return items;
}
