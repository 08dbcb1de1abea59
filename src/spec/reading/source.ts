import { isJsonObject, scanJson } from "../json.js";
import { LIMITS } from "../limits.js";
import { Problem, type Path } from "../problem.js";
import { Unquoted } from "./scalars.js";
import { parseYaml, type Written } from "./yaml.js";

const decoder = new TextDecoder("utf-8", { fatal: true });
const encoder = new TextEncoder();

export function decode(source: string | Uint8Array): string {
  if (typeof source === "string") return source.replace(/^\uFEFF/, "");
  try {
    return decoder.decode(source);
  } catch {
    throw new Problem("this is not UTF-8 text; save it as UTF-8");
  }
}

export function exceedsBytes(source: string | Uint8Array, bytes: number): boolean {
  if (source.length > bytes) return true;
  return typeof source === "string" && source.length * 3 > bytes && encoder.encode(source).length > bytes;
}

export function tooLarge(what: string, offset?: number): Problem {
  const cure = "pass large data as files, or an array's items with `sortie run --items`";
  return new Problem(`${what} is larger than ${LIMITS.documentBytes / 1024} KiB; ${cure}`, [], offset);
}

/** Before any parsing, which is the slow part. A line that starts with `---` always starts a document. */
export function checkDocumentSizes(text: string): void {
  if (!exceedsBytes(text, LIMITS.documentBytes)) return;
  let offset = 0;
  for (const part of text.split(/(?<=\n)(?=---\s)/)) {
    if (exceedsBytes(part.replace(/^---\r?\n/, ""), LIMITS.documentBytes)) throw tooLarge("the document", offset);
    offset += part.length;
  }
}

/** JSON is YAML too, but its own parser is many times as fast. Errors and positions always come from YAML's. */
export function parseSource(text: string): Iterable<Written> {
  const value = tryJson(text);
  return value === undefined ? parseYaml(text) : [{ value, locate: (path) => locateInJson(text, path) }];
}

function tryJson(text: string): unknown {
  if (!/^\s*[{[]/.test(text)) return undefined;
  try {
    const { value, keys } = scanJson(text, LIMITS.documentDepth, (written) => new Unquoted(written));
    return countKeys(value) === keys ? value : undefined; // Fewer were duplicates.
  } catch {
    return undefined;
  }
}

function countKeys(value: unknown): number {
  let keys = 0;
  if (Array.isArray(value)) for (const each of value) keys += countKeys(each);
  else if (isJsonObject(value) && !(value instanceof Unquoted))
    for (const key in value) keys += 1 + countKeys(value[key]);
  return keys;
}

function locateInJson(text: string, path: Path): number {
  try {
    const [written] = parseYaml(text);
    return written!.locate(path);
  } catch {
    return 0;
  }
}

export function lineAndColumn(text: string, offset: number): string {
  const lines = text.slice(0, offset).split("\n");
  return `${lines.length}:${lines.at(-1)!.length + 1}`;
}
