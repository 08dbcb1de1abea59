import { arrayCounts } from "../../machines/array/summary.js";
import { currentAttempt } from "../../machines/task/attempts.js";
import { publicEvent, type EventData, type EventType, type PublicEvent } from "../../spec/events.js";
import { isFinished, type Phase } from "../../spec/summary.js";
import type { Execution } from "./execution.js";
import type { LogRecord } from "./records.js";
import type { Run } from "./run.js";
import { runningChildren, runSummary } from "./summary.js";

const PROGRESS_REPORTS = 20;
const FAILURE_REPORTS = 20;

type Announce = <Type extends EventType>(type: Type, data: EventData[Type]) => void;

/** Derives the public events from the records, so that a replay gives the same ones, with the same ids. */
export class Announcer {
  private phase: Phase = "Pending";
  private retries = 0;

  constructor(private readonly run: Run) {}

  /** Call it for each record, right after the run has applied it. */
  eventsOf(record: LogRecord): PublicEvent[] {
    if (record.path !== "") return [];
    const events: PublicEvent[] = [];
    const announce: Announce = (type, data) =>
      void events.push(publicEvent(type, `${this.run.id.uid}.${record.n}.${events.length}`, record.at, data));
    const { root } = this.run;
    this.answer(record, announce);
    if (root.is("task")) this.retry(root, announce);
    if (root.is("array")) this.progress(root, record, announce);
    this.changeOfPhase(announce);
    return events;
  }

  private answer({ origin, event }: LogRecord, announce: Announce): void {
    if (!origin) return;
    const answer = { ...this.run.id, sequence: origin.sequence, messageId: origin.id };
    if (event.type === "accepted") announce("dev.sortie.run.accepted", { ...answer, duplicate: false });
    else if (event.type === "commandRejected")
      announce("dev.sortie.command.rejected", { ...answer, error: event.error });
    else announce("dev.sortie.command.applied", { ...answer, command: origin.command! });
  }

  private retry({ context }: Execution<"task">, announce: Announce): void {
    if (context.retryAt === undefined || context.attempts.length === this.retries) return;
    this.retries = context.attempts.length;
    const { failure, number, resource } = currentAttempt(context)!;
    announce("dev.sortie.attempt.failed", {
      ...this.run.id,
      failure: { ...failure!, attempt: number, pod: resource?.name },
    });
  }

  private progress(array: Execution<"array">, { event }: LogRecord, announce: Announce): void {
    if (event.type !== "childEnded" || event.phase === "Aborted") return;
    const { plan, succeeded, failed } = array.context;
    if (event.failure && failed <= FAILURE_REPORTS) {
      announce("dev.sortie.shard.failed", {
        ...this.run.id,
        failure: { ...event.failure, index: Number(event.child) },
      });
    }
    const ended = succeeded + failed;
    if (ended < plan.size && ended % Math.ceil(plan.size / PROGRESS_REPORTS) === 0) {
      announce("dev.sortie.array.progress", {
        ...this.run.id,
        counts: arrayCounts(array.context, runningChildren(array)),
      });
    }
  }

  private changeOfPhase(announce: Announce): void {
    const { phase } = this.run.root.status;
    if (phase === this.phase) return;
    this.phase = phase;
    if (isFinished(phase)) announce("dev.sortie.run.finished", runSummary(this.run));
    else announce("dev.sortie.run.started", { ...this.run.id, phase: "Running" });
  }
}
