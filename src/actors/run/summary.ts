import { arraySummary, type Shards } from "../../machines/array/summary.js";
import { currentAttempt } from "../../machines/task/attempts.js";
import { taskSummary, taskWaiting } from "../../machines/task/summary.js";
import { RECOVERS_ANNOTATION, type Document } from "../../spec/document.js";
import type { BriefSummary, ExecutionSummary, Summary } from "../../spec/summary.js";
import type { Execution } from "./execution.js";
import { withLogLinks } from "./log-links.js";
import type { Run } from "./run.js";

export function runSummary(run: Run): Summary {
  const { document } = run.accepted;
  return {
    ...run.id,
    kind: document.kind,
    labels: document.metadata.labels ?? {},
    recovers: recoveredBy(document),
    ...executionSummary(run, run.root),
    settled: run.settled,
  };
}

export function executionSummary(run: Run, execution: Execution): ExecutionSummary {
  if (execution.is("array")) return arraySummary(execution.state, execution.context, shardsOf(execution));
  const task = execution as Execution<"task">;
  return withLogLinks(run, task, taskSummary(task.state, task.context));
}

export function briefOf(summary: Summary): BriefSummary {
  const { outputs: _o, storedOutputs: _s, attempts: _a, causes: _c, failedIndexes: _f, ...brief } = summary;
  return brief;
}

export function recoveredBy(document: Document): { name: string; uid: string } | undefined {
  const [name, uid] = document.metadata.annotations?.[RECOVERS_ANNOTATION]?.split("/") ?? [];
  return name && uid ? { name, uid } : undefined;
}

export function runningChildren(parent: Execution): number {
  let running = 0;
  for (const child of parent.liveChildren!) if (!child.reported && child.status.phase === "Running") running++;
  return running;
}

/** The task whose wait stands for the execution's: itself, or the first waiting shard of an array in which none runs. */
export function waitingTask(execution: Execution): Execution<"task"> | undefined {
  if (execution.is("task")) return taskWaiting(execution.state, execution.context) && execution;
  let first: Execution<"task"> | undefined;
  for (const child of execution.liveChildren!) {
    if (child.state === "Started.Running") return undefined;
    first ??= waitingTask(child);
  }
  return first;
}

function shardsOf(array: Execution<"array">): Shards {
  const waiter = waitingTask(array);
  const waiting = waiter && taskWaiting(waiter.state, waiter.context)!;
  return {
    running: runningChildren(array),
    waiting: waiting && { ...waiting, message: `shard ${waiter.key}: ${waiting.message}` },
    failed: array.failedChildren!.flatMap((shard) => {
      const { outcome } = shard.status;
      const evidence = shard.is("task") ? currentAttempt(shard.context)?.evidence : undefined;
      return outcome?.phase === "Failed" ? [{ index: shard.index!, failure: outcome.failure, evidence }] : [];
    }),
  };
}
