import { cacheEffect } from "../cache.js";
import {
  ADMISSION_BATCH,
  CLEAN_UP_BACKLOG,
  stateName,
  type Behaviour,
  type Effect,
  type Intent,
  type Status,
} from "../execution.js";
import { workflowMachine, type WorkflowSnapshot } from "./machine.js";
import { GENERATOR, type WorkflowContext, type WorkflowEvent } from "./types.js";

const admits = (state: string): boolean => state === "Started.Running.Admitting" || state === "Started.Finalizing";

function effectOf(state: string, { progress, round, cache }: WorkflowContext): Effect | undefined {
  if (state === "NotStarted.Expanding") return { type: "expand" };
  if (state === "NotStarted.Binding") return { type: "bind" };
  if (state === "Started.Gathering") return { type: "evaluateOutputs" };
  if (admits(state) && progress.undecided.size > 0) return { type: "decide", round };
  return cacheEffect(state, cache);
}

function intent({ value, context }: WorkflowSnapshot): Intent {
  const state = stateName(value);
  const effect = effectOf(state, context);
  const deadlineMs = context.plan?.deadlineMs;
  const isTimed =
    deadlineMs !== undefined && (state.startsWith("Started.Running") || state === "NotStarted.CheckingCache");
  return {
    effects: effect ? [effect] : [],
    deadline: isTimed ? { name: "deadline", at: context.createdAt + deadlineMs } : undefined,
  };
}

function admission({ value, context }: WorkflowSnapshot, liveChildren: number): WorkflowEvent | undefined {
  const state = stateName(value);
  const { ready, readyGates, open } = context.progress;
  if (state === "NotStarted.Generating" && open === 0) return { type: "nodesAdmitted", nodes: [GENERATOR] };
  if (!admits(state)) return undefined;
  const parallelism = context.parallelism ?? context.plan!.parallelism;
  const leftovers = liveChildren - open - context.progress.openGates;
  const room = leftovers > CLEAN_UP_BACKLOG ? 0 : Math.max(Math.min(parallelism - open, ADMISSION_BATCH), 0);
  const nodes = [...readyGates.take(ADMISSION_BATCH), ...ready.take(room)];
  return nodes.length > 0 ? { type: "nodesAdmitted", nodes } : undefined;
}

export function workflowStatus(state: string, context: WorkflowContext): Status {
  const outcome = context.finishedAt === undefined ? undefined : context.outcome;
  const hasStarted = context.startedAt !== undefined || !state.startsWith("NotStarted");
  return {
    phase: outcome?.phase ?? (hasStarted ? "Running" : "Pending"),
    outcome,
    ending: context.outcome !== undefined,
    halt: state === "Started.Stopping" ? (context.forced ? "force" : "abort") : undefined,
    forced: context.forced,
    paused: context.paused && context.outcome === undefined,
    clean: !context.cache?.open,
  };
}

export const workflowBehaviour: Behaviour<typeof workflowMachine, WorkflowEvent> = {
  machine: workflowMachine,
  status: ({ value, context }) => workflowStatus(stateName(value), context),
  intent,
  step: admission,
};
