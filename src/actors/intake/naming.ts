import { createHash } from "node:crypto";
import { WORKING_DIRECTORY_ANNOTATION, type Document } from "../../spec/document.js";
import { canonicalJson } from "../../spec/json.js";
import type { InboxMessage } from "../ports/inbox.js";

/** Kubernetes' own for generated names: with no vowels, they spell no words. */
const ALPHABET = "bcdfghjklmnpqrstvwxz2456789";
const SUFFIX_CHARACTERS = 8;

/** Both follow from the message, so that its second delivery names the same run. */
export function identify(
  installation: string,
  message: InboxMessage,
  { metadata }: Document,
): { name: string; uid: string } {
  const hash = createHash("sha256").update(`${installation} ${message.sequence} ${message.storedAt}`).digest();
  const suffix = Array.from(hash.subarray(-SUFFIX_CHARACTERS), (byte) => ALPHABET[byte % ALPHABET.length]).join("");
  return { name: metadata.name ?? `${metadata.generateName}${suffix}`, uid: uidOf(hash) };
}

export function uidOf(hash: Buffer): string {
  return hash.toString("hex", 0, 16).replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

/** Equal for documents that mean the same, whether they name their namespace and wherever they were sent from. */
export function digestOf(document: Document): string {
  const { [WORKING_DIRECTORY_ANNOTATION]: _directory, ...annotations } = document.metadata.annotations ?? {};
  const metadata = { ...document.metadata, namespace: undefined, annotations };
  return createHash("sha256")
    .update(canonicalJson({ ...document, metadata }))
    .digest("hex")
    .slice(0, 32);
}
