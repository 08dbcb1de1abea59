import { count } from "../../client/wording.js";
import { formatDuration } from "../../spec/duration.js";
import type { Summary, Waiting } from "../../spec/summary.js";
import type { Output, Span } from "./output.js";
import { describeCounts } from "./views.js";

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FRAME_MS = 100;
const RATE_WINDOW_MS = 30_000;
const PLAIN_LINES_OF_AN_ARRAY = 20;
const AWAY = "The engine does not answer. Waiting for it to come back.";

/** A live line on a terminal, and a plain line for each change elsewhere. */
export class Progress {
  private readonly samples: { at: number; done: number }[] = [];
  private readonly ticker?: NodeJS.Timeout;
  private latest?: Summary;
  private away = false;
  private lastChange?: string;

  constructor(private readonly output: Output) {
    if (output.isTerminal) this.ticker = setInterval(() => this.draw(), FRAME_MS);
  }

  update(summary: Summary, now = Date.now()): void {
    this.latest = summary;
    this.away = false;
    const done = doneOf(summary);
    this.samples.push({ at: now, done });
    // The window stretches back to the last change, so that slow shards have a rate too.
    while (this.samples[1] && now - this.samples[1].at > RATE_WINDOW_MS && this.samples[1].done < done)
      this.samples.shift();

    const isArray = summary.parallelism !== undefined;
    const step = isArray
      ? Math.floor((done / summary.counts.total) * PLAIN_LINES_OF_AN_ARRAY)
      : summary.attempts?.length;
    this.report(
      [summary.state, waitOf(summary)?.reason, summary.paused, step].join(),
      `${summary.name}: ${this.describe(summary)}`,
    );
  }

  unavailable(): void {
    this.away = true;
    this.report(AWAY, AWAY);
  }

  stop(): void {
    clearInterval(this.ticker);
    this.output.setStatus(undefined);
  }

  private report(change: string, line: string): void {
    if (!this.output.isTerminal && change !== this.lastChange) this.output.print(line);
    this.lastChange = change;
  }

  private draw(): void {
    const now = Date.now();
    const spinner: Span = ["cyan", `${SPINNER[Math.floor(now / FRAME_MS) % SPINNER.length]} `];
    if (this.away) return this.output.setStatus([spinner, ["yellow", AWAY]]);
    if (!this.latest) return;
    const { createdAt, parallelism, counts } = this.latest;
    const elapsed: Span = ["dim", `${wholeSeconds(now - Date.parse(createdAt))} `];
    const width = Math.min(Math.max(this.output.columns - 70, 10), 40);
    const filled = Math.floor((doneOf(this.latest) / (counts.total || 1)) * width);
    const bar: Span[] = [
      [counts.failed > 0 ? "yellow" : "green", "█".repeat(filled)],
      ["dim", "░".repeat(width - filled)],
      " ",
    ];
    this.output.setStatus([spinner, elapsed, ...(parallelism === undefined ? [] : bar), this.describe(this.latest)]);
  }

  private describe(summary: Summary): string {
    const { state, paused, attempts = [], counts, parallelism } = summary;
    const waiting = waitOf(summary);
    const place = waiting?.pool ? `, number ${count(waiting.pool.position)} in the queue` : "";
    const wait = waiting ? `waiting (${waiting.reason}${place}): ${waiting.message}` : paused && "paused";
    const parts =
      parallelism === undefined || counts.total === 0
        ? [state, attempts.length > 1 && `attempt ${attempts.at(-1)!.attempt}`]
        : [
            `${count(doneOf(summary))}/${count(counts.total)}`,
            describeCounts({ ...counts, succeeded: 0, pending: 0 }),
            !paused && this.pace(counts.total),
          ];
    return [...parts, wait].filter(Boolean).join(", ");
  }

  private pace(total: number): string | undefined {
    const [first, last] = [this.samples[0]!, this.samples.at(-1)!];
    const perSecond = ((last.done - first.done) / (last.at - first.at)) * 1000;
    if (!(perSecond > 0 && Number.isFinite(perSecond))) return undefined;
    const [rate, unit] = perSecond >= 1 ? [perSecond, "s"] : [perSecond * 60, "min"];
    const shown = rate >= 10 ? count(Math.round(rate)) : rate.toPrecision(2);
    return `${shown}/${unit}, ${wholeSeconds(((total - last.done) / perSecond) * 1000 + 999)} left`;
  }
}

/** These two are a normal part of every attempt's end, and the state says as much. */
function waitOf({ waiting }: Summary): Waiting | undefined {
  return waiting?.reason === "Collecting" || waiting?.reason === "Stopping" ? undefined : waiting;
}

function doneOf({ counts }: Summary): number {
  return counts.succeeded + counts.failed + counts.aborted;
}

function wholeSeconds(ms: number): string {
  return ms < 1000 ? "0s" : formatDuration(Math.floor(ms / 1000) * 1000);
}
