import { setImmediate as nextTurn } from "node:timers/promises";
import type { Clock } from "../../../src/actors/ports/clock.js";

/** Far more than any burst of honest work takes, so that a loop that never waits fails instead of hanging. */
const MOST_CALLS_AT_ONE_INSTANT = 1_000_000;

/** Time that passes only while a test waits for something, and then as fast as the work allows. */
export class SimulatedClock implements Clock {
  private time = Date.parse("2027-01-01T00:00:00Z");
  private readonly due = new Map<number, Set<() => void>>();
  /** The keys of `due`, the latest first. */
  private readonly times: number[] = [];

  now() {
    return this.time;
  }

  at(time: number, callback: () => void) {
    const when = Math.max(Math.ceil(time), this.time);
    if (!this.due.has(when)) {
      this.due.set(when, new Set());
      this.times.splice(this.times.findLastIndex((each) => each > when) + 1, 0, when);
    }
    const calls = this.due.get(when)!;
    const call = () => callback();
    calls.add(call);
    return () => void calls.delete(call);
  }

  soon(callback: () => void) {
    this.at(this.time, callback);
  }

  /** Makes the calls in order, each with all that it sets off, until the condition holds. False if `limit` came first. */
  async runUntil(condition: () => unknown, limit: number): Promise<boolean> {
    await nextTurn();
    if (condition()) return true;
    for (let next; (next = this.times.at(-1)) !== undefined && next <= limit;) {
      const calls = this.due.get(next)!;
      this.time = next;
      let made = 0;
      for (const call of calls) {
        if (++made > MOST_CALLS_AT_ONE_INSTANT) throw new Error("time stands still: something loops without waiting");
        calls.delete(call);
        call();
        await nextTurn();
        if (condition()) return true;
      }
      this.due.delete(this.times.pop()!);
    }
    this.time = limit;
    return Boolean(condition());
  }
}
