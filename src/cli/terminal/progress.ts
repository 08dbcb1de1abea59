import { hasOmissions } from "../../client/nodes.js";
import { count } from "../../client/wording.js";
import { formatDuration } from "../../spec/duration.js";
import type { Summary } from "../../spec/summary.js";
import { isRoutineWait, News } from "./news.js";
import { describeLiveNodes, NodeProgress, notableWait, PLAIN_LINES_OF_AN_ARRAY } from "./node-progress.js";
import type { Output, Span } from "./output.js";
import { describeCounts, doneOf } from "./phrases.js";

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FRAME_MS = 100;
const RATE_WINDOW_MS = 30_000;
const AWAY = "The engine does not answer. Waiting for it to come back.";

/** A live line on a terminal, and a plain line for each change elsewhere. */
export class Progress {
  readonly nodes: NodeProgress;
  private readonly samples: { at: number; done: number }[] = [];
  private readonly news = new News();
  private readonly ticker?: NodeJS.Timeout;
  private latest?: Summary;
  private away = false;

  constructor(
    private readonly output: Output,
    flags = "",
  ) {
    this.nodes = new NodeProgress(output, flags);
    if (output.isTerminal) this.ticker = setInterval(() => this.draw(), FRAME_MS);
  }

  update(summary: Summary, now = Date.now()): void {
    this.latest = summary;
    this.away = false;
    const done = doneOf(summary.counts);
    this.samples.push({ at: now, done });
    // The window stretches back to the last change, so that slow shards have a rate too.
    while (this.samples[1] && now - this.samples[1].at > RATE_WINDOW_MS && this.samples[1].done < done)
      this.samples.shift();

    if (summary.nodes) this.nodes.update(summary);
    // Where every node has lines of its own, the whole needs none.
    if (summary.nodes && !hasOmissions(summary))
      return this.report(`${summary.paused}`, summary.paused && `${summary.name}: paused`);
    const step =
      summary.parallelism !== undefined
        ? Math.floor((done / summary.counts.total) * PLAIN_LINES_OF_AN_ARRAY)
        : summary.attempts?.length;
    const wait = summary.nodes ? undefined : notableWait(summary);
    // Once an array is under way, some shard is always starting.
    const waiting = wait && done > 0 && isRoutineWait(wait) ? undefined : wait;
    // Counts say how an array or a graph is doing, and a state adds nothing to them.
    const hasCounts = summary.parallelism !== undefined && summary.counts.total > 0;
    const isRoutine = waiting ? isRoutineWait(waiting) : !hasCounts && summary.state !== "Started.Running";
    this.report(
      [!hasCounts && summary.state, waiting?.reason, summary.paused, step].join(),
      `${summary.name}: ${this.describe(summary, waiting !== undefined)}`,
      isRoutine && !summary.paused,
    );
  }

  /** The last nodes to end are in no summary of the unfinished run. */
  finish(summary: Summary): void {
    if (summary.nodes) this.nodes.update(summary);
  }

  unavailable(): void {
    this.away = true;
    this.report(AWAY, AWAY);
  }

  stop(): void {
    clearInterval(this.ticker);
    this.output.setStatus(undefined);
  }

  private report(change: string, line: string | false | undefined, isRoutine = false): void {
    if (this.news.take("run", change, isRoutine) && line && !this.output.isTerminal) this.output.print(line);
  }

  private draw(): void {
    const now = Date.now();
    const spinner: Span = ["cyan", `${SPINNER[Math.floor(now / FRAME_MS) % SPINNER.length]} `];
    if (this.away) return this.output.setStatus([spinner, ["yellow", AWAY]]);
    if (!this.latest) return;
    const { createdAt, parallelism, counts } = this.latest;
    const elapsed: Span = ["dim", `${wholeSeconds(now - Date.parse(createdAt))} `];
    const width = Math.min(Math.max(this.output.columns - 70, 10), 40);
    const filled = Math.floor((doneOf(counts) / (counts.total || 1)) * width);
    const bar: Span[] = [
      [counts.failed > 0 ? "yellow" : "green", "█".repeat(filled)],
      ["dim", "░".repeat(width - filled)],
      " ",
    ];
    this.output.setStatus([spinner, elapsed, ...(parallelism === undefined ? [] : bar), this.describe(this.latest)]);
  }

  private describe(summary: Summary, withWait = true): string {
    const { state, paused, attempts = [], counts, parallelism } = summary;
    if (summary.nodes) {
      const failed = counts.failed > 0 && `${count(counts.failed)} failed`;
      const tally = `${count(doneOf(counts))}/${count(counts.total)} nodes`;
      return [tally, failed, paused && "paused", describeLiveNodes(summary)].filter(Boolean).join(", ");
    }
    const waiting = withWait ? notableWait(summary) : undefined;
    const place = waiting?.pool ? `, number ${count(waiting.pool.position)} in the queue` : "";
    const wait = waiting ? `waiting (${waiting.reason}${place}): ${waiting.message}` : paused && "paused";
    const parts =
      parallelism === undefined || counts.total === 0
        ? [state, attempts.length > 1 && `attempt ${attempts.at(-1)!.attempt}`]
        : [
            `${count(doneOf(summary.counts))}/${count(counts.total)}`,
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

function wholeSeconds(ms: number): string {
  return ms < 1000 ? "0s" : formatDuration(Math.floor(ms / 1000) * 1000);
}
