import type { PublicEvent } from "../../spec/events.js";
import type { Bulletin } from "../ports/bulletin.js";
import { Announcer } from "../run/announcer.js";
import type { LogRecord } from "../run/records.js";
import type { Run } from "../run/run.js";

/** A run's public events on their way out: after their commit, and one at a time so that they stay in order. */
export class Outbox {
  private readonly announcer: Announcer;
  private pending: { n: number; event: PublicEvent }[] = [];
  /** How many of the pending ones have been handed to `sending`. */
  private released = 0;
  private sending: Promise<void> = Promise.resolve();

  constructor(private readonly run: Run) {
    this.announcer = new Announcer(run);
  }

  /** All events of the records before this position are out. */
  get announced(): number {
    return this.pending[0]?.n ?? this.run.length;
  }

  note(record: LogRecord): void {
    for (const event of this.announcer.eventsOf(record)) this.pending.push({ n: record.n, event });
  }

  /** For a log that is being read: it says that these went out before. */
  skipTo(announced: number): void {
    this.pending = this.pending.filter(({ n }) => n >= announced);
  }

  /** Call it when all that was noted is committed. */
  release(bulletin: Bulletin, signal: AbortSignal): void {
    for (const { event } of this.pending.slice(this.released)) {
      this.sending = this.sending.then(async () => {
        await bulletin.announce(event, signal);
        this.pending.shift();
        this.released--;
      });
      // It fails only at the end of the term, and the next leader sends what is left.
      this.sending.catch(() => undefined);
    }
    this.released = this.pending.length;
  }

  drained(): Promise<void> {
    return this.sending;
  }
}
