import type { ExecutionQuery } from "../spec/queries.js";
import { isFinished } from "../spec/summary.js";
import { flatten, joinPath, openGates, placeWithin, signalCommand, type PlacedNode } from "./nodes.js";
import type { Explanation, Subject } from "./why.js";
import { count, describeFailure, describeNames, placeArguments, plural, sentence } from "./wording.js";

const SHOWN_NODES = 5;

/** Where to look for the cause of a failure or a wait, if that is not in the subject itself. */
export function leadsOf(subject: Subject): ExecutionQuery[] {
  const { namespace, name, phase, failure, waiting, childRun, nodes } = subject;
  if (childRun) return phase === "Succeeded" ? [] : [{ namespace, name: childRun.name }];
  if (!nodes) return [];
  // One step at a time, because an array on the way has more to say than its first failed shard.
  if (failure?.node !== undefined) return [placeWithin(subject, { node: failure.node.split("/")[0] })];
  if (waiting?.node !== undefined) return [{ namespace, name, node: waiting.node, index: waiting.index }];
  return nodesOf(subject)
    .filter((node) => node.childRun && node.phase === "Running")
    .slice(0, SHOWN_NODES)
    .map((node) => ({ namespace, name, node: node.path }));
}

/** What the tree of a workflow adds to the explanation of its cause. */
export function surveyNodes(workflow: Subject): Pick<Explanation, "evidence" | "next"> {
  const nodes = nodesOf(workflow);
  const culprit = joinPath(workflow.node, workflow.index, workflow.failure?.node);
  const isOnTrail = ({ path }: PlacedNode): boolean => `${culprit}/`.startsWith(`${path}/`);
  const failed = nodes
    .filter((node) => !isOnTrail(node) && !node.nodes?.some((inner) => inner.phase === "Failed"))
    .filter((node) => node.failure ?? node.counts?.failed)
    // A failed clean-up is the one that must not go unseen.
    .sort((a, b) => Number(b.finally ?? false) - Number(a.finally ?? false));
  const shown = failed.slice(0, SHOWN_NODES);
  const group = (title: string, belongs: (node: PlacedNode) => unknown): string[] => {
    const paths = nodes.filter(belongs).map((node) => node.path);
    return paths.length > 0 ? [`${title}: ${describeNames(paths)}.`] : [];
  };
  return {
    evidence: [
      ...shown.map((node) => describeFailedNode(node, workflow.failure !== undefined)),
      ...(failed.length > shown.length ? [`${plural(failed.length - shown.length, "more node")} failed.`] : []),
      ...group("Running", (node) => node.phase === "Running" && !node.nodes),
      ...group("Aborted", (node) => node.phase === "Aborted" && !node.nodes),
      ...group("Skipped", (node) => node.phase === "Skipped" && workflow.cache?.status !== "hit"),
      ...group("Kept from the run that this one recovers", (node) => node.kept),
      ...group("From the cache", (node) => node.cache === "hit"),
      ...group("Not found in the cache", (node) => node.cache === "miss"),
    ],
    next: [
      ...answersFor(workflow),
      ...shown.map(
        ({ path }) =>
          `Look into ${path}: \`sortie why ${placeArguments({ ...workflow, node: path, index: undefined })}\``,
      ),
    ],
  };
}

export function answersFor(subject: Subject): string[] {
  return [...openGates(subject)]
    .slice(0, SHOWN_NODES)
    .map(([path, waiting]) => `Answer ${path}: \`${signalCommand(subject, path, waiting)}\`, or \`--reject\`.`);
}

/** For a workflow with no failure and no wait to follow. */
export function describeWorkflow({ phase, state, counts, failuresWithin, abortReason }: Subject, who: string): string {
  if (phase === "Aborted") return sentence(`${who} was aborted`, abortReason);
  if (isFinished(phase))
    return `${who} succeeded${failuresWithin ? `, and tolerated ${plural(failuresWithin, "failure")}` : ""}.`;
  return `${who} is in state ${state}, with ${count(counts.succeeded)} of ${plural(counts.total, "node")} succeeded.`;
}

function nodesOf({ nodes, node, index }: Subject): PlacedNode[] {
  return flatten(nodes, joinPath(node, index));
}

function describeFailedNode({ path, failure, counts, finally: isFinal }: PlacedNode, isAnother: boolean): string {
  if (failure)
    return describeFailure(`The ${isFinal ? "finally " : ""}node ${path}${isAnother ? " also" : ""}`, failure);
  return `In the node ${path}, ${count(counts!.failed)} of ${plural(counts!.total, "shard")} failed.`;
}
