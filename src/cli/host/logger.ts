import { destination, levels, pino, stdTimeFunctions, type Logger } from "pino";
import { SortieError } from "../../client/errors.js";
import { escapeJson } from "../terminal/escape.js";
import { stderr, type Style } from "../terminal/output.js";

const LEVEL_STYLES: Record<string, Style> = { warn: "yellow", error: "red", fatal: "red" };

/** JSON Lines, to a file or to stderr. A terminal gets plain lines. */
export function createLogger(file?: string): Logger {
  const level = process.env.SORTIE_LOG_LEVEL || "info";
  if (!Object.hasOwn(levels.values, level))
    throw new SortieError("Invalid", "SORTIE_LOG_LEVEL must be debug, info, warn or error.");
  const sink =
    file === undefined && stderr.isTerminal
      ? { write: printPlainly }
      : destination({ dest: file ?? 2, append: false, mode: 0o600, sync: true });
  return pino(
    {
      level,
      base: undefined,
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      // A library's error may quote a URL, and ours hold the token.
      hooks: { streamWrite: (line) => escapeJson(line.replace(/:\/\/[^\s/"\\]+@/g, "://")) },
    },
    sink,
  );
}

function printPlainly(line: string): void {
  const { time, level, msg, ...fields } = JSON.parse(line) as { time: string; level: string; msg: string };
  const details = Object.entries(fields).map(([key, value]) => ` ${key}=${JSON.stringify(value)}`);
  const clock = new Date(time).toTimeString().slice(0, 8);
  stderr.print([
    ["dim", `${clock} `],
    [LEVEL_STYLES[level] ?? "none", msg],
    ["dim", details.join("")],
  ]);
}
