import type { Scaling } from "../../../machines/pipeline/types.js";
import type { Config } from "../../../spec/config.js";
import { clip, messageOf } from "../../../spec/text.js";
import type { Job } from "../../host/job.js";
import type { Backlog } from "../../ports/backlog.js";
import { sleep } from "../../ports/clock.js";

/** With no workers, a message waits for the next look. With some, only their number does. */
const IDLE_POLL_MS = 500;
const BUSY_POLL_MS = 1000;
/** NATS that is away for a shorter time is no fault of the pipeline's. */
const PATIENCE_MS = 30_000;

export function objectionToStream({ streams = {} }: Config, namespace: string, stream: string): string | undefined {
  if (Object.hasOwn(streams, namespace) && streams[namespace]!.includes(stream)) return undefined;
  return `the namespace ${namespace} may not follow the stream ${stream}; list it under streams.${namespace} in the engine's configuration`;
}

/** Looks at the consumer for as long as this version works, and logs only a change of mind. */
export async function followBacklog(job: Job<"pipeline">, version: number): Promise<void> {
  const { services, run, execution, signal } = job;
  const { backlogs, clock, config } = services;
  const start = await job.read(() => execution.context);
  if (start.version !== version) return;
  const { stream, consumer } = start.scaling!;
  const demand = new Demand(start.scaling!, start.replicas, clock.now());
  const objection = objectionToStream(config, run.id.namespace, stream);
  let readAt = clock.now();

  /** Gives why it could not, where that is worth saying. */
  const look = async (): Promise<Backlog | string | undefined> => {
    try {
      const backlog = await backlogs.read(stream, consumer);
      readAt = clock.now();
      return backlog ?? `there is no consumer ${consumer} on a stream ${stream}`;
    } catch (error) {
      const message = clip(`the consumer ${consumer} of the stream ${stream} cannot be read: ${messageOf(error)}`);
      return clock.now() - readAt > PATIENCE_MS ? message : undefined;
    }
  };

  while (!signal.aborted) {
    const seen = objection ?? (await look());
    const { replicas, measured, unreadable } = execution.context;
    if (signal.aborted) return;
    if (typeof seen === "object") {
      const wanted = demand.after(seen, clock.now());
      if (wanted !== replicas || !measured || unreadable)
        await job.send({ type: "autoscaled", version, replicas: wanted, backlog: seen.pending + seen.unacknowledged });
    } else {
      demand.note(replicas, clock.now());
      if (seen !== undefined && seen !== unreadable?.message)
        await job.send({ type: "backlogUnreadable", version, message: seen });
    }
    await sleep(clock, execution.context.replicas === 0 ? IDLE_POLL_MS : BUSY_POLL_MS, signal);
  }
}

/** The most workers that were wanted within `idleAfter`. A restart begins that span again, which errs on the safe side. */
class Demand {
  private readonly lastWanted = new Map<number, number>();
  private delivered: number | undefined;

  constructor(
    private readonly scaling: Scaling,
    replicas: number,
    now: number,
  ) {
    this.note(replicas, now);
  }

  note(workers: number, now: number): void {
    this.lastWanted.set(workers, now);
  }

  after({ pending, unacknowledged, delivered }: Backlog, now: number): number {
    const { min, max, messagesPerWorker, idleAfterMs } = this.scaling;
    const hasWorked = delivered !== (this.delivered ?? delivered) && Math.max(...this.lastWanted.keys()) > 0;
    this.delivered = delivered;
    const needed = Math.ceil((pending + unacknowledged) / messagesPerWorker);
    this.note(Math.min(Math.max(needed, Number(hasWorked), min), max), now);
    for (const [workers, at] of this.lastWanted) if (now - at > idleAfterMs) this.lastWanted.delete(workers);
    return Math.max(...this.lastWanted.keys());
  }
}
