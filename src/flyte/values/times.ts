import { fromJson, toJson } from "@bufbuild/protobuf";
import { DurationSchema, TimestampSchema, type Duration, type Timestamp } from "@bufbuild/protobuf/wkt";
import { isOnCalendar } from "../../spec/calendar.js";
import { DURATION_PATTERN, durationMs } from "../../spec/duration.js";
import { WholeFloat, type Json } from "../../spec/json.js";

const TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d(?:\.\d{1,9})?)?(Z|[-+]\d\d:\d\d)?)?$/;

/** A time with no zone is in UTC, as it is to flytekit. */
export function timestampOf(value: Json): Timestamp | undefined {
  const [, day, minute = "00:00", second = ":00", zone = "Z"] = (typeof value === "string" && TIME.exec(value)) || [];
  if (!day || !isOnCalendar(day)) return undefined;
  return unlessInvalid(() => fromJson(TimestampSchema, `${day}T${minute}${second}${zone}`));
}

/** A dataclass has its durations as numbers of seconds. */
export function durationOf(value: Json): Duration | undefined {
  const given = value instanceof WholeFloat ? value.value : value;
  const read = (text: string): Duration | undefined => unlessInvalid(() => fromJson(DurationSchema, text));
  if (typeof given === "number") return read(`${given.toFixed(6)}s`);
  if (typeof given !== "string") return undefined;
  return read(given) ?? (DURATION_PATTERN.test(given) ? durationOf(durationMs(given) / 1000) : undefined);
}

export function timestampText(time: Timestamp): string {
  return toJson(TimestampSchema, time);
}

export function durationText(duration: Duration): string {
  return toJson(DurationSchema, duration);
}

/** For a field of a document. Flyte writes zero where there is none. */
export function positiveSeconds(duration: Duration | undefined): number | undefined {
  const seconds = duration ? Number(duration.seconds) + duration.nanos / 1e9 : 0;
  return seconds > 0 ? Math.max(seconds, 0.001) : undefined;
}

function unlessInvalid<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
