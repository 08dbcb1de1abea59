import { Failures } from "../../machines/array/failures.js";
import { arraySummary, type Shards } from "../../machines/array/summary.js";
import { childRunSummary } from "../../machines/child-run/machine.js";
import type { Outcome } from "../../machines/execution.js";
import { gateSummary } from "../../machines/gate/intent.js";
import { pipelineSummary } from "../../machines/pipeline/intent.js";
import { scheduleSummary } from "../../machines/schedule/summary.js";
import { currentAttempt } from "../../machines/task/attempts.js";
import { taskSummary } from "../../machines/task/summary.js";
import { workflowSummary } from "../../machines/workflow/summary.js";
import {
  RECOVERS_ANNOTATION,
  RESOURCE_ANNOTATION,
  SCHEDULED_TIME_ANNOTATION,
  type Document,
} from "../../spec/document.js";
import type { BriefSummary, ExecutionSummary, Summary } from "../../spec/summary.js";
import type { Execution } from "./execution.js";
import { withLogLinks } from "./log-links.js";
import { nodeTree } from "./node-tree.js";
import type { Run } from "./run.js";
import { runningChildren, waitingOf } from "./waiting.js";

/** So that a run's summary fits in one message. */
const NODES_IN_A_SUMMARY = 200;

export function runSummary(run: Run): Summary {
  const { document, parent } = run.accepted;
  const { definition } = run.root.unit;
  const { namespace, name, uid } = run.id;
  return {
    namespace,
    name,
    uid,
    kind: run.kind,
    labels: document.metadata.labels ?? {},
    scheduledTime: document.metadata.annotations?.[SCHEDULED_TIME_ANNOTATION],
    recovers: recoveredBy(document),
    resource: resourceOf(document),
    parent: parent && { name: parent.name, uid: parent.uid, node: parent.node },
    definition: definition && { name: definition.name, version: definition.version },
    ...executionSummary(run, run.root, NODES_IN_A_SUMMARY),
    settled: run.settled,
  };
}

export function executionSummary(run: Run, execution: Execution, mostNodes: number): ExecutionSummary {
  const { state } = execution;
  if (execution.is("task")) return withLogLinks(run, execution, taskSummary(state, execution.context));
  if (execution.is("pipeline")) return pipelineSummary(state, execution.context);
  if (execution.is("schedule")) return scheduleSummary(state, execution.context);
  if (execution.is("gate")) return gateSummary(state, execution.context);
  if (execution.is("childRun")) return childRunSummary(state, execution.context);
  const within = { waiting: waitingOf(execution), failuresWithin: execution.failuresWithin || undefined };
  if (execution.is("array")) return { ...arraySummary(state, execution.context, shardsOf(run, execution)), ...within };
  const workflow = execution as Execution<"workflow">;
  return {
    ...workflowSummary(state, workflow.context, runningChildren(workflow)),
    ...within,
    ...nodeTree(run, workflow, mostNodes),
  };
}

export function briefOf(summary: Summary): BriefSummary {
  const { outputs: _o, storedOutputs: _s, attempts: _a, causes: _c, failedIndexes: _f, nodes: _n, ...brief } = summary;
  return brief;
}

export function recoveredBy(document: Document): { name: string; uid: string } | undefined {
  const [name, uid] = document.metadata.annotations?.[RECOVERS_ANNOTATION]?.split("/") ?? [];
  return name && uid ? { name, uid } : undefined;
}

function resourceOf(document: Document): Summary["resource"] {
  const [uid, specDigest] = document.metadata.annotations?.[RESOURCE_ANNOTATION]?.split("/") ?? [];
  return uid && specDigest ? { uid, specDigest } : undefined;
}

const failuresSoFar = new WeakMap<Execution, Failures>();

function shardsOf(run: Run, array: Execution<"array">): Shards {
  const failures = failuresSoFar.get(array) ?? new Failures();
  failuresSoFar.set(array, failures);
  for (const shard of array.failedChildren!.slice(failures.size)) {
    const { failure } = shard.status.outcome as Extract<Outcome, { phase: "Failed" }>;
    const culprit = run.culpritOf(shard, failure);
    const evidence = culprit?.is("task") ? currentAttempt(culprit.context)?.evidence : undefined;
    failures.add({ index: shard.index!, failure, evidence });
  }
  return { running: runningChildren(array), failures };
}
