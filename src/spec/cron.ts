import { Cron } from "croner";
import { LRUCache } from "lru-cache";
import { offsetIn } from "./calendar.js";
import { Problem, quote } from "./problem.js";
import { messageOf } from "./text.js";

export interface Timetable {
  cron: string;
  timeZone?: string;
}

const parsed = new LRUCache<string, Cron>({ max: 2000 });
const formats = new LRUCache<string, Intl.DateTimeFormat>({ max: 100 });

/** The first `count` of its instants that come after a time, in epoch milliseconds. */
export function instantsAfter({ cron, timeZone = "UTC" }: Timetable, time: number, count: number): number[] {
  const key = `${timeZone} ${cron}`;
  if (!parsed.has(key)) parsed.set(key, new Cron(cron, { timezone: timeZone, mode: "5-or-6-parts" }));
  return parsed
    .get(key)!
    .nextRuns(count, new Date(time))
    .map((instant) => instant.getTime());
}

/** RFC 3339 with the zone's offset, so that its first ten characters are the date there. */
export function zonedTime(instant: number, timeZone = "UTC"): string {
  const name = formatOf(timeZone)
    .formatToParts(instant)
    .find((part) => part.type === "timeZoneName")!.value;
  // Some zones' offsets had seconds until 1972, which RFC 3339 has no place for.
  const { offset, ms } = offsetIn(name.replace(/(:\d\d):\d\d$/, "$1"));
  return new Date(instant + ms).toISOString().slice(0, 19) + (ms === 0 ? "Z" : offset);
}

export function checkTimetable(timetable: Timetable): void {
  const { cron, timeZone = "UTC" } = timetable;
  try {
    formatOf(timeZone);
  } catch {
    throw new Problem(`there is no time zone ${quote(timeZone)}; give one such as Europe/Berlin`, ["timeZone"]);
  }
  // The library would take it for a single date.
  if (cron.includes(":")) throw new Problem('must be fields such as "30 2 * * *", with no ":"', ["cron"]);
  if (/^\s*(CRON_)?TZ=/.test(cron)) throw new Problem("cannot name a time zone; use timeZone", ["cron"]);
  let first: number | undefined;
  try {
    [first] = instantsAfter(timetable, 0, 1);
  } catch (error) {
    throw new Problem(`is not a cron expression: ${messageOf(error).replace(/^CronPattern: /, "")}`, ["cron"]);
  }
  if (first === undefined) throw new Problem("names a day that never comes", ["cron"]);
}

function formatOf(timeZone: string): Intl.DateTimeFormat {
  if (!formats.has(timeZone))
    formats.set(timeZone, new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" }));
  return formats.get(timeZone)!;
}
