/** Controls but newline and tab, C1 included, and the marks that reorder a line. */
const DANGEROUS = /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/** Shows each character that could drive a terminal as `\x1b` or `\u202e`. */
export function escapeText(text: string): string {
  return text
    .replaceAll("\r\n", "\n")
    .replace(DANGEROUS, (character) => (character > "\xff" ? `\\u${hex(character, 4)}` : `\\x${hex(character, 2)}`));
}

/** The same JSON value. JSON's own escaping leaves C1 codes alone. */
export function escapeJson(json: string): string {
  return json.replace(DANGEROUS, (character) => `\\u${hex(character, 4)}`);
}

/** A character, or a CRLF, may be split between two chunks of bytes. It is never split between two of these. */
export async function* decode(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let held = "";
  for await (const chunk of chunks) {
    const text = held + decoder.decode(chunk, { stream: true });
    held = text.endsWith("\r") ? "\r" : "";
    yield text.slice(0, text.length - held.length);
  }
  yield held + decoder.decode();
}

function hex(character: string, digits: number): string {
  return character.charCodeAt(0).toString(16).padStart(digits, "0");
}
