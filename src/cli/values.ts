// Parsers for the values of options. commander names the option in front of what they throw.
import { InvalidArgumentError } from "commander";
import { isOnCalendar } from "../spec/calendar.js";
import { DURATION_PATTERN, durationMs } from "../spec/duration.js";
import { PHASES, type Phase } from "../spec/summary.js";

export type Assignment = [key: string, value: string];

export function integer(least: number, most = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    const range = most === Number.MAX_SAFE_INTEGER ? `${least} or more` : `from ${least} to ${most}`;
    throw new InvalidArgumentError(`Give a whole number, ${range}.`);
  };
}

export function assignments(text: string, earlier: Assignment[] = []): Assignment[] {
  const at = text.indexOf("=");
  if (at < 1) throw new InvalidArgumentError("Give it as KEY=VALUE.");
  return [...earlier, [text.slice(0, at), text.slice(at + 1)]];
}

export function labels(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const selected = new Map(Object.entries(earlier));
  for (const [key, value] of text.split(",").flatMap((pair) => assignments(pair.trim()))) {
    if (/[!=]/.test(key + value)) throw new InvalidArgumentError("Only KEY=VALUE selects.");
    if ((selected.get(key) ?? value) !== value) throw new InvalidArgumentError(`No run has two values for ${key}.`);
    selected.set(key, value);
  }
  return Object.fromEntries(selected);
}

export function phases(text: string, earlier: Phase[] = []): Phase[] {
  const named = text.split(",").map((word) => {
    const phase = PHASES.find((each) => each.toLowerCase() === word.trim().toLowerCase());
    if (!phase) throw new InvalidArgumentError(`The phases are ${PHASES.join(", ")}.`);
    return phase;
  });
  return [...earlier, ...named];
}

/** JavaScript would read a time with no offset in the host's zone. */
const DAY_OR_TIME = /^(\d{4}-\d\d-\d\d)([T ][\d:.]+(Z|[-+]\d\d:?\d\d))?$/;

/** An ISO time, from one or from a duration that counts back from now. */
export function time(text: string): string {
  const day = DAY_OR_TIME.exec(text)?.[1];
  const absolute = day && isOnCalendar(day) ? text : NaN;
  const date = new Date(DURATION_PATTERN.test(text) ? Date.now() - durationMs(text) : absolute);
  if (!Number.isNaN(date.getTime())) return date.toISOString();
  throw new InvalidArgumentError(
    "Give a day in UTC, a time with its offset, or how long ago: 2027-01-31, 2027-01-31T12:00:00Z or 90m.",
  );
}
