import type { Clock } from "../actors/ports/clock.js";

/** Node fires a longer timer at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

const due: (() => void)[] = [];

export const systemClock: Clock = {
  now: () => Date.now(),

  at(time, callback) {
    const arm = (): NodeJS.Timeout => setTimeout(fire, Math.min(Math.max(time - Date.now(), 0), LONGEST_TIMER_MS));
    let timer = arm();
    function fire(): void {
      if (Date.now() < time) timer = arm();
      else callback();
    }
    return () => clearTimeout(timer);
  },

  // In one turn, so that what they all write to NATS leaves in one system call.
  soon(callback) {
    if (due.push(callback) === 1) setImmediate(() => due.splice(0).forEach((each) => each()));
  },
};
