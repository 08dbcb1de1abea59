import type { Clock } from "../actors/ports/clock.js";

/** Node fires a longer timer at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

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

  soon: (callback) => void setImmediate(callback),
};
