import { closest, distance } from "fastest-levenshtein";
import { isJsonObject, stringifyJson } from "./json.js";

export type Path = readonly (string | number)[];

/** Of the names that a message offers. */
const MOST_LISTED = 16;

/** What is wrong with a value, and where. It leaves `src/spec` as a `DocumentError` or a `PermanentError`. */
export class Problem extends Error {
  constructor(
    message: string,
    readonly path: Path = [],
    /** In the source text, where the path does not lead there. */
    readonly offset?: number,
  ) {
    super(message);
  }

  /** One line, however odd the text that it quotes. */
  describe(): string {
    const message = shorten(this.message, 700);
    return printable(this.path.length > 0 ? `${shorten(formatPath(this.path), 300)}: ${message}` : message);
  }
}

/** Runs a check of the value at `path`, whose problems have paths that start from that value. */
export function within<Result>(path: Path, check: () => Result): Result {
  try {
    return check();
  } catch (error) {
    throw error instanceof Problem ? new Problem(error.message, [...path, ...error.path]) : error;
  }
}

export function formatPath(path: Path): string {
  const steps = path.map((step) =>
    typeof step === "number" ? `[${step}]` : /^[\w-]{1,80}$/.test(step) ? `.${step}` : `[${quote(step)}]`,
  );
  return steps.join("").replace(/^\./, "");
}

export function shorten(text: string, characters = 80): string {
  return text.length > characters ? `${text.slice(0, characters)}…` : text;
}

export function quote(text: string): string {
  return JSON.stringify(shorten(text));
}

/** Spells out the characters that would break a line, drive a terminal, or hide. */
export function printable(text: string): string {
  return text.replace(
    /(?! )[\p{Cc}\p{Cf}\p{Cs}\p{Z}]/gu,
    (each) => `\\u${each.codePointAt(0)!.toString(16).padStart(4, "0")}`,
  );
}

export function describeValue(value: unknown): string {
  if (Array.isArray(value)) return "a list";
  if (isJsonObject(value)) return "a map";
  return typeof value === "string" ? quote(value) : shorten(stringifyJson(value));
}

export function listed(words: readonly string[], conjunction: "and" | "or"): string {
  return words.length > 1 ? `${words.slice(0, -1).join(", ")} ${conjunction} ${words.at(-1)}` : words.join("");
}

/** Points from an unknown name to what was meant among `known`, which is not empty. `otherwise` is for what is no slip. */
export function suggest(name: string, known: readonly string[], otherwise?: string): string {
  const typed = shorten(name).toLowerCase();
  const candidates = known.map((each) => shorten(each).toLowerCase());
  const nearest = closest(typed, candidates);
  const spelled = quote(known[candidates.indexOf(nearest)]!);
  if (distance(typed, nearest) <= Math.max(2, typed.length / 3)) return `did you mean ${spelled}?`;
  if (otherwise) return otherwise;
  if (known.length === 1 || known.length > MOST_LISTED) return `the nearest known one is ${spelled}`;
  return `the known ones are ${listed(known.map(quote), "and")}`;
}
