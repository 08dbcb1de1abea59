import type { RunId } from "../../spec/summary.js";
import type { Entry } from "../ports/journal.js";
import { logOf, TOMBSTONE_PREFIX, type Origin } from "../run/records.js";
import type { Services } from "../services.js";
import { UID_PATTERN } from "./units.js";

/** Longer than any replica stays frozen, any message unacknowledged, or any node away with a pod. */
export const TOMBSTONE_MS = 7 * 86_400_000;
/** An append would wait for as long as the store is full, and with it every other removal. */
const APPEND_MS = 5000;

type Name = Pick<RunId, "namespace" | "name">;

export interface Tombstone extends RunId {
  /** The sequence of the last inbox message that its run answered. */
  lastMessage: number;
  at: number;
}

/**
 * An empty log would take the acceptance of its removed run again, from a frozen leader or a second delivery. So the
 * log keeps one last entry. The catalog lists those by uid, for the sweep and for their own expiry.
 */
export class Tombstones {
  constructor(private readonly services: Pick<Services, "journal" | "catalog" | "bulletin" | "clock">) {}

  /** Replaces a log whose last entry is `last`. */
  async raise(run: Omit<Tombstone, "at">, last: Entry | undefined): Promise<void> {
    const { journal, catalog, clock } = this.services;
    const body = `${TOMBSTONE_PREFIX}${JSON.stringify({ ...run, at: clock.now() } satisfies Tombstone)}}`;
    await catalog.put(`removed.${run.uid}`, body);
    let revision = last?.revision ?? 0;
    if (tombstoneIn(last?.body)?.uid !== run.uid) {
      const patience = new AbortController();
      const cancel = clock.at(clock.now() + APPEND_MS, () => patience.abort(new Error("NATS takes no writes")));
      const result = await journal.append(logOf(run), body, revision, patience.signal).finally(cancel);
      if (result.kind === "conflict") throw new Error("another writer has the run's log");
      revision = result.revision;
    }
    await this.clearBehind(run, revision);
  }

  /** The revision at which this run may begin its name's log. Nothing where that has a run, or has had this one. */
  async vacancyFor(run: RunId, origin: Origin | undefined): Promise<number | undefined> {
    const last = await this.services.journal.last(logOf(run));
    if (!last) return 0;
    const tombstone = tombstoneIn(last.body);
    if (!tombstone || tombstone.uid === run.uid || (origin && origin.sequence <= tombstone.lastMessage))
      return undefined;
    // Its removal may have been cut short.
    await this.clearBehind(tombstone, last.revision);
    return last.revision;
  }

  /** Whether a run that is gone answered this message. */
  async answered(name: Name, { sequence }: Origin): Promise<boolean> {
    return sequence <= (tombstoneIn((await this.services.journal.last(logOf(name)))?.body)?.lastMessage ?? 0);
  }

  /** The id may come from a pod's labels, which anybody may have written. */
  async has({ namespace, name, uid }: RunId): Promise<boolean> {
    const found = UID_PATTERN.test(uid) ? tombstoneIn(await this.services.catalog.get(`removed.${uid}`)) : undefined;
    return found?.namespace === namespace && found.name === name;
  }

  /** One that a later run's log starts with goes with that log. */
  async drop(key: string, tombstone: Tombstone): Promise<void> {
    const { journal, catalog } = this.services;
    const last = await journal.last(logOf(tombstone));
    if (tombstoneIn(last?.body)?.uid === tombstone.uid) await journal.trim(logOf(tombstone), last!.revision + 1);
    await catalog.delete(key);
  }

  /** The summary goes last, since it is how a removal that was cut short is found again. */
  private async clearBehind(run: RunId, revision: number): Promise<void> {
    await this.services.journal.trim(logOf(run), revision);
    await this.services.bulletin.unfile(run);
  }
}

export function tombstoneIn(body: string | undefined): Tombstone | undefined {
  return body?.startsWith(TOMBSTONE_PREFIX) ? (JSON.parse(body) as { removed: Tombstone }).removed : undefined;
}
