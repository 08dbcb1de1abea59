import { isName } from "../adapters/nats/subjects.js";
import { SortieError } from "./errors.js";

/** A name goes into a NATS subject, where a dot, a space or a wildcard would mean something. */
export function checkName(what: "run" | "namespace", text: string): string {
  if (isName(text as unknown)) return text;
  const rule = "at most 63 lower-case letters, digits and dashes, with no dash at either end";
  throw new SortieError("Invalid", `"${text.slice(0, 80)}" cannot name a ${what}. A name is ${rule}.`);
}

/** As long as `generateName` may be, less its dash. */
const PREFIX_CHARACTERS = 54;

/** A `generateName` for runs that are named after this. */
export function prefixOf(name: string): string {
  return `${name.slice(0, PREFIX_CHARACTERS)}-`;
}
