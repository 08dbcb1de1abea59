import { isJsonObject, stringifyJson } from "../json.js";
import type { NodeTemplate, WorkflowTemplate } from "./schema.js";

type Nodes = Record<string, NodeTemplate>;

const laidOut = new WeakMap<WorkflowTemplate, { nodes: Nodes; finally: Nodes }>();
const borrowed = new WeakMap<WorkflowTemplate, number>();

/** A workflow's nodes, each laid over the template that it uses. */
export function partsOf(workflow: WorkflowTemplate): { nodes: Nodes; finally: Nodes } {
  const { nodes, finally: final = {}, templates } = workflow;
  if (!templates) return { nodes, finally: final };
  const layOut = (part: Nodes): Nodes =>
    Object.fromEntries(Object.entries(part).map(([name, node]) => [name, over(templateOf(workflow, node), node)]));
  if (!laidOut.has(workflow)) laidOut.set(workflow, { nodes: layOut(nodes), finally: layOut(final) });
  return laidOut.get(workflow)!;
}

export function templateOf({ templates = {} }: WorkflowTemplate, { use }: NodeTemplate): NodeTemplate | undefined {
  return use !== undefined && Object.hasOwn(templates, use) ? templates[use] : undefined;
}

/** How much longer the workflow would be with every template written out. It can be known without doing that. */
export function borrowedBytes(workflow: WorkflowTemplate): number {
  if (borrowed.has(workflow)) return borrowed.get(workflow)!;
  const sizes = new Map(Object.values(workflow.templates ?? {}).map((each) => [each, stringifyJson(each).length]));
  let bytes = 0;
  for (const node of [...Object.values(workflow.nodes), ...Object.values(workflow.finally ?? {})]) {
    const template = templateOf(workflow, node);
    const inner = node.workflow ?? template?.workflow;
    bytes += (template ? sizes.get(template)! : 0) + (inner ? borrowedBytes(inner) : 0);
  }
  borrowed.set(workflow, bytes);
  return bytes;
}

function over(template: NodeTemplate | undefined, node: NodeTemplate): NodeTemplate {
  if (!template) return node;
  const merged = { ...template, ...node };
  for (const field of ["task", "dynamic"] as const) {
    if (isJsonObject(template[field]) && isJsonObject(node[field]))
      merged[field] = { ...template[field], ...node[field] };
  }
  return merged;
}
