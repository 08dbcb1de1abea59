import { stringifyJson } from "../../spec/json.js";
import type { NodeTemplate, WorkflowTemplate } from "../../spec/workflow/schema.js";

type Nodes = Record<string, NodeTemplate>;

/** Writes what several nodes have in common once, so that a graph of thousands fits in a document. */
export function withTemplates(nodes: Nodes): Pick<WorkflowTemplate, "nodes" | "templates"> {
  const groups = new Map<string, { template: NodeTemplate; users: [string, NodeTemplate][] }>();
  for (const [name, node] of Object.entries(nodes)) {
    const [template, own] = split(node);
    if (!template) continue;
    const key = stringifyJson(template);
    if (!groups.get(key)?.users.push([name, own])) groups.set(key, { template, users: [[name, own]] });
  }
  const [shortened, templates]: [Nodes, Nodes] = [{ ...nodes }, {}];
  for (const { template, users } of groups.values()) {
    if (users.length === 1) continue;
    const [use] = users[0]!;
    templates[use] = template;
    for (const [name, own] of users) shortened[name] = { use, ...own };
  }
  return Object.keys(templates).length > 0 ? { templates, nodes: shortened } : { nodes };
}

function split({ workflow, ...node }: NodeTemplate): [shared: NodeTemplate | undefined, own: NodeTemplate] {
  if (workflow) return [{ workflow }, node];
  const field = node.task ? "task" : "dynamic";
  if (!node[field]) return [undefined, node];
  const { inputs, array, ...shared } = node[field];
  return [{ [field]: shared }, { ...node, [field]: { inputs, ...(array && { array }) } }];
}
