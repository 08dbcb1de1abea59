import { isoTime, type Timed } from "../../machines/execution.js";
import type { Signal } from "../../spec/command.js";
import { SCHEDULED_TIME_ANNOTATION } from "../../spec/document.js";
import type { JsonObject } from "../../spec/json.js";
import { isStanding, type LocatedFailure, type RunId, type Summary } from "../../spec/summary.js";
import type { MachineActor, Restored } from "./actor.js";
import { childrenOf, inputOf } from "./births.js";
import { Execution, pathWithin } from "./execution.js";
import {
  checkFormat,
  FORMAT_VERSION,
  ReplayError,
  type Accepted,
  type ExecutionEvent,
  type LogRecord,
  type Origin,
  type RunEvent,
  type Updated,
} from "./records.js";
import { rootUnit } from "./unit.js";
import { recount } from "./waiting.js";

const RUN_EVENTS = new Set<string>([
  "accepted",
  "checkpointed",
  "claimed",
  "commandRejected",
  "signalReceived",
  "settled",
] satisfies RunEvent["type"][]);

/** Most shards of a wide array are waiting for their pods, so only the latest to have had an event stay awake. */
const MOST_AWAKE = 200;

/** The executions of one run, and the one way in which events reach them, live or in a replay. It does no I/O. */
export class Run {
  readonly id: RunId;
  readonly root: Execution;
  /** Those that have an actor. */
  readonly live = new Set<Execution>();
  /** Those that may have a step due. */
  readonly stirred = new Set<Execution>();
  /** Those that were admitted or changed since the host last looked, and so may call for other effects. */
  readonly changed = new Set<Execution>();
  /** By the path of their gate. */
  readonly signals = new Map<string, Signal>();
  /** How many records it has. */
  length = 0;
  /** The sequence of the last inbox message that it has answered. */
  lastMessage = 0;
  /** When a leader last took it over. */
  claimedAt: number | undefined;
  settled = false;
  private readonly woken: MachineActor[] = [];
  private readonly executions = new Map<string, Execution>();

  constructor(
    /** With its latest update. */
    public accepted: Accepted,
    readonly createdAt: number,
    restored?: Restored,
  ) {
    const { namespace, name, uid, document, settings, definitions = {} } = accepted;
    const unit = rootUnit(document, definitions);
    this.id = { namespace, name, uid };
    this.root = new Execution(unit, {
      spec: document.spec,
      at: createdAt,
      restored,
      ...inputOf(unit, settings.limits),
    });
    this.admit(this.root);
  }

  get kind(): Summary["kind"] {
    const { document } = this.accepted;
    if (isStanding(document)) return document.kind;
    return this.root.unit.workflow ? "Workflow" : "Task";
  }

  /** What expressions see as `run`. */
  get variables(): JsonObject {
    const scheduled = this.accepted.document.metadata.annotations?.[SCHEDULED_TIME_ANNOTATION];
    return { scheduledTime: scheduled ?? isoTime(this.createdAt), ...this.id };
  }

  /** How many executions it has had. */
  get size(): number {
    return this.executions.size;
  }

  depthOf({ parent }: Execution): number {
    return parent ? this.depthOf(parent) + 1 : (this.accepted.parent?.depth ?? 0);
  }

  /** The execution within `from` in which its failure arose. */
  culpritOf(from: Execution, { node, index }: Pick<LocatedFailure, "node" | "index">): Execution | undefined {
    const within = node === undefined ? from : this.childOf(from, node);
    return index === undefined ? within : within && this.childOf(within, index);
  }

  find(path: string): Execution | undefined {
    return this.executions.get(path);
  }

  childOf(parent: Execution, key: string | number): Execution | undefined {
    return this.find(pathWithin(parent, key));
  }

  /** For a reader that keeps what it needs of a retired execution in less room. */
  forget(execution: Execution): void {
    this.executions.delete(execution.path);
  }

  /** Applies an event and gives its record. An event that changes nothing has none, unless it answers a message. */
  record(execution: Execution, event: ExecutionEvent | RunEvent, at: number, origin?: Origin): LogRecord | undefined {
    if (!this.apply(execution, { ...event, at }, origin) && !origin) return undefined;
    const { path, state } = execution;
    const plugin = execution.is("task") ? execution.context.plugin : undefined;
    const bare = "plugin" in event ? ({ ...event, plugin: undefined } as ExecutionEvent) : event;
    return { v: FORMAT_VERSION, n: this.length++, at, path, event: bare, state, plugin, origin };
  }

  /** Applies a stored record, and says how the machine's answer differs from the one recorded, if it does. */
  replay(record: LogRecord): string | undefined {
    checkFormat(record);
    const { n, path, event, at, plugin, origin, state } = record;
    const execution = this.find(path);
    if (!execution) throw new ReplayError(`record ${n} is for an execution, "${path}", that was never admitted`);
    const expected = this.length;
    this.length = n + 1;
    const changed = this.apply(execution, { ...event, at, plugin } as Timed<ExecutionEvent | RunEvent>, origin);
    if (n !== expected) return `record ${n} stands where record ${expected} should`;
    if (execution.state !== state) return `record ${n} says ${state}, but ${event.type} leads to ${execution.state}`;
    if (!changed && !origin) return `record ${n}, ${event.type}, changes nothing in ${state}`;
    return undefined;
  }

  private apply(execution: Execution, event: Timed<ExecutionEvent | RunEvent>, origin?: Origin): boolean {
    if (origin) this.lastMessage = origin.sequence;
    if (isRunEvent(event)) {
      this.settled ||= event.type === "settled";
      if (event.type === "claimed") this.claimedAt = event.at;
      if (event.type === "signalReceived") this.keepSignal(event.node, event.signal);
      return true;
    }
    const before = execution.status;
    if (execution.actor?.isAwake === false) this.noteWaking(execution.actor);
    if (!execution.send(event)) return false;
    this.stirred.add(execution);
    this.changed.add(execution);
    recount(execution);
    for (const child of childrenOf(execution, event, event.at, this.accepted.settings.limits)) this.admit(child);
    if (before.halt !== execution.status.halt || before.paused !== execution.status.paused) {
      for (const child of execution.liveChildren ?? []) this.stirred.add(child);
    }
    if (execution.parent && before.launching !== execution.status.launching) {
      execution.parent.launchingChildren += before.launching ? -1 : 1;
      if (before.launching) this.stirred.add(execution.parent);
    }
    if (event.type === "updated") {
      const { document, digest, settings } = event as Updated;
      this.accepted = { ...this.accepted, document, digest, settings };
    }
    if (event.type === "childEnded") this.noteReport(execution, event.child);
    this.retireIfDone(execution);
    return true;
  }

  private noteWaking(actor: MachineActor): void {
    if (this.woken.length >= MOST_AWAKE) for (const each of this.woken.splice(0)) each.rest();
    this.woken.push(actor);
  }

  private admit(execution: Execution): void {
    this.executions.set(execution.path, execution);
    this.live.add(execution);
    this.stirred.add(execution);
    this.changed.add(execution);
    execution.parent?.liveChildren!.add(execution);
    if (execution.parent && execution.actor!.isAwake) this.noteWaking(execution.actor!);
    recount(execution);
  }

  private keepSignal(path: string, signal: Signal): void {
    this.signals.set(path, signal);
    const gate = this.find(path);
    if (gate?.isLive) this.stirred.add(gate);
  }

  private noteReport(parent: Execution, key: string): void {
    const child = this.childOf(parent, key);
    if (!child) throw new ReplayError(`"${key}" ended, but was never admitted`);
    child.reported = true;
    if (child.status.phase === "Failed") parent.failedChildren!.push(child);
    parent.failuresWithin += child.failuresWithin || Number(child.status.phase === "Failed");
    this.retireIfDone(child);
  }

  private retireIfDone(execution: Execution): void {
    const { parent } = execution;
    if (!parent || !execution.reported || !execution.isDone) return;
    execution.retire();
    this.live.delete(execution);
    this.stirred.delete(execution);
    parent.liveChildren!.delete(execution);
    this.stirred.add(parent);
    this.retireIfDone(parent);
  }
}

function isRunEvent(event: Timed<ExecutionEvent | RunEvent>): event is Timed<RunEvent> {
  return RUN_EVENTS.has(event.type);
}
