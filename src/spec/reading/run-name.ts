import { dnsLabel } from "../fields.js";
import { LIMITS } from "../limits.js";
import { Unquoted } from "./scalars.js";
import { parseYaml } from "./yaml.js";

/** The valid `metadata.name` of a document as written, if it has one. */
export function runNameIn(written: unknown): string | undefined {
  const name = (written as { metadata?: { name?: unknown } } | null | undefined)?.metadata?.name;
  return dnsLabel.safeParse(name instanceof Unquoted ? name.written : name).data;
}

/** Likewise, from text that could not be read as a whole: its sender listens for the refusal under that name. */
export function salvageRunName(text: string): string | undefined {
  const head = text.slice(0, 4 * LIMITS.documentBytes);
  try {
    if (/^\s*\{/.test(head)) return runNameIn(JSON.parse(head));
    const start = head.search(/^metadata:/m);
    if (start < 0) return undefined;
    const [metadata] = parseYaml(head.slice(start, start + 8192).split(/\n(?=[^\s#])/, 1)[0]!);
    return runNameIn(metadata?.value);
  } catch {
    return undefined;
  }
}
