import type { ArrayEvent } from "../../machines/array/types.js";
import type { ChildRunEvent } from "../../machines/child-run/machine.js";
import type { PluginState } from "../../machines/execution.js";
import type { GateEvent } from "../../machines/gate/machine.js";
import type { PipelineEvent } from "../../machines/pipeline/types.js";
import type { ScheduleEvent } from "../../machines/schedule/types.js";
import type { Defaults } from "../../machines/task/policy.js";
import type { TaskEvent } from "../../machines/task/types.js";
import type { WorkflowEvent } from "../../machines/workflow/types.js";
import type { Command, Signal } from "../../spec/command.js";
import type { Config } from "../../spec/config.js";
import type { RunDocument } from "../../spec/document.js";
import type { Rejection } from "../../spec/events.js";
import type { RunId } from "../../spec/summary.js";
import type { Pinned } from "../../spec/workflow/definition.js";

export const FORMAT_VERSION = 1;

/** A run's first event. It holds all the settings that the run will use, so a later change leaves it alone. */
export interface Accepted extends RunId {
  type: "accepted";
  document: RunDocument;
  digest: string;
  settings: { limits: Defaults } & Pick<Config, "defaults" | "logLinks">;
  definitions?: Pinned;
  /** `depth` counts the executions above it, in all the runs that lead to it. */
  parent?: { name: string; uid: string; node: string; depth: number };
}

/** Another document for a pipeline or a schedule. It takes the place of those parts of the acceptance. */
export type Updated = { type: "updated" } & Pick<Accepted, "document" | "digest" | "settings">;

export type ExecutionEvent =
  Updated | PipelineEvent | ScheduleEvent | TaskEvent | ArrayEvent | WorkflowEvent | GateEvent | ChildRunEvent;

/** All that the records before it add up to, but for the machine's state, which its record has. */
export interface Checkpointed {
  type: "checkpointed";
  version: number;
  snapshot: { accepted: Accepted; createdAt: number; lastMessage: number; context: unknown };
}

/** These concern the run as a whole, and reach no machine. */
export type RunEvent =
  | Accepted
  | Checkpointed
  | { type: "claimed"; leader: string }
  | { type: "commandRejected"; error: Rejection }
  | { type: "signalReceived"; node: string; signal: Signal }
  | { type: "settled" };

/** The inbox message that a record answers. */
export interface Origin {
  sequence: number;
  id?: string;
  command?: Command;
}

export interface LogRecord {
  v: number;
  /** Its position in the run's log, from 0. */
  n: number;
  at: number;
  /** Of its execution: empty for the run's own, and otherwise node names and shard indexes joined by slashes. */
  path: string;
  /** Without its plugin state, which is beside it. */
  event: ExecutionEvent | RunEvent;
  /** The state that the machine reached. */
  state: string;
  plugin?: PluginState;
  origin?: Origin;
}

/** One entry of a run's log. */
export interface Commit {
  /** The public events of the records before this position have been published. */
  announced: number;
  /** Reading from this revision gives first a commit that ends with a checkpoint, and loading needs no earlier one. */
  start?: number;
  records: LogRecord[];
}

/** Of the first commit that is read. Past the log's true beginning, reading starts at the checkpoint that ends it. */
export function openingRecords({ records }: Commit): LogRecord[] {
  return records[0]!.n > 0 && records.at(-1)!.event.type === "checkpointed" ? records.slice(-1) : records;
}

/** The log cannot be followed past this point, by this release. */
export class ReplayError extends Error {
  override name = "ReplayError";
}

export function checkFormat({ v, n }: LogRecord): void {
  if (v !== FORMAT_VERSION) {
    throw new ReplayError(`record ${n} has format version ${v}, and this release reads version ${FORMAT_VERSION}`);
  }
}

export function isRunLog(log: string): boolean {
  return log.startsWith("run.");
}

export function logOf(run: { namespace: string; name: string }): string {
  return `run.${run.namespace}.${run.name}`;
}

/** Starts the entry that stands for a removed run, with which the log of a later run of its name begins. */
export const TOMBSTONE_PREFIX = '{"removed":';
