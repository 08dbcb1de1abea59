import type { Attempt } from "../../machines/task/types.js";
import { LIMITS } from "../../spec/limits.js";
import { clip, messageOf } from "../../spec/text.js";
import type { Job } from "../host/job.js";
import { sleep } from "../ports/clock.js";
import { ClusterError, type ExactRef } from "../ports/cluster.js";
import type { Services } from "../services.js";
import { attemptIdOf, logKey, refOf } from "./identity.js";

const OPEN_TRIES = 3;
/** Lines to ask for where only the tail is kept. Unless they are nearly empty, they are more than it takes. */
const TAIL_LINES = 20_000;
const MOST_WARNINGS = 10;
/** An attempt that did not fail has warnings worth a read only if it was this slow to start. */
const SLOW_START_MS = 10_000;

/** Copies one attempt's logs from the cluster to the store: all with a data store, else the tail of a failed one's. */
export class LogArchive {
  /** The containers that are still to be saved. */
  readonly containers: string[];
  /** What could not be saved, as warnings. */
  readonly gaps: string[] = [];
  private readonly streams = new Map<string, AsyncIterable<Uint8Array>>();
  private readonly chunks = { read: 0, stored: 0 };
  private reading: AbortController | undefined;
  private cancelTimer: (() => void) | undefined;

  constructor(
    private readonly job: Job<"task">,
    private readonly attempt: Attempt,
  ) {
    const isKept = job.services.dataStore !== undefined || attempt.failure !== undefined;
    const all = isKept ? (attempt.resource!.containers ?? []) : [];
    this.containers = all.filter((container) => !attempt.deleted?.savedLogs.includes(container));
  }

  /** Ends the reading once it has stood still for that long, unless it is called again. With no time, it never does. */
  giveUpAfter(ms?: number): void {
    const { clock } = this.job.services;
    this.cancelTimer?.();
    if (ms === undefined || this.containers.length === 0) return;
    const storedBefore = this.chunks.stored;
    this.cancelTimer = clock.at(clock.now() + ms, () => {
      if (this.chunks.read > storedBefore) this.giveUpAfter(ms);
      else this.reading?.abort(SILENT);
    });
  }

  /** A node that does not answer costs the logs, and not the clean-up. */
  async open(follow: boolean): Promise<void> {
    const { cluster, clock, dataStore } = this.job.services;
    const pod = refOf(this.job.run.id.namespace, this.attempt.resource!);
    for (const container of this.containers) {
      const { signal } = (this.reading ??= new AbortController());
      for (let tried = 1; ; tried++) {
        try {
          const stream = await cluster.logs(pod, {
            container,
            follow,
            signal,
            tailLines: dataStore ? undefined : TAIL_LINES,
          });
          if (stream) this.streams.set(container, stream);
          break;
        } catch (error) {
          const isForbidden = error instanceof ClusterError && error.status === 403;
          if (tried === OPEN_TRIES || signal.aborted || isForbidden) {
            this.noteGap(container, error);
            break;
          }
          await sleep(clock, 100 * tried, signal);
        }
      }
    }
  }

  /** Gives the containers whose logs it saved whole. A store that fails makes it throw, so that the pod is kept. */
  async save(): Promise<string[]> {
    const { values, dataStore } = this.job.services;
    const saved = await Promise.all(
      [...this.streams].map(async ([container, stream]) => {
        const chunks = this.untilBroken(container, stream);
        const first = await chunks.next();
        if (first.done) return [];
        const whole = rejoin(first.value, chunks);
        await values.write(
          logKey(attemptIdOf(this.job, this.attempt.number), container),
          dataStore ? whole : await tailOf(whole),
        );
        return this.gaps.some((gap) => gap.startsWith(gapIn(container))) ? [] : [container];
      }),
    );
    return saved.flat();
  }

  close(): void {
    this.giveUpAfter();
    this.reading?.abort(CLOSED);
  }

  private async *untilBroken(container: string, stream: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    try {
      for await (const chunk of stream) {
        this.chunks.read++;
        if (chunk.length > 0) yield chunk;
        this.chunks.stored++;
      }
      // A stream ends quietly when it is aborted.
      this.reading!.signal.throwIfAborted();
    } catch (error) {
      this.noteGap(container, error);
    }
  }

  private noteGap(container: string, error: unknown): void {
    this.gaps.push(clip(gapIn(container) + messageOf(error), 500));
  }
}

/** How the warning starts that says why a container's logs were not saved whole. */
export function gapIn(container: string): string {
  return `LogsIncomplete: container ${container}: `;
}

const SILENT = new Error("its node did not answer in time");
const CLOSED = new Error("the archive is closed");

/** Aborting an array finds many shards that were only just created, and a read for each would slow it down. */
export function hasWarningsWorthKeeping({ execution }: Job, attempt: Attempt): boolean {
  const { failure, createdAt, startedAt, finishedAt } = attempt;
  if (failure || (startedAt === undefined && execution.index === undefined)) return true;
  return (startedAt ?? finishedAt!) - createdAt! > SLOW_START_MS;
}

/** They are extra evidence, so a failure to read them is no failure. */
export async function readWarnings({ cluster }: Services, ref: ExactRef): Promise<string[]> {
  const warnings = await cluster.warnings(ref).catch(() => []);
  return [...new Set(warnings)].slice(-MOST_WARNINGS).map((warning) => clip(warning, 500));
}

async function* rejoin(first: Uint8Array, rest: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  yield first;
  yield* rest;
}

async function tailOf(stream: AsyncIterable<Uint8Array>): Promise<Uint8Array> {
  let tail: Uint8Array = new Uint8Array();
  for await (const chunk of stream) tail = Buffer.concat([tail, chunk]).subarray(-LIMITS.logTailBytes);
  return tail;
}
