import { and, not, or, type AnyStateMachine, type AnyStateNode, type AnyTransitionDefinition } from "xstate";
import { BEHAVIOURS } from "../actors/run/execution.js";
import { poolMachine } from "../machines/pool/machine.js";

export interface ChartState {
  /** Its names from the top, joined by dots. */
  id: string;
  name: string;
  initial: boolean;
  states: ChartState[];
}

/** All the transitions from one state to another. The root's id is empty, and stands for any state. */
export interface ChartEdge {
  from: string;
  to: string;
  /** Events, and in brackets the guard of a transition that needs none. */
  labels: string[];
}

export interface Chart {
  id: string;
  states: ChartState[];
  edges: ChartEdge[];
}

export function charts(): Chart[] {
  return [...Object.values(BEHAVIOURS).map(({ machine }) => machine), poolMachine].map(chartOf);
}

/** Leaves out the transitions that change only the context. */
function chartOf(machine: AnyStateMachine): Chart {
  const edges = new Map<string, ChartEdge>();
  const stateOf = (node: AnyStateNode): ChartState => {
    const from = node.path.join(".");
    for (const transition of [...[...node.transitions.values()].flat(), ...(node.always ?? [])]) {
      for (const target of transition.target ?? []) {
        const to = target.path.join(".");
        const labels = new Set([...(edges.get(`${from} ${to}`)?.labels ?? []), labelOf(transition)]);
        edges.set(`${from} ${to}`, { from, to, labels: [...labels] });
      }
    }
    const initial = node.parent?.initial.target[0] === node;
    return { id: from, name: node.key, initial, states: Object.values(node.states).map(stateOf) };
  };
  return { id: machine.id, states: stateOf(machine.root).states, edges: [...edges.values()] };
}

function labelOf({ eventType, guard }: AnyTransitionDefinition): string {
  return eventType || `[${guard === undefined ? "else" : describeGuard(guard)}]`;
}

type Combination = { check?: unknown; guards?: unknown[] };

/** XState's combined guards, by the function that checks each. Their own names do not survive bundling. */
const OPERATORS = new Map(
  Object.entries({ and: and([]), or: or([]), not: not(() => true) }).map(([name, guard]) => [
    (guard as Combination).check,
    name,
  ]),
);

function describeGuard(guard: unknown, isNested = false): string {
  if (typeof guard === "string") return guard;
  const { check, guards, type, params } = guard as Combination & { type?: string; params?: unknown };
  if (!guards) return typeof params === "string" ? `${type} ${params}` : (type ?? "guard");
  const name = OPERATORS.get(check);
  const operands = guards.map((each) => describeGuard(each, true));
  if (name === "not") return `not ${operands[0]}`;
  return isNested ? `(${operands.join(` ${name} `)})` : operands.join(` ${name} `);
}

/** A state diagram. Ids are whole paths, since Mermaid has one space of names for all depths. */
export function mermaidOf({ states, edges }: Chart): string {
  const idOf = (path: string): string => path.replaceAll(".", "_") || "any";
  const declare = (siblings: ChartState[]): string[] =>
    siblings.flatMap(({ id, name, initial, states: inner }) => [
      ...(inner.length > 0
        ? [`state "${name}" as ${idOf(id)} {`, ...declare(inner).map((line) => `  ${line}`), "}"]
        : [`state "${name}" as ${idOf(id)}`]),
      ...(initial ? [`[*] --> ${idOf(id)}`] : []),
    ]);
  const lines = [
    ...declare(states),
    ...(edges.some(({ from }) => from === "") ? ['state "any state" as any'] : []),
    ...edges.map(({ from, to, labels }) => `${idOf(from)} --> ${idOf(to)}: ${labels.join(", ")}`),
  ];
  return ["stateDiagram-v2", ...lines.map((line) => `  ${line}`)].join("\n");
}
