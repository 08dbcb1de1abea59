import { commitsOf } from "../host/load.js";
import { RunHost } from "../host/run-host.js";
import { logOf } from "../run/records.js";
import { hasCheckpoints } from "../run/snapshot.js";
import type { Services } from "../services.js";
import type { RosterEntry } from "../supervisor.js";

/** A pipeline or a schedule never settles by itself, so its log is cut at the last checkpoint that is old enough. */
export class StandingLogs {
  /** Until the cutoff has reached this time, the log has nothing more to lose. */
  private readonly dueAt = new WeakMap<RosterEntry, number>();

  constructor(private readonly services: Pick<Services, "journal" | "supervisor" | "clock">) {}

  /** One that is parked or loading may need all of its log. */
  due(cutoff: number): RosterEntry[] {
    const { supervisor } = this.services;
    return supervisor
      .entries()
      .filter((entry) => hasCheckpoints(entry) && (this.dueAt.get(entry) ?? entry.createdAt) <= cutoff)
      .filter((entry) => supervisor.peek(entry) instanceof RunHost);
  }

  async trim(entry: RosterEntry, cutoff: number): Promise<void> {
    const { journal, clock } = this.services;
    let dueAt = clock.now();
    let keptFrom: number | undefined;
    for await (const { start, records } of commitsOf(journal, entry)) {
      const { at } = records.at(-1)!;
      if (at <= cutoff) keptFrom = start;
      else if (start !== keptFrom) {
        dueAt = at;
        break;
      }
    }
    if (keptFrom !== undefined) await journal.trim(logOf(entry), keptFrom);
    this.dueAt.set(entry, dueAt);
  }
}
