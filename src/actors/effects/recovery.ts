import { indexSetOf } from "../../machines/array/index-set.js";
import type { Kept } from "../../machines/array/types.js";
import { graphIn } from "../../machines/workflow/changes.js";
import { GENERATOR, type WorkflowPlan } from "../../machines/workflow/types.js";
import { PermanentError } from "../../spec/failure.js";
import { canonicalJson, type JsonObject } from "../../spec/json.js";
import type { Scope } from "../../spec/render.js";
import { inOrder, nodesNamedIn, outerParts } from "../../spec/workflow/graph.js";
import type { NodeTemplate } from "../../spec/workflow/schema.js";
import type { Job } from "../host/job.js";
import { loadRun } from "../host/load.js";
import type { Execution, ExecutionKind } from "../run/execution.js";
import type { Run } from "../run/run.js";
import { recoveredBy } from "../run/summary.js";
import { mapsNode } from "../run/unit.js";
import type { Values } from "../values.js";
import { shardOutputs } from "./gather.js";
import { executionKey } from "./identity.js";
import { Scopes } from "./scope.js";
import { substanceOf, valuesRead } from "./substance.js";

/*
 * A recovery keeps a success unless what it was computed from has changed: a value that it read, a node that it
 * waited for, or the work of a node that had succeeded in full. Another image or more memory is no such change.
 */

/** One execution, in the run that recovers and in the run that is recovered. */
export interface Counterparts<Kind extends ExecutionKind> {
  values: Values;
  now: { run: Run; execution: Execution<Kind> };
  before: { run: Run; execution: Execution<Kind> };
}

const isSame = (one: unknown, other: unknown): boolean => canonicalJson(one) === canonicalJson(other);

/** By index: the outputs of the shards that need not run again. */
export async function reusableShards(
  { values, now, before }: Counterparts<"array">,
  size: number,
): Promise<(JsonObject | undefined)[]> {
  const { succeeded, plan } = before.execution.context;
  // A change to an array that had failures is their cure. A change to one that had none asks for other results.
  const hadNoFailure = succeeded === plan.size && before.execution.failuresWithin === 0;
  const [shardWork, earlierWork] = [now, before].map(({ execution: { unit } }) => {
    return workOf({
      ...unit.node,
      when: undefined,
      array: undefined,
      task: unit.node.task && { ...unit.node.task, array: undefined },
    });
  });
  if (succeeded === 0 || (hadNoFailure && !isSame(shardWork, earlierWork))) return [];
  const { node, task } = now.execution.unit;
  // What the items are made from does not matter, since the items themselves are compared.
  const withoutArray = task && { ...task, array: undefined };
  const template = [node.inputs, node.workflow?.inputs, matterOf({ task: withoutArray, dynamic: node.dynamic })];
  const [current, earlier] = await Promise.all(
    [now, before].map(async ({ run, execution }) => {
      const scopes = new Scopes(values, run);
      const seen = [await scopes.outer(execution), await scopes.array(execution)];
      return { items: await scopes.items(execution), read: seen.map((scope) => readBy(template, scope)) };
    }),
  );
  if (!isSame(current!.read, earlier!.read) || mapsNode(now.execution.unit) !== mapsNode(before.execution.unit))
    return [];
  const isReusable = (index: number): boolean =>
    !before.run.childOf(before.execution, index)?.failuresWithin &&
    isSame(current!.items.of(index), earlier!.items.of(index));
  const outputs = await shardOutputs(values, before.run, before.execution);
  return outputs.slice(0, size).map((each, index) => (each && isReusable(index) ? each : undefined));
}

/** The nodes that need not run again, with how they ended. */
export async function reusableNodes({
  values,
  now,
  before,
}: Counterparts<"workflow">): Promise<Map<string, "Succeeded" | "Skipped">> {
  const reusable = new Map<string, "Succeeded" | "Skipped">();
  const { plan, progress } = before.execution.context;
  if (!plan) return reusable;
  const inputs = await new Scopes(values, now.run).inputs(now.execution);
  const earlierInputs = await values.readOutputs(plan.inputs);
  for (const { name, template, dependencies, isFinal } of inOrder(graphIn(now.execution.context))) {
    const end = progress.ended.get(name);
    if (
      isFinal ||
      (end !== "Succeeded" && end !== "Skipped") ||
      before.run.childOf(before.execution, name)?.failuresWithin
    )
      continue;
    const compared = end === "Skipped" || isGenerated(now.execution) ? (node: NodeTemplate): unknown => node : workOf;
    if (!isSame(compared(template), compared(graphIn(before.execution.context).get(name)!.template))) continue;
    const matter = matterOf(template);
    const readsTheSame = isSame(readBy(matter, { inputs }), readBy(matter, { inputs: earlierInputs }));
    if (readsTheSame && dependencies.every((each) => reusable.has(each))) reusable.set(name, end);
  }
  return reusable;
}

/** It copies them, so that the new run does not depend on how long the earlier one is retained. */
export async function keepShards(job: Job<"array">, size: number): Promise<Kept | undefined> {
  const counterparts = await counterpartsOf(job);
  if (!counterparts) return undefined;
  const reusable = await reusableShards(counterparts, size);
  const kept = reusable.filter((outputs) => outputs !== undefined);
  return {
    indexes: indexSetOf(reusable.length, (index) => reusable[index] !== undefined),
    count: kept.length,
    outputs: await counterparts.values.writeJson(keptKey(job), kept),
  };
}

export async function keepNodes(job: Job<"workflow">): Promise<WorkflowPlan["kept"]> {
  const counterparts = await counterpartsOf(job);
  if (!counterparts) return undefined;
  const { values, before } = counterparts;
  const reusable = await reusableNodes(counterparts);
  const [succeeded, skipped] = ["Succeeded", "Skipped"].map((end) =>
    [...reusable.keys()].filter((name) => reusable.get(name) === end),
  );
  const scopes = new Scopes(values, before.run);
  const results: [string, JsonObject][] = [];
  for (const name of succeeded!) results.push([name, await scopes.result(before.execution, name)]);
  return {
    succeeded: succeeded!,
    skipped: skipped!,
    results: await values.writeJson(keptKey(job), Object.fromEntries(results)),
  };
}

/** Nothing where the run recovers none, or nothing of the earlier execution can be trusted. */
export async function counterpartsOf<Kind extends ExecutionKind>({
  services,
  run,
  execution,
}: Job<Kind>): Promise<Counterparts<Kind> | undefined> {
  const recovered = recoveredBy(run.accepted.document);
  if (!recovered) return undefined;
  const earlier = await run.root.remember("recovered", async () => {
    const loaded = await loadRun(services, { namespace: run.id.namespace, name: recovered.name });
    if (loaded?.run.id.uid !== recovered.uid)
      throw new PermanentError("InputMissing", `the run ${recovered.name} is gone`);
    return loaded.run;
  });
  const twin = earlier.find(execution.path);
  if (!twin?.is(execution.kind) || isStale(execution, twin)) return undefined;
  return { values: services.values, now: { run, execution }, before: { run: earlier, execution: twin } };
}

/** What a node does after another, without reading its outputs, may depend on it in any way. */
function isStale(execution: Execution, twin: Execution): boolean {
  const { parent, key, unit } = execution;
  if (!parent) return false;
  if (parent.is("workflow") && key !== GENERATOR) {
    const { dependencies, isFinal } = graphIn(parent.context).get(key)!;
    const { succeeded = [], skipped = [] } = parent.context.plan!.kept ?? {};
    const known = new Set([...succeeded, ...skipped, ...nodesNamedIn(matterOf(unit.node))]);
    if (isFinal || dependencies.some((name) => !known.has(name))) return true;
    if (isGenerated(parent) && !isSame(unit.node, twin.unit.node)) return true;
  }
  return isStale(parent, twin.parent!);
}

/** A workflow that is made anew may use an old name for other work. */
function isGenerated({ unit, parent }: Execution): boolean {
  return unit.node.dynamic !== undefined || (parent !== undefined && isGenerated(parent));
}

function matterOf(node: NodeTemplate): unknown {
  const task = node.task ?? node.dynamic;
  const own = task && { ...substanceOf(task), image: undefined, array: task.array };
  return { ...outerParts(node), task: own, dynamic: undefined };
}

/** What a node does, at any depth, without where it runs. */
function workOf(node: NodeTemplate): unknown {
  const { nodes = {}, outputs } = node.workflow ?? {};
  return [
    matterOf(node),
    outputs ?? null,
    Object.fromEntries(Object.entries(nodes).map(([name, each]) => [name, workOf(each)])),
  ];
}

function readBy(template: unknown, scope: Scope): JsonObject {
  return valuesRead(template, scope, ([variable]) => variable !== "inputs" && variable !== "nodes");
}

function keptKey({ run, execution }: Job): string {
  return `${executionKey(run.id, execution.path)}/kept.json`;
}
