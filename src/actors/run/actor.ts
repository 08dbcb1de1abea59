import { isDeepStrictEqual } from "node:util";
import {
  createActor,
  type AnyActorLogic,
  type AnyActorRef,
  type AnyActorScope,
  type AnyEventObject,
  type AnyMachineSnapshot,
  type AnyStateMachine,
} from "xstate";

/** Where a checkpoint has it. */
export interface Restored {
  state: string;
  context: unknown;
}

/** Without an observer for errors, XState throws them from a timer and so ends the process. */
const ERROR_OBSERVER = { error: (): void => undefined };

/** Machines are pure, so shards that are admitted together, with one input, share their first snapshot. */
let latestBirth: { input: object; snapshot: AnyMachineSnapshot } | undefined;
/** They go on sharing for as long as they hear the same, as when all are granted a token at once. */
let latestTransition: { from: AnyMachineSnapshot; event: AnyEventObject; to: AnyMachineSnapshot } | undefined;

/** An XState actor that can rest. That takes two thirds of its memory away, and its next event wakes it. */
export class MachineActor {
  snapshot: AnyMachineSnapshot;
  private actor: AnyActorRef | undefined;

  constructor(machine: AnyStateMachine, input: { restored?: Restored }) {
    const { restored } = input;
    if (restored) this.snapshot = machine.resolveState({ value: restored.state, context: restored.context });
    else if (latestBirth?.input === input) this.snapshot = latestBirth.snapshot;
    else {
      this.actor = started((scope) => machine.getInitialSnapshot(scope, input));
      this.snapshot = checked(this.actor);
      latestBirth = { input, snapshot: this.snapshot };
    }
  }

  get isAwake(): boolean {
    return this.actor !== undefined;
  }

  /** Throws what the machine threw. */
  send(event: AnyEventObject): void {
    const from = this.snapshot;
    if (latestTransition?.from === from && isDeepStrictEqual(latestTransition.event, event)) this.rest();
    else {
      this.actor ??= started(() => from);
      this.actor.send(event);
      latestTransition = { from, event, to: checked(this.actor) };
    }
    this.snapshot = latestTransition.to;
  }

  rest(): void {
    this.actor = undefined;
  }
}

/** XState's own restoring would walk the whole context. */
function started(getInitialSnapshot: AnyActorLogic["getInitialSnapshot"]): AnyActorRef {
  const actor = createActor({ getInitialSnapshot, transition, getPersistedSnapshot: (snapshot) => snapshot });
  actor.subscribe(ERROR_OBSERVER);
  return actor.start();
}

function transition(snapshot: AnyMachineSnapshot, event: AnyEventObject, scope: AnyActorScope): AnyMachineSnapshot {
  return snapshot.machine.transition(snapshot, event, scope);
}

function checked(actor: AnyActorRef): AnyMachineSnapshot {
  const snapshot = actor.getSnapshot() as AnyMachineSnapshot;
  if (snapshot.status === "error") throw snapshot.error;
  return snapshot;
}
