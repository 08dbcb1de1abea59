import type { Blame } from "../spec/failure.js";
import { clip } from "../spec/text.js";
import type { Failed } from "../spec/verdict.js";

export function retryable(code: string, blame: Blame, message: string): Failed {
  return { phase: "retryable-failure", code, blame, message: clip(message) };
}

export function permanent(code: string, message: string): Failed {
  return { phase: "permanent-failure", code, blame: "user", message: clip(message) };
}

export function interrupted(message: string): Failed {
  return retryable("Interrupted", "system", message);
}

/** Our sentence, followed by Kubernetes' own words where there are any. */
export function quoting(sentence: string, words: string | undefined): string {
  const quoted = words?.trim();
  return clip(quoted ? `${sentence}: ${quoted}` : sentence);
}
