import type { AnyMachineSnapshot, AnyStateMachine } from "xstate";
import { arrayBehaviour } from "../../machines/array/intent.js";
import type { ArrayContext } from "../../machines/array/types.js";
import { childRunBehaviour, type ChildRunContext } from "../../machines/child-run/machine.js";
import { stateName, type Behaviour, type Intent, type Status, type Timed } from "../../machines/execution.js";
import { gateBehaviour } from "../../machines/gate/intent.js";
import type { GateContext } from "../../machines/gate/machine.js";
import { pipelineBehaviour } from "../../machines/pipeline/intent.js";
import type { PipelineContext } from "../../machines/pipeline/types.js";
import { scheduleBehaviour } from "../../machines/schedule/intent.js";
import type { ScheduleContext } from "../../machines/schedule/types.js";
import { taskBehaviour } from "../../machines/task/intent.js";
import type { TaskContext, TaskInput } from "../../machines/task/types.js";
import { workflowBehaviour } from "../../machines/workflow/intent.js";
import type { WorkflowContext } from "../../machines/workflow/types.js";
import type { WorkflowTemplate } from "../../spec/workflow/schema.js";
import { MachineActor, type Restored } from "./actor.js";
import type { ExecutionEvent } from "./records.js";
import type { Unit } from "./unit.js";

export interface Contexts {
  task: TaskContext;
  array: ArrayContext;
  workflow: WorkflowContext;
  gate: GateContext;
  childRun: ChildRunContext;
  pipeline: PipelineContext;
  schedule: ScheduleContext;
}

export type ExecutionKind = keyof Contexts;

export const BEHAVIOURS = {
  task: taskBehaviour,
  array: arrayBehaviour,
  workflow: workflowBehaviour,
  gate: gateBehaviour,
  childRun: childRunBehaviour,
  pipeline: pipelineBehaviour,
  schedule: scheduleBehaviour,
} as Record<ExecutionKind, Behaviour<AnyStateMachine, ExecutionEvent>>;

const NO_INTENT: Intent = { effects: [] };

export type ExecutionInput = TaskInput & { workflow?: WorkflowTemplate; spec?: object; restored?: Restored };

/** One machine of a run. It has an actor from its admission until it is retired, and its last state after that. */
export class Execution<Kind extends ExecutionKind = ExecutionKind> {
  readonly kind: Kind;
  readonly path: string;
  /** Those that have an actor. Only a parent has the set. */
  readonly liveChildren: Set<Execution> | undefined;
  readonly failedChildren: Execution[] | undefined;
  /** Its parent has heard how it ended. */
  reported = false;
  /** How many executions in it have failed, at any depth. */
  failuresWithin = 0;
  launchingChildren = 0;

  state!: string;
  context!: Contexts[Kind];
  status!: Status;
  /** Until it is retired. */
  actor: MachineActor | undefined;
  private memory: Map<string, Promise<unknown>> | undefined;

  constructor(
    readonly unit: Unit,
    input: ExecutionInput,
    readonly parent?: Execution,
    /** Its name within its parent: a node's name, or a shard's index. */
    readonly key = "",
  ) {
    const { kind } = unit;
    const isParent = kind === "array" || kind === "workflow";
    this.kind = kind as Kind;
    this.path = parent ? pathWithin(parent, key) : "";
    this.liveChildren = isParent ? new Set() : undefined;
    this.failedChildren = isParent ? [] : undefined;
    this.actor = new MachineActor(BEHAVIOURS[kind].machine, input);
    this.adopt(this.actor.snapshot);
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

  get isWithinShard(): boolean {
    return this.parent !== undefined && (this.parent.kind === "array" || this.parent.isWithinShard);
  }

  /** For what the host derives from the log and would rather not derive again. A failure is not remembered. */
  remember<Value>(name: string, derive: () => Promise<Value>): Promise<Value> {
    const memory = (this.memory ??= new Map());
    if (!memory.has(name)) {
      memory.set(name, derive());
      memory.get(name)!.catch(() => memory.delete(name));
    }
    return memory.get(name) as Promise<Value>;
  }

  /** Whether the event changed anything. Throws what the machine threw. */
  send(event: Timed<ExecutionEvent>): boolean {
    if (!this.actor) return false;
    this.actor.send(event);
    const { state, context } = this;
    this.adopt(this.actor.snapshot);
    return this.context !== context || this.state !== state;
  }

  intent(): Intent {
    return this.actor ? BEHAVIOURS[this.kind].intent(this.actor.snapshot) : NO_INTENT;
  }

  step(): ExecutionEvent | undefined {
    return (
      this.actor &&
      BEHAVIOURS[this.kind].step(this.actor.snapshot, this.liveChildren?.size ?? 0, this.launchingChildren)
    );
  }

  retire(): void {
    this.actor = undefined;
    this.memory = undefined;
  }

  private adopt(snapshot: AnyMachineSnapshot): void {
    this.state = stateName(snapshot.value);
    this.context = snapshot.context;
    this.status = BEHAVIOURS[this.kind].status(snapshot);
  }
}

export function pathWithin(parent: Execution, key: string | number): string {
  return parent.path ? `${parent.path}/${key}` : String(key);
}
