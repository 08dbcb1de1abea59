import type { AnyStateMachine, SnapshotFrom } from "xstate";
import { stringifyJson, type Json, type JsonObject } from "../spec/json.js";
import type { LocatedFailure, Phase, StoredValue } from "../spec/summary.js";

/** Machines have no clock, so each event carries the time at which it was logged, in epoch milliseconds. */
export type Timed<Event> = Event & { at: number };

/** Small outputs are in the log, and large ones are stored before the record that refers to them. */
export type Outputs = { value: JsonObject; bytes: number } | StoredValue;

export type Outcome =
  | { phase: "Succeeded"; outputs: Outputs }
  | { phase: "Failed"; failure: LocatedFailure }
  | { phase: "Aborted"; reason?: string };

export interface PluginState {
  id: string;
  version: number;
  state: Json;
}

/** Work for the host. Each is idempotent, and is called for until an event says that it is done. */
export type Effect =
  | { type: "resolvePolicy" | "resolveArray" | "resolveGate" | "checkCache" | "closeCache" | "gather" }
  | { type: "expand" | "bind" | "evaluateOutputs" | "startChildRun" | "removeWorkers" }
  | { type: "decide" | "followChildRun" | "planInstants" | "planBackfill"; round: number }
  | { type: "applyWorkers" | "followBacklog"; round: number }
  | { type: "startScheduledRun" | "followScheduledRun" | "stopScheduledRun"; attempt: number }
  | { type: "acquireToken" | "releaseToken" | "launch" | "locate" | "collect" | "stop" | "remove"; attempt: number };

export interface Deadline {
  name:
    | "backoff"
    | "queueTimeout"
    | "timeout"
    | "deadline"
    | "refusal"
    | "recheck"
    | "stop"
    | "sleep"
    | "instant"
    | "lasting";
  attempt?: number;
  at: number;
}

export interface Intent {
  effects: Effect[];
  /** The earliest. The next one is asked for once this one has passed or gone. */
  deadline?: Deadline;
}

/** What every kind of execution understands. */
export type ControlEvent =
  | { type: "abortRequested"; reason?: string; force?: boolean }
  | { type: "paused" }
  | { type: "resumed" }
  | { type: "deadlinePassed"; name: Deadline["name"]; attempt?: number };

/** What a parent hears of a child. The outputs stay with the child. */
export interface ChildEnded {
  type: "childEnded";
  child: string;
  phase: Outcome["phase"];
  failure?: LocatedFailure;
  outputBytes?: number;
}

/** What a parent and the host need to know of an execution, whatever its kind. */
export interface Status {
  phase: Phase;
  /** Once it is Terminal. */
  outcome?: Outcome;
  /** Its outcome is decided, though it may have yet to stop. */
  ending: boolean;
  /** Its children must stop, and with `force` their `finally` nodes too. */
  halt?: "abort" | "force";
  /** Each is absent in a kind to which it means nothing. */
  forced?: boolean;
  paused?: boolean;
  /** Its create is in line for the API server, or on its way. */
  launching?: boolean;
  /** It holds no resource and no token. */
  clean: boolean;
}

/** A machine, with the pure functions that read its state. */
export interface Behaviour<Machine extends AnyStateMachine, Event> {
  machine: Machine;
  status(snapshot: SnapshotFrom<Machine>): Status;
  /** Asked after each commit, after a restart and in a replay alike, so recovery has no code of its own. */
  intent(snapshot: SnapshotFrom<Machine>): Intent;
  /** An event that needs nothing from outside, and so goes into the same commit. */
  step(snapshot: SnapshotFrom<Machine>, liveChildren: number, launchingChildren: number): Event | undefined;
}

/** Keeps one commit, and the work between two commits, small. */
export const ADMISSION_BATCH = 250;

/** More shards than this in line for the API server would cost memory, and start no sooner. */
export const LAUNCH_BACKLOG = 1000;

/** Launches go before clean-up, so only this keeps ended children from filling the cluster with their pods. */
export const CLEAN_UP_BACKLOG = 2500;

/** For outputs that are known to be small. */
export function inline(value: JsonObject): Outputs {
  return { value, bytes: new TextEncoder().encode(stringifyJson(value)).length };
}

export function earliest(deadlines: (Deadline | false | undefined)[]): Deadline | undefined {
  let first: Deadline | undefined;
  for (const each of deadlines) if (each && (!first || each.at < first.at)) first = each;
  return first;
}

/** By outer and inner name. Each is made once, since every event asks for it and every execution holds it. */
const stateNames: Record<string, Record<string, string>> = {};

/** `{ Started: "Queued" }` as `Started.Queued`. */
export function stateName(value: unknown): string {
  if (typeof value === "string") return value;
  const outer = Object.keys(value as object)[0]!;
  const inner = stateName((value as Record<string, unknown>)[outer]);
  return ((stateNames[outer] ??= {})[inner] ??= [outer, inner].join("."));
}

export function isoTime(at: number): string;
export function isoTime(at: number | undefined): string | undefined;
export function isoTime(at: number | undefined): string | undefined {
  return at === undefined ? undefined : new Date(at).toISOString();
}
