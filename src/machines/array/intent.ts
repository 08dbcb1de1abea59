import {
  ADMISSION_BATCH,
  CLEAN_UP_BACKLOG,
  LAUNCH_BACKLOG,
  stateName,
  type Behaviour,
  type Intent,
  type Status,
} from "../execution.js";
import { hasIndex } from "./index-set.js";
import { arrayMachine, type ArraySnapshot } from "./machine.js";
import type { ArrayContext, ArrayEvent } from "./types.js";

function intent({ value, context }: ArraySnapshot): Intent {
  const state = stateName(value);
  if (state === "NotStarted") return { effects: [{ type: "resolveArray" }] };
  if (state === "Started.Gathering") return { effects: [{ type: "gather" }] };
  const { deadlineMs } = context.plan;
  if (deadlineMs === undefined || !state.startsWith("Started.Running")) return { effects: [] };
  return { effects: [], deadline: { name: "deadline", at: context.createdAt + deadlineMs } };
}

function admission({ value, context }: ArraySnapshot, liveChildren: number, launching: number): ArrayEvent | undefined {
  if (stateName(value) !== "Started.Running.Admitting") return undefined;
  const { plan, open, next: from } = context;
  const parallelism = context.parallelism ?? plan.parallelism;
  const room = Math.min(
    parallelism - open,
    parallelism + CLEAN_UP_BACKLOG - liveChildren,
    LAUNCH_BACKLOG - launching,
    ADMISSION_BATCH,
  );
  let to = from;
  let count = 0;
  for (; to < plan.size && count < room; to++) if (!hasIndex(plan.kept?.indexes, to)) count++;
  return to > from ? { type: "shardsAdmitted", from, to, count } : undefined;
}

export function admittedShards(context: ArrayContext, { from, to }: { from: number; to: number }): number[] {
  const indexes: number[] = [];
  for (let index = from; index < to; index++) if (!hasIndex(context.plan.kept?.indexes, index)) indexes.push(index);
  return indexes;
}

export function arrayStatus(context: ArrayContext): Status {
  const outcome = context.finishedAt === undefined ? undefined : context.outcome;
  return {
    phase: outcome?.phase ?? (context.startedAt === undefined ? "Pending" : "Running"),
    outcome,
    ending: context.outcome !== undefined,
    halt: context.outcome && (context.forced ? "force" : "abort"),
    forced: context.forced,
    paused: context.paused,
    clean: true,
  };
}

export const arrayBehaviour: Behaviour<typeof arrayMachine, ArrayEvent> = {
  machine: arrayMachine,
  status: ({ context }) => arrayStatus(context),
  intent,
  step: admission,
};
