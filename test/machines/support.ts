import { createActor, type AnyStateMachine, type SnapshotFrom } from "xstate";
import { getAdjacencyMap, toDirectedGraph, type DirectedGraphNode } from "xstate/graph";
import { stateName, type Behaviour } from "../../src/machines/execution.js";

/** An event's time is 0 unless it says otherwise. */
export function scenario<Machine extends AnyStateMachine, Event>(behaviour: Behaviour<Machine, Event>, input: object) {
  type Timed = Event & { at?: number };
  return (...history: Timed[]) => ({
    when(event: Timed, liveChildren = 0) {
      const actor = createActor(behaviour.machine as AnyStateMachine, { input }).start();
      for (const each of history) actor.send({ at: 0, ...each } as never);
      const before = actor.getSnapshot();
      actor.send({ at: 0, ...event } as never);
      const snapshot: any = actor.getSnapshot();
      const { effects, deadline } = behaviour.intent(snapshot);
      return {
        state: stateName(snapshot.value),
        effects: effects.map((each) => ("attempt" in each ? `${each.type} ${each.attempt}` : each.type)),
        deadline,
        step: behaviour.step(snapshot, liveChildren, 0),
        ignored: snapshot.context === before.context && stateName(snapshot.value) === stateName(before.value),
        ...behaviour.status(snapshot),
      };
    },
  });
}

interface Exploration<Snapshot> {
  inputs: object[];
  /** What can happen next. */
  events(snapshot: Snapshot): object[];
  /** Two snapshots with the same key count as one. */
  key(snapshot: Snapshot): unknown;
}

/** Walks all that can be reached, and names the states and transitions of the definition that it never met. */
export function explore<Machine extends AnyStateMachine>(machine: Machine, walk: Exploration<SnapshotFrom<Machine>>) {
  const met = new Set<unknown>();
  const snapshots: SnapshotFrom<Machine>[] = [];
  for (const input of walk.inputs) {
    const graph = getAdjacencyMap(machine as AnyStateMachine, {
      input,
      events: (snapshot: any) => walk.events(snapshot).map((event) => ({ at: 0, ...event })) as never,
      serializeState: (snapshot: any) => JSON.stringify([snapshot.value, walk.key(snapshot)]),
      limit: 200_000,
    });
    snapshots.push(...Object.values(graph).map(({ state }) => state as never));
  }
  for (const snapshot of snapshots) {
    for (const event of walk.events(snapshot)) after(machine, snapshot, event, met);
    for (const node of (snapshot as any)._nodes) met.add(node);
  }
  const nodesOf = (node: DirectedGraphNode): DirectedGraphNode[] => [node, ...node.children.flatMap(nodesOf)];
  const missed = nodesOf(toDirectedGraph(machine)).flatMap(({ stateNode }) => [
    ...(met.has(stateNode) ? [] : [stateNode.id]),
    ...[...stateNode.transitions.values(), stateNode.always ?? []].flatMap((candidates) =>
      candidates.flatMap((each, at) =>
        met.has(each) ? [] : [`${stateNode.id} on ${each.eventType || "always"} ${at}`],
      ),
    ),
  ]);
  return { snapshots, missed };
}

/** The snapshot that an event leads to. The transitions that it takes are added to `taken`. */
export function after<Snapshot>(
  machine: AnyStateMachine,
  snapshot: Snapshot,
  event: object,
  taken?: Set<unknown>,
): Snapshot {
  const actor = createActor(machine, {
    snapshot: snapshot as never,
    input: {},
    inspect: (seen) => {
      if (seen.type === "@xstate.microstep") for (const transition of seen._transitions) taken?.add(transition);
    },
  }).start();
  actor.send({ at: 0, ...event } as never);
  if (actor.getSnapshot().status === "error") throw actor.getSnapshot().error;
  return actor.getSnapshot() as Snapshot;
}
