import { arrayCounts } from "../../machines/array/summary.js";
import { isoTime } from "../../machines/execution.js";
import { gateWaiting } from "../../machines/gate/intent.js";
import { pipelineSummary } from "../../machines/pipeline/intent.js";
import { skippedSummary } from "../../machines/schedule/summary.js";
import { currentAttempt } from "../../machines/task/attempts.js";
import { publicEvent, type EventData, type EventType, type PublicEvent } from "../../spec/events.js";
import { isFinished, type Phase } from "../../spec/summary.js";
import { pathWithin, type Execution } from "./execution.js";
import { nodeSummary } from "./node-tree.js";
import type { LogRecord } from "./records.js";
import type { Run } from "./run.js";
import { runSummary } from "./summary.js";
import { runningChildren } from "./waiting.js";

const PROGRESS_REPORTS = 20;
const FAILURE_REPORTS = 20;

type Announce = <Type extends EventType>(type: Type, data: EventData[Type]) => void;

/** How far an execution's story has been told. */
interface Told {
  phase: Phase;
  attempts: number;
  passedOver: number;
  /** Of a schedule. */
  skipped?: object;
  /** Of a pipeline. */
  standing?: string;
}

/** Derives the public events from the records, so that a replay gives the same ones, with the same ids. */
export class Announcer {
  private readonly told = new WeakMap<Execution, Told>();

  constructor(private readonly run: Run) {}

  /** Call it for each record, right after the run has applied it. What happens within a shard has no events. */
  eventsOf(record: LogRecord): PublicEvent[] {
    const execution = this.run.find(record.path)!;
    if (execution.isWithinShard) return [];
    if (record.event.type === "checkpointed") {
      // Loading may start here, with all the story so far told.
      this.told.set(execution, toldInFull(execution));
      return [];
    }
    const events: PublicEvent[] = [];
    const announce: Announce = (type, data) =>
      void events.push(publicEvent(type, `${this.run.id.uid}.${record.n}.${events.length}`, record.at, data));
    const told = this.told.getOrInsert(execution, { phase: "Pending", attempts: 0, passedOver: 0 });
    this.answer(record, announce);
    this.start(execution, told, announce);
    if (execution.is("task")) this.retry(execution, told, announce);
    if (execution.is("array")) this.progress(execution, record, announce);
    if (execution.is("workflow")) this.nodesPassedOver(execution, told, announce);
    if (execution.is("pipeline")) this.pipelineChange(execution, told, announce);
    if (execution.is("schedule")) this.timesWithoutRun(execution, record, told, announce);
    if (execution.is("gate") && record.event.type === "opened") {
      announce("dev.sortie.node.waiting", {
        ...this.run.id,
        node: execution.path,
        waiting: gateWaiting(execution.context)!,
      });
    }
    this.finish(execution, told, announce);
    return events;
  }

  private answer({ origin, event }: LogRecord, announce: Announce): void {
    if (event.type === "accepted" && event.parent) {
      announce("dev.sortie.run.spawned", {
        ...this.run.id,
        parent: { name: event.parent.name, uid: event.parent.uid },
      });
    }
    if (!origin) return;
    const answer = { ...this.run.id, sequence: origin.sequence, messageId: origin.id };
    if (event.type === "accepted") announce("dev.sortie.run.accepted", { ...answer, duplicate: false });
    else if (event.type === "updated")
      announce("dev.sortie.run.accepted", { ...answer, duplicate: false, updated: true });
    else if (event.type === "commandRejected")
      announce("dev.sortie.command.rejected", { ...answer, error: event.error });
    else announce("dev.sortie.command.applied", { ...answer, command: origin.command! });
  }

  private start({ status, parent, path }: Execution, told: Told, announce: Announce): void {
    if (status.phase !== "Running" || told.phase === "Running") return;
    told.phase = "Running";
    if (parent) announce("dev.sortie.node.started", { ...this.run.id, node: path, phase: "Running" });
    else announce("dev.sortie.run.started", { ...this.run.id, phase: "Running" });
  }

  private finish({ status, parent, key }: Execution, told: Told, announce: Announce): void {
    if (!isFinished(status.phase) || isFinished(told.phase)) return;
    told.phase = status.phase;
    if (parent?.is("workflow")) this.nodeFinished(parent, key, announce);
    else announce("dev.sortie.run.finished", runSummary(this.run));
  }

  private nodesPassedOver(workflow: Execution<"workflow">, told: Told, announce: Announce): void {
    const { passedOver } = workflow.context.progress;
    for (; told.passedOver < passedOver.size; told.passedOver++)
      this.nodeFinished(workflow, passedOver.get(told.passedOver)!, announce);
  }

  private nodeFinished(workflow: Execution<"workflow">, name: string, announce: Announce): void {
    const { phase, failure } = nodeSummary(this.run, workflow, name);
    announce("dev.sortie.node.finished", { ...this.run.id, node: pathWithin(workflow, name), phase, failure });
  }

  private pipelineChange(pipeline: Execution<"pipeline">, told: Told, announce: Announce): void {
    if (told.standing === standingOf(pipeline)) return;
    told.standing = standingOf(pipeline);
    const { state, waiting, failure, pipeline: summary } = pipelineSummary(pipeline.state, pipeline.context);
    announce("dev.sortie.pipeline.changed", { ...this.run.id, state, waiting, failure, ...summary! });
  }

  private timesWithoutRun(
    { context }: Execution<"schedule">,
    { event }: LogRecord,
    told: Told,
    announce: Announce,
  ): void {
    if (context.lastSkipped !== told.skipped)
      announce("dev.sortie.schedule.skipped", { ...this.run.id, ...skippedSummary(context)! });
    told.skipped = context.lastSkipped;
    const [last] = context.recent;
    if (
      event.type === "runEnded" &&
      event.phase === "Failed" &&
      last?.serial === event.serial &&
      last.name === undefined
    )
      announce("dev.sortie.schedule.failed", {
        ...this.run.id,
        scheduledTime: isoTime(last.instant),
        failure: last.failure!,
      });
  }

  private retry({ context, path }: Execution<"task">, told: Told, announce: Announce): void {
    if (context.retryAt === undefined || context.attempts.length === told.attempts) return;
    told.attempts = context.attempts.length;
    const { failure, number, resource } = currentAttempt(context)!;
    const located = { ...failure!, node: path || undefined, attempt: number, pod: resource?.name };
    announce("dev.sortie.attempt.failed", { ...this.run.id, failure: located });
  }

  private progress(array: Execution<"array">, { event }: LogRecord, announce: Announce): void {
    if (event.type !== "childEnded" || event.phase === "Aborted") return;
    const { plan, succeeded, failed } = array.context;
    const node = array.path || undefined;
    if (event.failure && failed <= FAILURE_REPORTS) {
      announce("dev.sortie.shard.failed", {
        ...this.run.id,
        failure: { ...event.failure, node, index: Number(event.child) },
      });
    }
    const ended = succeeded + failed;
    if (ended < plan.size && ended % Math.ceil(plan.size / PROGRESS_REPORTS) === 0) {
      announce("dev.sortie.array.progress", {
        ...this.run.id,
        node,
        counts: arrayCounts(array.context, runningChildren(array)),
      });
    }
  }
}

function toldInFull(execution: Execution): Told {
  const skipped = execution.is("schedule") ? execution.context.lastSkipped : undefined;
  const standing = execution.is("pipeline") ? standingOf(execution) : undefined;
  return { phase: execution.status.phase, attempts: 0, passedOver: 0, skipped, standing };
}

function standingOf({ state, context }: Execution<"pipeline">): string {
  return [state, context.version, context.replicas, context.crash?.reason].join();
}
