const WHOLE_FLOAT = Symbol.for("sortie.WholeFloat");

/** A number written as `3.0`. JavaScript would forget the fraction, and CEL and Python would then see an int. */
export class WholeFloat {
  constructor(readonly value: number) {}

  /** The bundled engine and a plugin that imports this package each have a copy of this class. */
  static [Symbol.hasInstance](value: unknown): boolean {
    return typeof value === "object" && value !== null && WHOLE_FLOAT in value;
  }

  get [WHOLE_FLOAT](): true {
    return true;
  }

  toJSON(): never {
    throw new TypeError("A whole float needs stringifyJson");
  }
}

/** Integers are numbers up to 2^53 and bigints beyond. */
export type Json = null | boolean | number | bigint | WholeFloat | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

/** Far above what a user's value may have, which leaves room for our own envelopes, and far below the stack's limit. */
const MAX_DEPTH = 512;

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof WholeFloat);
}

/** Assigns, also where the key is `__proto__`. */
export function setKey<Value>(object: Record<string, Value>, key: string, value: Value): void {
  if (key !== "__proto__") object[key] = value;
  else Object.defineProperty(object, key, { value, writable: true, enumerable: true, configurable: true });
}

/** Whether lists and maps nest more than `levels` deep. `[]` has one level. A cycle exceeds any depth. */
export function exceedsDepth(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null || value instanceof WholeFloat) return false;
  if (levels === 0) return true;
  return (Array.isArray(value) ? value : Object.values(value)).some((each) => exceedsDepth(each, levels - 1));
}

export function fromInteger(value: bigint): number | bigint {
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

export function fromFloat(value: number): number | WholeFloat {
  return Number.isInteger(value) ? new WholeFloat(value) : value;
}

/** Throws a `SyntaxError`, also for nesting past `maxDepth` and for a number that no float can hold. */
export function parseJson(text: string, maxDepth = MAX_DEPTH): Json {
  return scanJson(text, maxDepth, exactNumber).value as Json;
}

function exactNumber(written: string): Json | undefined {
  const value = Number(written);
  if (!Number.isFinite(value)) throw new SyntaxError(`the number ${written.slice(0, 30)} is out of range`);
  if (!Number.isInteger(value)) return undefined;
  return /[.eE]/.test(written) ? new WholeFloat(value) : fromInteger(BigInt(written));
}

const NUMBER = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
const FIRST_STAND_IN = 2 ** 53;
const [QUOTE, BACKSLASH, COLON, MINUS, ZERO, NINE, OPEN_LIST, CLOSE_LIST, OPEN_MAP, CLOSE_MAP] = Array.from(
  '"\\:-09[]{}',
  (character) => character.charCodeAt(0),
) as [number, number, number, number, number, number, number, number, number, number];

/**
 * The native parser does the work, after one pass that skips the strings. Each number but a short integer is offered to
 * `readNumber`. Where that gives a value, the parser gets a stand-in of 2^53 or more, which is swapped for the value
 * afterwards, so `readNumber` must take every number of that size. `keys` counts the keys as written.
 */
export function scanJson(
  text: string,
  maxDepth: number,
  readNumber: (written: string) => unknown,
): { value: unknown; keys: number } {
  const numbers: unknown[] = [];
  let rewritten = "";
  let copied = 0;
  let depth = 0;
  let keys = 0;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) at = closingQuote(text, at);
    else if (code === COLON) keys++;
    else if (code === CLOSE_LIST || code === CLOSE_MAP) depth--;
    else if (code === OPEN_LIST || code === OPEN_MAP) {
      if (++depth > maxDepth) throw new SyntaxError(`nested more than ${maxDepth} levels deep`);
    } else if (code === MINUS || isDigit(code)) {
      const start = at;
      while (isDigit(text.charCodeAt(at + 1))) at++;
      const next = text[at + 1];
      if (at - start < 15 && next !== "." && next !== "e" && next !== "E") continue;
      NUMBER.lastIndex = start;
      const written = NUMBER.exec(text)?.[0];
      if (written === undefined || start + written.length <= at) break;
      at = start + written.length - 1;
      const value = readNumber(written);
      if (value === undefined) continue;
      // The spaces keep a stand-in from joining its neighbours into a valid number.
      rewritten += `${text.slice(copied, start)} ${FIRST_STAND_IN + 2 * numbers.length} `;
      numbers.push(value);
      copied = at + 1;
    }
  }
  if (numbers.length === 0) return { value: JSON.parse(text), keys };
  try {
    return { value: restoreNumbers(JSON.parse(rewritten + text.slice(copied)), numbers), keys };
  } catch (error) {
    JSON.parse(text); // Its error has the positions that the author would recognise.
    throw error;
  }
}

function isDigit(code: number): boolean {
  return code >= ZERO && code <= NINE;
}

function closingQuote(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); at >= 0; at = text.indexOf('"', at + 1)) {
    let before = at - 1;
    while (text.charCodeAt(before) === BACKSLASH) before--;
    if ((at - before) % 2 === 1) return at;
  }
  return text.length;
}

function restoreNumbers(value: unknown, numbers: unknown[]): unknown {
  if (typeof value === "number") return value >= FIRST_STAND_IN ? numbers[(value - FIRST_STAND_IN) / 2] : value;
  if (Array.isArray(value)) return value.map((each) => restoreNumbers(each, numbers));
  if (isJsonObject(value)) for (const key in value) value[key] = restoreNumbers(value[key], numbers) as Json;
  return value;
}

/** As `JSON.stringify`, but exact. Throws a `TypeError` for NaN, an infinity, a cycle or extreme nesting. */
export function stringifyJson(value: unknown, indent?: number): string {
  if (isNative(value, MAX_DEPTH)) return JSON.stringify(value, null, indent) ?? "null";
  return write(value, { indent: " ".repeat(indent ?? 0), sorted: false }, 0) ?? "null";
}

/** With sorted keys, so that equal values have equal text. The order of `env` is lost, so compare it but never run it. */
export function canonicalJson(value: unknown): string {
  return write(value, { indent: "", sorted: true }, 0) ?? "null";
}

/** Whether the native writer would get it right. */
function isNative(value: unknown, levels: number): boolean {
  if (typeof value === "number") return Math.abs(value) <= Number.MAX_SAFE_INTEGER;
  if (typeof value !== "object" || value === null) return typeof value !== "bigint";
  if (levels === 0 || value instanceof WholeFloat) return false;
  if (Array.isArray(value)) {
    for (const each of value) if (typeof each !== "string" && !isNative(each, levels - 1)) return false;
    return true;
  }
  for (const key in value) {
    const each = (value as JsonObject)[key];
    if (typeof each !== "string" && !isNative(each, levels - 1)) return false;
  }
  return true;
}

function write(value: unknown, style: { indent: string; sorted: boolean }, depth: number): string | undefined {
  if (typeof value === "bigint") return String(value);
  if (typeof value === "number") return Number.isSafeInteger(value) ? String(value) : writeFloat(value);
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  if (value instanceof WholeFloat) return writeFloat(value.value);
  if (depth >= MAX_DEPTH) throw new TypeError(`nested more than ${MAX_DEPTH} levels deep`);
  if ("toJSON" in value && typeof value.toJSON === "function") return write(value.toJSON(), style, depth + 1);

  const parts: string[] = [];
  if (Array.isArray(value)) for (const each of value) parts.push(write(each, style, depth + 1) ?? "null");
  else {
    for (const key of style.sorted ? Object.keys(value).sort() : Object.keys(value)) {
      const text = write((value as JsonObject)[key], style, depth + 1);
      if (text !== undefined) parts.push(JSON.stringify(key) + (style.indent ? ": " : ":") + text);
    }
  }
  const margin = style.indent && parts.length > 0 ? `\n${style.indent.repeat(depth)}` : "";
  const lead = margin && margin + style.indent;
  const body = lead + parts.join(`,${lead}`) + margin;
  return Array.isArray(value) ? `[${body}]` : `{${body}}`;
}

function writeFloat(value: number): string {
  if (!Number.isFinite(value)) throw new TypeError(`JSON has no number ${value}`);
  const text = Object.is(value, -0) ? "-0" : String(value);
  return /[.e]/.test(text) ? text : `${text}.0`;
}
