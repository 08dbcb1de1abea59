import type { Ledger } from "../ledger.js";

export interface Reservation {
  key: string;
  /** The holder's run, for those who wait to be told. */
  run: string;
}

/** A pool of one for each cache key, all in one log, by holder. Those who wait ask again after a restart. */
export class Reservations {
  private readonly lines = new Map<string, { holder: string; waiting: Map<string, { run: string; grant(): void }> }>();

  constructor(private readonly ledger: Ledger<Reservation>) {
    for (const [holder, { key }] of ledger.entries) this.lines.set(key, { holder, waiting: new Map() });
  }

  /** The run that has the key, where that is not this holder. */
  rivalOf(key: string, holder: string): string | undefined {
    const other = this.lines.get(key)?.holder;
    return other === undefined || other === holder ? undefined : this.ledger.entries.get(other)!.run;
  }

  /** Resolves once the reservation is committed, or the signal is aborted. */
  async acquire(holder: string, reservation: Reservation, signal: AbortSignal): Promise<void> {
    const { key, run } = reservation;
    if (signal.aborted) return;
    // Its key has changed since an earlier try, as a PodTemplate can make it.
    if (this.ledger.entries.get(holder)?.key !== key) void this.release(holder);
    const line = this.lines.get(key);
    if (!line) {
      this.lines.set(key, { holder, waiting: new Map() });
      return this.ledger.set(holder, reservation);
    }
    if (line.holder !== holder) {
      await new Promise<void>((grant) => {
        line.waiting.set(holder, { run, grant });
        signal.addEventListener("abort", () => (line.waiting.delete(holder), grant()));
      });
    }
    return this.ledger.committed();
  }

  release(holder: string): Promise<void> {
    const key = this.ledger.entries.get(holder)?.key;
    const released = this.ledger.delete(holder);
    if (key === undefined) return released;
    const line = this.lines.get(key)!;
    const [next, waiter] = line.waiting.entries().next().value ?? [];
    if (next === undefined || !waiter) {
      this.lines.delete(key);
    } else {
      line.waiting.delete(next);
      line.holder = next;
      void this.ledger.set(next, { key, run: waiter.run });
      waiter.grant();
    }
    return released;
  }
}
