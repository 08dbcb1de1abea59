import type { ExecutionQuery } from "../spec/queries.js";
import type { ExecutionSummary, NodeSummary, Waiting } from "../spec/summary.js";
import { runArguments, shellWord } from "./wording.js";

export interface PlacedNode extends NodeSummary {
  path: string;
}

export function isArray({ parallelism, nodes }: ExecutionSummary): boolean {
  return parallelism !== undefined && nodes === undefined;
}

export function joinPath(...steps: (string | number | undefined)[]): string | undefined {
  return steps.filter((step) => step !== undefined).join("/") || undefined;
}

/** A part of what is at `place`. Only the last step of a path can be an `index`. */
export function placeWithin(
  { namespace, name, node, index }: ExecutionQuery,
  part: Pick<ExecutionQuery, "node" | "index">,
): ExecutionQuery {
  if ((part.node ?? part.index) === undefined) return { namespace, name, node, index };
  return { namespace, name, node: joinPath(node, index, part.node), index: part.index };
}

/** Every node of a tree, each before those within it. */
export function flatten(nodes: NodeSummary[] = [], parent?: string): PlacedNode[] {
  return nodes.flatMap((node) => {
    const path = joinPath(parent, node.name)!;
    return [{ ...node, path }, ...flatten(node.nodes, path)];
  });
}

export function hasOmissions(workflow: ExecutionSummary): boolean {
  return [workflow, ...flatten(workflow.nodes)].some((each) => each.omittedNodes);
}

export function needsAnswer(waiting: Waiting | undefined): waiting is Waiting & { reason: "Approval" | "Value" } {
  return waiting?.reason === "Approval" || waiting?.reason === "Value";
}

/** By path. Shards are not in the tree, so of the gates within them it has only the one that the whole waits for. */
export function openGates(subject: ExecutionSummary & Partial<ExecutionQuery>): Map<string, Waiting> {
  const { waiting, nodes } = subject;
  const own = joinPath(subject.node, subject.index);
  const gates = new Map<string, Waiting>();
  if (needsAnswer(waiting)) gates.set(joinPath(waiting.node, waiting.index) ?? own!, waiting);
  for (const node of flatten(nodes, own))
    if (node.kind === "gate" && needsAnswer(node.waiting)) gates.set(node.path, node.waiting);
  return gates;
}

export function signalCommand(run: ExecutionQuery, path: string, { valueType }: Waiting, flags = ""): string {
  const answer = `${valueType ? `--value ${valueType.toUpperCase()}` : "--approve"}${flags}`;
  const words = path.startsWith("-") ? [answer, "--", shellWord(path)] : [shellWord(path), answer];
  return `sortie signal ${runArguments(run)} ${words.join(" ")}`;
}
