import { cacheWaiting } from "../../machines/cache.js";
import { gateWaiting } from "../../machines/gate/intent.js";
import { taskWaiting } from "../../machines/task/summary.js";
import type { Waiting } from "../../spec/summary.js";
import type { Execution } from "./execution.js";

interface Waiter {
  execution: Execution;
  waiting: Waiting;
}

/** How things stand within a parent, so that reading it costs the same however many executions are live. */
class Census {
  readonly runningChildren = new Set<Execution>();
  readonly working = new Set<Execution>();
  readonly waiting = new Set<Execution>();
  readonly rationed = new Set<Execution>();
  readonly needingSomebody = new Set<Execution>();

  constructor(private readonly parent: Execution) {
    for (const each of liveWithin(parent)) this.note(each);
  }

  note(each: Execution): void {
    const keep = (set: Set<Execution>, belongs: boolean): unknown => (belongs ? set.add(each) : set.delete(each));
    const reason = ownWaiting(each)?.reason;
    keep(this.runningChildren, each.parent === this.parent && each.status.phase === "Running");
    keep(this.working, each.state === "Started.Running" && !each.liveChildren);
    keep(this.waiting, reason !== undefined);
    keep(this.rationed, reason === "Token" || reason === "Quota");
    keep(this.needingSomebody, reason === "Approval" || reason === "Value");
  }
}

/** Each is taken when it is first read, and kept up from then on. Which of equal waiters comes first depends on when. */
const censuses = new WeakMap<Execution, Census>();

function censusOf(parent: Execution): Census {
  return censuses.getOrInsertComputed(parent, () => new Census(parent));
}

/** Call it when an execution is admitted, and after each change. */
export function recount(execution: Execution): void {
  for (let above = execution.parent; above; above = above.parent) censuses.get(above)?.note(execution);
}

export function runningChildren(parent: Execution): number {
  return censusOf(parent).runningChildren.size;
}

/**
 * Whose wait stands for the execution's: a gate that somebody must open, or else the first, where nothing runs. While
 * something does, only a wait for a pool or a quota is worth telling, since that is why no more runs.
 */
export function waiterOf(execution: Execution): Waiter | undefined {
  const own = ownWaiting(execution);
  if (own || !execution.liveChildren) return own && { execution, waiting: own };
  const { working, waiting, rationed, needingSomebody } = censusOf(execution);
  const [first] = needingSomebody.size > 0 ? needingSomebody : working.size > 0 ? rationed : waiting;
  return first && { execution: first, waiting: ownWaiting(first)! };
}

export function waitingOf(execution: Execution): Waiting | undefined {
  const waiter = waiterOf(execution);
  if (!waiter || waiter.execution === execution) return waiter?.waiting;
  const { path, index, parent } = waiter.execution;
  const node = index === undefined ? path : parent!.path;
  const place = [node && `node ${node}`, index !== undefined && `shard ${index}`].filter(Boolean).join(", ");
  return { ...waiter.waiting, message: `${place}: ${waiter.waiting.message}`, node: node || undefined, index };
}

function* liveWithin(parent: Execution): Generator<Execution> {
  for (const child of parent.liveChildren!) {
    yield child;
    if (child.liveChildren) yield* liveWithin(child);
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
