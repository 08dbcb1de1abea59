import { RECOVERS_ANNOTATION } from "../../spec/document.js";
import { REFERENCE_PREFIX } from "../../spec/files.js";
import type { RunId } from "../../spec/summary.js";
import { itemPartKey } from "../effects/identity.js";

/*
 * Data is kept and removed in units: all of one run's, one upload, or one part of an array's items. A unit is named
 * by its key, or by what its keys start with. Nothing else in a store is ever removed.
 */

const UID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}";
const LABEL = "[-a-z0-9]{1,63}";
const UNIT = `(${LABEL})/(?:${LABEL}-${UID}|_uploads/[0-9a-f]{32})`;
const REFERENCES = new RegExp(`${REFERENCE_PREFIX}(${UNIT})`, "g");
const STORED_VALUES = new RegExp(`"key":"((${UNIT})/[-\\w/]+\\.json)"`, "g");
const STORED_ITEMS = /"storedItems":\[((?:"[0-9a-f]{64}",?)+)\]/g;
const RECOVERIES = new RegExp(`"${RECOVERS_ANNOTATION}":"(${LABEL})/(${UID})"`, "g");

export const UID_PATTERN = new RegExp(`^${UID}$`);

export function unitOfRun({ namespace, name, uid }: RunId): string {
  return `${namespace}/${name}-${uid}`;
}

/** What some JSON texts of one namespace refer to. It reads them as text, so it needs to know no format. */
export class Mentions {
  readonly units = new Set<string>();
  /** The units of the runs that are recovered. */
  readonly recovered = new Set<string>();
  /** Keys of stored values, which may refer to more. */
  readonly unread = new Set<string>();
  private readonly values = new Set<string>();

  constructor(private readonly namespace: string) {}

  note(text: string): void {
    const { namespace } = this;
    for (const [, unit, owner] of text.matchAll(REFERENCES)) if (owner === namespace) this.units.add(unit!);
    for (const [, key, unit, owner] of text.matchAll(STORED_VALUES))
      if (owner === namespace) this.noteValue(key!, unit!);
    for (const [, parts] of text.matchAll(STORED_ITEMS)) {
      for (const [part] of parts!.matchAll(/\w+/g)) this.noteValue(itemPartKey(namespace, part));
    }
    for (const [, name, uid] of text.matchAll(RECOVERIES))
      this.recovered.add(unitOfRun({ namespace, name: name!, uid: uid! }));
  }

  private noteValue(key: string, unit = key): void {
    this.units.add(unit);
    if (!this.values.has(key)) this.unread.add(key);
    this.values.add(key);
  }
}

const ANY_MENTION = new RegExp(`${REFERENCE_PREFIX}|\\.json"|"storedItems"|${RECOVERS_ANNOTATION}`);

/** Most commits refer to nothing, and this is all that those cost. */
export function mayMention(text: string): boolean {
  return ANY_MENTION.test(text);
}
