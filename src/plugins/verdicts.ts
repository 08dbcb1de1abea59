import type { Blame } from "../spec/failure.js";
import { LIMITS } from "../spec/limits.js";
import type { Failed } from "../spec/verdict.js";

export function retryable(code: string, blame: Blame, message: string): Failed {
  return { phase: "retryable-failure", code, blame, message: bounded(message) };
}

export function permanent(code: string, message: string): Failed {
  return { phase: "permanent-failure", code, blame: "user", message: bounded(message) };
}

export function interrupted(message: string): Failed {
  return retryable("Interrupted", "system", message);
}

/** Our sentence, followed by Kubernetes' own words where there are any. */
export function quoting(sentence: string, words: string | undefined): string {
  const quoted = words?.trim();
  return bounded(quoted ? `${sentence}: ${quoted}` : sentence);
}

/** Cuts out the middle: a message names its subject first, and an error's cause tends to come last. */
function bounded(message: string): string {
  if (message.length <= LIMITS.messageCharacters) return message;
  const head = LIMITS.messageCharacters / 8;
  // Half of a surrogate pair is not text.
  const start = message.slice(0, head).replace(/\p{Surrogate}$/u, "");
  const end = message.slice(head + 1 - LIMITS.messageCharacters).replace(/^\p{Surrogate}/u, "");
  return `${start}…${end}`;
}
