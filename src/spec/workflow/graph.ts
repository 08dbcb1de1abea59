import { referencesOf } from "../expressions/check.js";
import type { NodeTemplate, RunIf, WorkflowTemplate } from "./schema.js";
import { partsOf } from "./templates.js";

export interface GraphNode {
  name: string;
  template: NodeTemplate;
  isFinal: boolean;
  runIf: RunIf;
  /** The nodes of its own part that it waits for. A `finally` node waits for all the others anyway. */
  dependencies: string[];
  dependents: string[];
}

/** By name, in the document's order, with those of `finally` last. */
export type Graph = ReadonlyMap<string, GraphNode>;

const graphs = new WeakMap<WorkflowTemplate, Graph>();

/** The parts of a node that are evaluated where the node stands. An inline workflow's body has a scope of its own. */
export function outerParts(node: NodeTemplate): NodeTemplate {
  return node.workflow ? { ...node, workflow: { nodes: {}, inputs: node.workflow.inputs } } : node;
}

/** The nodes that the expressions in a value name. */
export function nodesNamedIn(value: unknown): string[] {
  return [
    ...new Set(
      referencesOf(value).flatMap(([variable, name]) => (variable === "nodes" && name !== undefined ? [name] : [])),
    ),
  ];
}

export function graphOf(workflow: WorkflowTemplate): Graph {
  const known = graphs.get(workflow);
  if (known) return known;
  const graph = new Map<string, GraphNode>();
  for (const [isFinal, part] of [
    [false, partsOf(workflow).nodes],
    [true, partsOf(workflow).finally],
  ] as const) {
    for (const [name, template] of Object.entries(part)) {
      const named = new Set([...(template.after ?? []), ...nodesNamedIn(outerParts(template))]);
      const dependencies = [...named].filter((each) => Object.hasOwn(part, each));
      graph.set(name, {
        name,
        template,
        isFinal,
        runIf: template.runIf ?? "allSucceeded",
        dependencies,
        dependents: [],
      });
    }
  }
  for (const { name, dependencies } of graph.values())
    for (const each of dependencies) graph.get(each)!.dependents.push(name);
  graphs.set(workflow, graph);
  return graph;
}

/** Each node after those that it waits for. Nodes on a cycle, or behind one, are left out. */
export function inOrder(graph: Graph): GraphNode[] {
  const unmet = new Map([...graph.values()].map((node) => [node.name, node.dependencies.length]));
  const order = [...graph.values()].filter((node) => node.dependencies.length === 0);
  for (const { dependents } of order) {
    for (const name of dependents)
      if (unmet.set(name, unmet.get(name)! - 1).get(name) === 0) order.push(graph.get(name)!);
  }
  return order;
}

/** A path from a node back to itself, in which each waits for the next. */
export function cycleIn(graph: Graph): string[] | undefined {
  const orderly = new Set(inOrder(graph).map((node) => node.name));
  const path = new Set<string>();
  let name = [...graph.keys()].find((each) => !orderly.has(each));
  while (name !== undefined && !path.has(name)) {
    path.add(name);
    name = graph.get(name)!.dependencies.find((each) => !orderly.has(each));
  }
  return name === undefined ? undefined : [...[...path].slice([...path].indexOf(name)), name];
}
