import { cacheWaiting } from "../../machines/cache.js";
import { gateWaiting } from "../../machines/gate/intent.js";
import { taskWaiting } from "../../machines/task/summary.js";
import type { Waiting } from "../../spec/summary.js";
import type { Execution } from "./execution.js";

interface Waiter {
  execution: Execution;
  waiting: Waiting;
}

const needsSomebody = (waiter: Waiter | undefined): boolean =>
  waiter?.waiting.reason === "Approval" || waiter?.waiting.reason === "Value";

export function runningChildren(parent: Execution): number {
  let running = 0;
  for (const child of parent.liveChildren!) if (!child.reported && child.status.phase === "Running") running++;
  return running;
}

/**
 * Whose wait stands for the execution's: a gate that somebody must open, or else the first, where nothing runs. While
 * something does, only a wait for a pool or a quota is worth telling, since that is why no more runs.
 */
export function waiterOf(execution: Execution): Waiter | undefined {
  let first: Waiter | undefined;
  let rationed: Waiter | undefined;
  let isWorking = false;
  for (const each of liveWithin(execution)) {
    const waiting = ownWaiting(each);
    const waiter = waiting && { execution: each, waiting };
    if (needsSomebody(waiter) || (each === execution && waiter)) return waiter;
    first ??= waiter;
    if (waiting?.reason === "Token" || waiting?.reason === "Quota") rationed ??= waiter;
    isWorking ||= each.state === "Started.Running" && !each.liveChildren;
  }
  return isWorking ? rationed : first;
}

export function waitingOf(execution: Execution): Waiting | undefined {
  const waiter = waiterOf(execution);
  if (!waiter || waiter.execution === execution) return waiter?.waiting;
  const { path, index, parent } = waiter.execution;
  const node = index === undefined ? path : parent!.path;
  const place = [node && `node ${node}`, index !== undefined && `shard ${index}`].filter(Boolean).join(", ");
  return { ...waiter.waiting, message: `${place}: ${waiter.waiting.message}`, node: node || undefined, index };
}

function* liveWithin(execution: Execution): Generator<Execution> {
  yield execution;
  for (const child of execution.liveChildren ?? []) {
    if (child.liveChildren) yield* liveWithin(child);
    else yield child;
  }
}

function ownWaiting(execution: Execution): Waiting | undefined {
  const { state, status } = execution;
  if (status.outcome) return undefined;
  if (execution.is("task")) return taskWaiting(state, execution.context);
  if (execution.is("gate")) return gateWaiting(execution.context);
  if (status.paused && execution.liveChildren)
    return { reason: "Paused", message: "it starts nothing new until it is resumed" };
  return execution.is("workflow") ? cacheWaiting(state, execution.context.cache) : undefined;
}
