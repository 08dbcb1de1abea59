import { createHash } from "node:crypto";
import type { ObjectMeta } from "../spec/kubernetes.js";

/** A JSON object of the labels that had to be changed, as they were written. Hints leave out this prefix. */
const ORIGINAL_LABELS_ANNOTATION = "data.sortie.dev/original-labels";

const NAME = /^[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/;
const DNS_SUBDOMAIN = /^(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;
const NAME_CHARACTERS = 63;
const HASH_CHARACTERS = 12;

type Marks = Pick<ObjectMeta, "labels" | "annotations">;

/** Merges labels and annotations, the later layer winning, and turns any label into one that Kubernetes accepts. */
export function mergeMarks(...layers: (Marks | undefined)[]): Required<Marks> {
  const annotations = Object.fromEntries(layers.flatMap((layer) => Object.entries(layer?.annotations ?? {})));
  const labels: Record<string, string> = {};
  const originals: [string, string][] = [];
  for (const [key, value] of new Map(layers.flatMap((layer) => Object.entries(layer?.labels ?? {})))) {
    const safeKey = isKey(key) ? key : sanitise(key);
    labels[safeKey] = value === "" || NAME.test(value) ? value : sanitise(value);
    if (safeKey !== key || labels[safeKey] !== value) originals.push([key, value]);
  }
  if (originals.length > 0) annotations[ORIGINAL_LABELS_ANNOTATION] = JSON.stringify(Object.fromEntries(originals));
  return { labels, annotations };
}

function isKey(key: string): boolean {
  const slash = key.indexOf("/");
  return NAME.test(key.slice(slash + 1)) && (slash < 0 || DNS_SUBDOMAIN.test(key.slice(0, slash)));
}

/** The hash keeps apart the texts that read the same once they are cleaned and cut. */
function sanitise(original: string): string {
  const hash = createHash("sha256").update(original).digest("hex").slice(0, HASH_CHARACTERS);
  const readable = original
    .normalize("NFKD")
    .replace(/\p{Mark}/gu, "")
    .replace(/[^-\w.]+/g, "-")
    .slice(0, NAME_CHARACTERS - HASH_CHARACTERS - 1)
    .replace(/^[-_.]+|[-_.]+$/g, "");
  return readable ? `${readable}-${hash}` : hash;
}
