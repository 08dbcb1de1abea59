import { LIMITS } from "./limits.js";

/** Cuts the middle out of a long text, since its start says what it is and its end often says why. */
export function clip(text: string, length: number = LIMITS.messageCharacters): string {
  if (text.length <= length) return text;
  const head = Math.floor(length / 8);
  const start = text.slice(0, head).replace(/\p{Surrogate}$/u, "");
  const end = text.slice(head + 1 - length).replace(/^\p{Surrogate}/u, "");
  return `${start}…${end}`;
}

export function messageOf(error: unknown): string {
  return clip(error instanceof Error ? error.message : String(error));
}
