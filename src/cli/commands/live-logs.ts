import { setTimeout as delay } from "node:timers/promises";
import type { Client } from "../../client/client.js";
import { hasCode } from "../../client/errors.js";
import type { ExecutionQuery } from "../../spec/queries.js";
import type { RunId, Summary } from "../../spec/summary.js";
import { decode } from "../terminal/escape.js";
import { stderr } from "../terminal/output.js";
import { note } from "./shared.js";

const RETRY_PAUSE_MS = 500;
/** How long the logs of a finished run may keep its result waiting without giving anything. */
const SILENCE_MS = 10_000;
const TAIL_LINES = 20;
const TAIL_CHARACTERS = 4000;

/** Copies a lone task's logs to stderr as they come, attempt after attempt. They never fail the command. */
export class LiveLogs {
  /** Whether the last attempt's logs were shown to their end. */
  complete = false;
  private readonly stopped = new AbortController();
  private queue = Promise.resolve();
  private taken = -1;
  private writing = false;
  private silence?: NodeJS.Timeout;

  constructor(
    private readonly client: Client,
    private readonly run: RunId,
  ) {}

  update({ attempts = [] }: Summary): void {
    for (const { attempt, startedAt, exitCode } of attempts) {
      if (attempt <= this.taken || (!startedAt && exitCode === undefined)) continue;
      this.taken = attempt;
      const earlier = attempts.find((each) => each.attempt === attempt - 1)?.failure;
      this.queue = this.queue.then(() => {
        if (earlier) note(`Attempt ${attempt - 1} failed with ${earlier.code}. This is attempt ${attempt}.`);
        return this.copy(attempt);
      });
    }
  }

  async finish(summary: Summary): Promise<void> {
    this.update(summary);
    this.silence = setInterval(() => this.writing || this.stop(), SILENCE_MS);
    await this.queue;
  }

  stop(): void {
    clearInterval(this.silence);
    this.stopped.abort();
  }

  private async copy(attempt: number): Promise<void> {
    this.complete = false;
    try {
      for await (const piece of decode(this.bytes(attempt))) {
        this.writing = true;
        await stderr.text(piece);
        this.writing = false;
        this.silence?.refresh();
      }
      this.complete = true;
    } catch (error) {
      if (!this.stopped.signal.aborted && !hasCode(error, "NotFound"))
        note(`The logs broke off: ${(error as Error).message}`);
    }
  }

  /** After an outage the logs come again from their start, and what was shown is left out. */
  private async *bytes(attempt: number): AsyncGenerator<Uint8Array> {
    const { signal } = this.stopped;
    for (let shown = 0; ; await delay(RETRY_PAUSE_MS, undefined, { signal })) {
      let read = 0;
      try {
        for await (const chunk of this.client.logs(this.run, { attempt, follow: true, signal })) {
          yield chunk.subarray(shown - read);
          read += chunk.length;
          shown = Math.max(shown, read);
        }
        return;
      } catch (error) {
        if (!hasCode(error, "Unavailable")) throw error;
      }
    }
  }
}

/** The end of the failed attempt's logs, if it has any. */
export async function showLogTail(client: Client, origin: ExecutionQuery, run: RunId): Promise<void> {
  const { name, node, index } = origin;
  let tail = "";
  try {
    const signal = AbortSignal.timeout(SILENCE_MS);
    for await (const piece of decode(client.logs(origin, { node, index, signal })))
      tail = (tail + piece).slice(-TAIL_CHARACTERS);
  } catch {
    return;
  }
  if (!tail.trim()) return;
  const place = [
    index !== undefined && `index ${index}`,
    node && `the node ${node}`,
    name !== run.name && `the child run ${name}`,
  ].filter(Boolean);
  note(place.length === 0 ? "The end of its logs:" : `The end of the logs of ${place.join(" of ")}:`);
  stderr.printAll([
    ...tail
      .trimEnd()
      .split(/\r?\n/)
      .slice(-TAIL_LINES)
      .map((line) => `  ${line}`),
    "",
  ]);
}
