import { formatDuration } from "../../spec/duration.js";

export { count, plural } from "../../client/wording.js";

export function lasting(ms: number): string {
  return formatDuration(Math.max(ms, 0));
}

/** In whole seconds while it still grows, so that it does not flicker. */
export function elapsed(from: string | undefined, to: string | undefined, now: number): string | undefined {
  if (from === undefined) return undefined;
  if (to) return lasting(Date.parse(to) - Date.parse(from));
  const ms = now - Date.parse(from);
  return lasting(ms < 1000 ? ms : ms - (ms % 1000));
}

export function ago(time: string, now: number): string {
  const ms = now - Date.parse(time);
  return ms < 5000 ? "just now" : `${/^\d+/.exec(lasting(ms))![0]}${/[a-z]/.exec(lasting(ms))![0]} ago`;
}

const CLOCK = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export function clock(time: string | number): string {
  return CLOCK.format(new Date(time));
}

export function shortened(text: string, most: number): string {
  return text.length <= most ? text : `${text.slice(0, most - 1)}…`;
}

/** Names that are alike tend to differ at their ends. */
export function shortenedName(name: string, most: number): string {
  return name.length <= most ? name : shortened(name, most - 8) + name.slice(-8);
}

export function within(path: string, key: string | number): string {
  return path ? `${path}/${key}` : String(key);
}

export function leafOf(state: string): string {
  return state.slice(state.lastIndexOf(".") + 1);
}

/** The engine's messages are written to follow a colon. */
export function capitalized(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
