import { LRUCache } from "lru-cache";
import { RE2JS } from "re2js";
import { isOnCalendar, offsetIn } from "../calendar.js";
import { parseJson } from "../json.js";
import { LIMITS } from "../limits.js";
import { quote } from "../problem.js";
import { spend, spendOnBytes, spendOnce } from "./budget.js";
import { toCel } from "./values.js";

/** Stands in for a function of the library, which `original` calls. A method's receiver is its first argument. */
type Correction = (args: unknown[], original: Original) => unknown;
type Original = (args: unknown[]) => unknown;

const TIME_FIELDS = [
  "Date",
  "DayOfMonth",
  "DayOfWeek",
  "DayOfYear",
  "FullYear",
  "Hours",
  "Minutes",
  "Month",
  "Seconds",
];

/** For the functions that are wrong, depend on the host, or cost more than the sizes of their arguments. */
export const CORRECTIONS = new Map<string, Correction>([
  ["int", toInt],
  ["matches", matches],
  ["timestamp", toTimestamp],
  ["duration", toDuration],
  ["json", (args, original) => (args[0] instanceof Uint8Array ? fromJsonBytes(args[0]) : original(args))],
  ["join", join],
  ["substring", inCodePoints],
  ["split", searching(split)],
  ["indexOf", searching(inCodePoints)],
  ["lastIndexOf", searching(inCodePoints)],
  ["contains", searching()],
  ["replace", searching()],
  ...TIME_FIELDS.map((field): [string, Correction] => [`get${field}`, timeField(field)]),
]);

function toInt(args: unknown[], original: Original): unknown {
  const [value] = args;
  if (typeof value === "string" && !/^[-+]?\d+$/.test(value)) throw new Error(`${quote(value)} is not a whole number`);
  if (typeof value === "number" && !(Math.abs(value) < 2 ** 63)) throw new Error(`${value} does not fit in an int`);
  return original(args);
}

const LONGEST_PATTERN = 1000;
const patterns = new LRUCache<string, RE2JS>({ max: 32 });

/** RE2, as in Kubernetes: the library's own would backtrack. */
function matches(args: unknown[], original: Original): unknown {
  const [text, source] = args;
  if (typeof text !== "string" || typeof source !== "string") return original(args);
  if (source.length > LONGEST_PATTERN) throw new Error(`a pattern may have at most ${LONGEST_PATTERN} characters`);
  spendOnce(source, 1000 + 100 * source.length);
  let pattern = patterns.get(source);
  if (!pattern) patterns.set(source, (pattern = RE2JS.compile(source)));
  spendOnce(`program ${source}`, 20 * pattern.programSize());
  spend((pattern.programSize() * (text.length + 1)) / 16);
  return pattern.test(text);
}

const PARSING_STEPS = 20;

/** Without its offset, JavaScript would read a time in the host's zone. */
function toTimestamp(args: unknown[], original: Original): unknown {
  const [value] = args;
  if (typeof value !== "string") return original(args);
  spend(PARSING_STEPS);
  const [, day, time, fraction = "", zone] =
    /^(\d{4}-\d\d-\d\d)(T\d\d:\d\d:\d\d)(\.\d+)?(Z|[-+]\d\d:\d\d)$/.exec(value) ?? [];
  if (!day || !isOnCalendar(day)) throw new Error(`${quote(value)} is not a time such as 2030-01-31T12:00:00Z`);
  return original([`${day}${time}${fraction.slice(0, 4)}${zone}`]);
}

/** The library takes cubic time over digits with no unit. */
function toDuration(args: unknown[], original: Original): unknown {
  const [value] = args;
  if (
    typeof value === "string" &&
    (value.length > 64 || !/^[-+]?((\d+(\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h))+$/.test(value))
  ) {
    throw new Error(`${quote(value)} is not a duration such as 90s or 1h30m`);
  }
  spend(PARSING_STEPS);
  return original(args);
}

function fromJsonBytes(bytes: Uint8Array): unknown {
  spend(bytes.length);
  return toCel(parseJson(new TextDecoder().decode(bytes), LIMITS.documentDepth));
}

function join(args: unknown[], original: Original): unknown {
  const [list, separator] = args;
  if (Array.isArray(list) && typeof separator === "string") spendOnBytes(list.length * separator.length);
  return original(args);
}

function split(args: unknown[], original: Original): unknown {
  const [text, separator] = args;
  if (typeof text === "string") spendOnBytes(text.length);
  return typeof text === "string" && separator === "" && args.length === 2 ? Array.from(text) : original(args);
}

/** At worst, a search compares the whole of what it seeks at every position. */
function searching(correction: Correction = (args, original) => original(args)): Correction {
  return (args, original) => {
    const [text, sought] = args;
    if (typeof text === "string" && typeof sought === "string") spend((text.length * sought.length) / 128);
    return correction(args, original);
  };
}

/** CEL counts characters, as `size` does, where the library counts UTF-16 units. */
function inCodePoints(args: unknown[], original: Original): unknown {
  const [text] = args;
  if (typeof text !== "string" || !/[\uD800-\uDBFF]/.test(text)) return original(args);
  spend(text.length);
  const characters = Array.from(text);
  const inUnits = (at: number): number => characters.slice(0, at).join("").length + Math.max(0, at - characters.length);
  const result = original(
    args.map((each) => (typeof each === "bigint" && each > 0n ? BigInt(inUnits(Number(each))) : each)),
  );
  return typeof result === "bigint" && result > 0n ? BigInt(Array.from(text.slice(0, Number(result))).length) : result;
}

const DAY_MS = 86_400_000;

/** The library reads a zone's clock through the host's own zone. This moves the time, and reads it in UTC. */
function timeField(field: string): Correction {
  return (args, original) => {
    const [time, zone = "UTC"] = args;
    if (!(time instanceof Date) || typeof zone !== "string") return original(args);
    const local = new Date(time.getTime() + offsetMs(time, zone));
    if (field === "DayOfYear")
      return BigInt(Math.floor((local.getTime() - new Date(local).setUTCMonth(0, 1)) / DAY_MS));
    if (field === "DayOfMonth") return BigInt(local.getUTCDate() - 1);
    return BigInt(field === "DayOfWeek" ? local.getUTCDay() : local[`getUTC${field as "Date"}`]());
  };
}

function offsetMs(time: Date, zone: string): number {
  if (zone === "UTC") return 0;
  spend(2000);
  const offset = /^[-+]\d\d:\d\d$/.test(zone)
    ? zone
    : time.toLocaleString("en-US", { timeZone: zone, timeZoneName: "longOffset" });
  return offsetIn(offset).ms;
}
