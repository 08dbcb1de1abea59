import { createWriteStream } from "node:fs";
import { rename, rm, stat } from "node:fs/promises";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { describeSystemError, SortieError } from "../../client/errors.js";
import type { LogsOptions } from "../../client/types.js";
import { plural } from "../../client/wording.js";
import { parseJson } from "../../spec/json.js";
import { interruption } from "../signals.js";
import { decode, escapeJson } from "../terminal/escape.js";
import { stdout } from "../terminal/output.js";
import { show, withClient, type Globals } from "./shared.js";

export function logs(name: string, options: Globals & LogsOptions & { raw?: boolean }): Promise<void> {
  const { follow, attempt, container, node, index } = options;
  return withClient(options, async (client) => {
    const chunks = client.logs(name, { follow, attempt, container, node, index });
    if (options.json) stdout.json({ logs: await text(chunks) });
    else await copy(chunks, options.raw);
  });
}

export function exportLog(name: string, options: Globals): Promise<void> {
  return withClient(options, async (client) => {
    const chunks = client.export(name);
    if (options.json)
      stdout.json(
        (await text(chunks))
          .split("\n")
          .filter(Boolean)
          .map((line) => parseJson(line)),
      );
    else for await (const piece of decode(chunks)) await stdout.raw(escapeJson(piece));
  });
}

export function download(reference: string, options: Globals & { output?: string }): Promise<void> {
  const file = options.output === "-" ? undefined : options.output;
  if (options.json && !file)
    throw new SortieError("Invalid", "With --json, the file needs a place: add --output FILE.");
  return withClient(options, async (client) => {
    if (!file) return copy(client.file(reference), !process.stdout.isTTY);
    const bytes = await save(client.file(reference, { signal: interruption() }), file);
    show(options, { file, bytes }, () => [`Wrote ${plural(bytes, "byte")} to ${file}.`]);
  });
}

async function copy(chunks: AsyncIterable<Uint8Array>, raw = false): Promise<void> {
  if (raw) for await (const chunk of chunks) await stdout.raw(chunk);
  else for await (const piece of decode(chunks)) await stdout.text(piece);
}

/** A download that breaks off leaves nothing that looks like the file. A device or a pipe is written in place. */
async function save(chunks: AsyncIterable<Uint8Array>, file: string): Promise<number> {
  const inPlace = (await stat(file).catch(() => undefined))?.isFile() === false;
  const target = inPlace ? file : `${file}.${process.pid}.part`;
  const sink = createWriteStream(target);
  try {
    await pipeline(chunks, sink);
    if (!inPlace) await rename(target, file);
    return sink.bytesWritten;
  } catch (error) {
    if (!inPlace) await rm(target, { force: true });
    throw error instanceof SortieError
      ? error
      : new SortieError("Invalid", `Cannot write ${file}: ${describeSystemError(error)}.`);
  }
}
