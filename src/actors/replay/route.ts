import { createActor, type AnyEventObject, type AnyStateMachine, type AnyStateNode } from "xstate";
import { stateName } from "../../machines/execution.js";
import type { Travel } from "../../spec/scene.js";

/** The way that one event took through a statechart, with the states that it only passed through. */
export interface Route {
  /** Source and target, as the definition has them. */
  transitions: Travel["taken"];
  states: string[];
}

const nameOf = (node: AnyStateNode): string => node.path.join(".");

/** Sends the event again, to an actor in the state that it met, and watches. */
export function routeOf(
  machine: AnyStateMachine,
  from: { state: string; context: unknown },
  event: AnyEventObject,
): Route {
  const route: Route = { transitions: [], states: [] };
  const value = from.state
    .split(".")
    .reduceRight<unknown>((inner, name) => (inner ? { [name]: inner } : name), undefined);
  const actor = createActor(machine, {
    snapshot: machine.resolveState({ value: value as string, context: from.context as object }),
    inspect(seen) {
      if (seen.type !== "@xstate.microstep") return;
      route.states.push(stateName((seen.snapshot as unknown as { value: unknown }).value));
      for (const { source, target = [], eventType } of seen._transitions)
        route.transitions.push(...target.map((each) => ({ from: nameOf(source), to: nameOf(each), event: eventType })));
    },
  });
  actor.start().send(event);
  return route;
}

/** A birth has no event, so its way is the shortest by eventless transitions from the initial state. */
export function routeOfBirth(machine: AnyStateMachine, state: string): Route {
  const start = leafOf(machine.root);
  const routes = new Map<AnyStateNode, Route>([[start, { transitions: [], states: [nameOf(start)] }]]);
  for (const [node, { transitions, states }] of routes) {
    if (nameOf(node) === state) return { transitions, states };
    for (const target of node.always?.flatMap((each) => each.target ?? []) ?? []) {
      const leaf = leafOf(target);
      const route: Route = {
        transitions: [...transitions, { from: nameOf(node), to: nameOf(target), event: "" }],
        states: [...states, nameOf(leaf)],
      };
      if (!routes.has(leaf)) routes.set(leaf, route);
    }
  }
  return { transitions: [], states: [state] };
}

function leafOf(node: AnyStateNode): AnyStateNode {
  return node.type === "compound" ? leafOf(node.initial.target[0]!) : node;
}
