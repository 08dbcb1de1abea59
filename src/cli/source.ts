import { createReadStream } from "node:fs";
import { describeSystemError, SortieError } from "../client/errors.js";

/** Short of the longest string that Node can hold. */
const MOST_BYTES = 500 * 1024 * 1024;

export function sourceName(file: string): string {
  return file === "-" ? "stdin" : file;
}

/** The text of a file, or of stdin for `-`, without a byte-order mark. Reading stops at the limit. */
export async function readSource(file: string, mostBytes = MOST_BYTES): Promise<string> {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  let text = "";
  let bytes = 0;
  try {
    for await (const chunk of (file === "-" ? process.stdin : createReadStream(file)) as AsyncIterable<Buffer>) {
      if ((bytes += chunk.length) > mostBytes)
        throw new Error(`it is larger than the limit of ${mostBytes / 2 ** 20} MiB`);
      text += decoder.decode(chunk, { stream: true });
    }
    return text + decoder.decode();
  } catch (error) {
    const cause = error instanceof TypeError ? "it is not UTF-8 text" : describeSystemError(error);
    throw new SortieError("Invalid", `Cannot read ${sourceName(file)}: ${cause}.`);
  }
}
