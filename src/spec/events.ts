import type { Command } from "./command.js";
import type { Failure } from "./failure.js";
import type {
  Counts,
  LocatedFailure,
  NodePhase,
  PipelineSummary,
  ScheduleSummary,
  Summary,
  Waiting,
} from "./summary.js";

/** Ties an answer to the inbox message that it answers. */
export interface Answer {
  namespace: string;
  /** `_` where a rejected message named no run. */
  name: string;
  uid?: string;
  /** The message's sequence in the inbox stream, as JetStream's acknowledgement gives it. */
  sequence: number;
  /** The message's `Nats-Msg-Id`. */
  messageId?: string;
}

export interface Rejection {
  code:
    | "InvalidDocument"
    | "InvalidCommand"
    | "NameTaken"
    | "Forbidden"
    | "NotFound"
    | "NotApplicable"
    | "Parked"
    | "StoreFull";
  message: string;
}

interface Subject {
  namespace: string;
  name: string;
  uid: string;
}

export interface EventData {
  "dev.sortie.run.accepted": Answer & {
    uid: string;
    duplicate: boolean;
    /** Where it stored a definition. */ version?: number;
    /** It changed a pipeline or a schedule. */ updated?: true;
  };
  "dev.sortie.run.rejected": Answer & { error: Rejection };
  "dev.sortie.command.applied": Answer & { uid: string; command: Command };
  "dev.sortie.command.rejected": Answer & { error: Rejection };
  /** In place of `run.accepted`, for a run that another run started. */
  "dev.sortie.run.spawned": Subject & { parent: { name: string; uid: string } };
  "dev.sortie.run.started": Subject & { phase: "Running" };
  "dev.sortie.run.parked": Subject & { message: string };
  "dev.sortie.run.finished": Summary;
  "dev.sortie.node.started": Subject & { node: string; phase: "Running" };
  /** A gate has opened its wait. */
  "dev.sortie.node.waiting": Subject & { node: string; waiting: Waiting };
  "dev.sortie.node.finished": Subject & { node: string; phase: NodePhase; failure?: Failure };
  /** An attempt of a task that is no shard failed, and another follows. */
  "dev.sortie.attempt.failed": Subject & { failure: LocatedFailure };
  /** At most one for each twentieth of an array. */
  "dev.sortie.array.progress": Subject & { node?: string; counts: Counts };
  /** The first twenty of an array. */
  "dev.sortie.shard.failed": Subject & { failure: LocatedFailure };
  /** Its state, its version, the number of workers that it wants, or the reason of its crash. */
  "dev.sortie.pipeline.changed": Subject & PipelineSummary & { state: string; waiting?: Waiting; failure?: Failure };
  /** The times in that span get no run. */
  "dev.sortie.schedule.skipped": Subject & NonNullable<ScheduleSummary["lastSkipped"]>;
  /** The run for a time could not be started, so it has no events of its own. */
  "dev.sortie.schedule.failed": Subject & { scheduledTime: string; failure: Failure };
}

export type EventType = keyof EventData;

/** A CloudEvent in structured JSON. */
export type PublicEvent<Type extends EventType = EventType> = {
  [Each in Type]: {
    specversion: "1.0";
    id: string;
    source: string;
    type: Each;
    subject: string;
    time: string;
    datacontenttype: "application/json";
    data: EventData[Each];
  };
}[Type];

export function publicEvent<Type extends EventType>(
  type: Type,
  id: string,
  at: number,
  data: EventData[Type],
): PublicEvent {
  return {
    specversion: "1.0",
    id,
    source: `/sortie/${data.namespace}`,
    type,
    subject: data.name,
    time: new Date(at).toISOString(),
    datacontenttype: "application/json",
    data,
  } as PublicEvent;
}
