import { createActor, type AnyActorRef, type AnyMachineSnapshot, type AnyStateMachine } from "xstate";
import { arrayBehaviour } from "../../machines/array/intent.js";
import type { ArrayContext } from "../../machines/array/types.js";
import { stateName, type Behaviour, type Intent, type Status, type Timed } from "../../machines/execution.js";
import { taskBehaviour } from "../../machines/task/intent.js";
import type { TaskContext, TaskInput } from "../../machines/task/types.js";
import type { TaskTemplate } from "../../spec/task.js";
import type { ExecutionEvent } from "./records.js";

export interface Contexts {
  task: TaskContext;
  array: ArrayContext;
}

export type ExecutionKind = keyof Contexts;

const BEHAVIOURS = { task: taskBehaviour, array: arrayBehaviour } as Record<
  ExecutionKind,
  Behaviour<AnyStateMachine, ExecutionEvent>
>;

const NO_INTENT: Intent = { effects: [] };

/** Without an observer for errors, XState throws them from a timer and so ends the process. */
const ERROR_OBSERVER = { error: (): void => undefined };

export interface Birth<Kind extends ExecutionKind> {
  kind: Kind;
  /** The document's own text for it, which a shard shares with its array. */
  template: TaskTemplate;
  input: TaskInput;
  parent?: Execution;
  /** Its name within its parent: a shard's index. */
  key?: string;
}

/** One machine of a run. It has an actor from its admission until it is retired, and its last state after that. */
export class Execution<Kind extends ExecutionKind = ExecutionKind> {
  readonly kind: Kind;
  readonly template: TaskTemplate;
  readonly parent: Execution | undefined;
  readonly key: string;
  readonly path: string;
  /** Those that have an actor. Only a parent has the set. */
  readonly liveChildren: Set<Execution> | undefined;
  readonly failedChildren: Execution[] | undefined;
  /** Its parent has heard how it ended. */
  reported = false;

  state!: string;
  context!: Contexts[Kind];
  status!: Status;
  private actor: AnyActorRef | undefined;

  constructor({ kind, template, input, parent, key = "" }: Birth<Kind>) {
    this.kind = kind;
    this.template = template;
    this.parent = parent;
    this.key = key;
    this.path = parent?.path ? `${parent.path}/${key}` : key;
    this.liveChildren = kind === "task" ? undefined : new Set();
    this.failedChildren = kind === "task" ? undefined : [];
    this.actor = createActor(BEHAVIOURS[kind].machine, { input });
    this.actor.subscribe(ERROR_OBSERVER);
    this.actor.start();
    this.adopt(this.actor.getSnapshot());
  }

  is<Other extends ExecutionKind>(kind: Other): this is Execution<Other> {
    return (this.kind as ExecutionKind) === kind;
  }

  get isLive(): boolean {
    return this.actor !== undefined;
  }

  /** It has ended and holds nothing, and neither does any child. */
  get isDone(): boolean {
    return this.status.outcome !== undefined && this.status.clean && !this.liveChildren?.size;
  }

  get index(): number | undefined {
    return this.parent?.kind === "array" ? Number(this.key) : undefined;
  }

  /** Whether the event changed anything. Throws what the machine threw. */
  send(event: Timed<ExecutionEvent>): boolean {
    if (!this.actor) return false;
    this.actor.send(event);
    const { state, context } = this;
    this.adopt(this.actor.getSnapshot());
    return this.context !== context || this.state !== state;
  }

  intent(): Intent {
    return this.actor ? BEHAVIOURS[this.kind].intent(this.actor.getSnapshot()) : NO_INTENT;
  }

  step(): ExecutionEvent | undefined {
    return this.actor && BEHAVIOURS[this.kind].step(this.actor.getSnapshot(), this.liveChildren?.size ?? 0);
  }

  retire(): void {
    this.actor = undefined;
  }

  private adopt(snapshot: AnyMachineSnapshot): void {
    if (snapshot.status === "error") throw snapshot.error;
    this.state = stateName(snapshot.value);
    this.context = snapshot.context;
    this.status = BEHAVIOURS[this.kind].status(snapshot);
  }
}
