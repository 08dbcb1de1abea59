import type { ExecutionSummary, Waiting } from "../../spec/summary.js";
import { isoTime, type Behaviour, type Effect, type Intent, type Status } from "../execution.js";
import { outcomeSummary } from "../outcome.js";
import { isApplied, lastingDeadline } from "./health.js";
import { pipelineMachine, type PipelineSnapshot } from "./machine.js";
import type { PipelineContext, PipelineEvent } from "./types.js";

function intent({ value, context }: PipelineSnapshot): Intent {
  if (value === "Deleting") return { effects: [{ type: "removeWorkers" }] };
  if (value === "Deleted" || value === "Failed") return { effects: [] };
  const effects: Effect[] = isApplied(context) ? [] : [{ type: "applyWorkers", round: context.round }];
  if (value === "Paused") return { effects };
  if (context.scaling) effects.push({ type: "followBacklog", round: context.version });
  return { effects, deadline: lastingDeadline(context) };
}

/** A pipeline in Failed is still live, since an update revives it. */
function pipelineStatus(state: string, { startedAt, finishedAt, outcome }: PipelineContext): Status {
  const isOver = finishedAt !== undefined;
  return {
    phase: isOver ? "Aborted" : startedAt === undefined ? "Pending" : "Running",
    outcome: isOver ? outcome : undefined,
    ending: outcome !== undefined,
    paused: state === "Paused",
    clean: true,
  };
}

export const pipelineBehaviour: Behaviour<typeof pipelineMachine, PipelineEvent> = {
  machine: pipelineMachine,
  status: ({ value, context }) => pipelineStatus(value, context),
  intent,
  step: () => undefined,
};

function waitingOf(state: string, { crash, refusal, problem, outcome }: PipelineContext): Waiting | undefined {
  if (outcome || state === "Failed") return undefined;
  if (state === "Paused") return refusal ?? { reason: "Paused", message: "it has no workers until it is resumed" };
  const trouble = crash ?? refusal ?? (state === "Standby" ? undefined : problem);
  return trouble && { reason: trouble.reason, message: trouble.message };
}

export function pipelineSummary(state: string, context: PipelineContext): ExecutionSummary {
  const { version, scaling, applied, ready, failure } = context;
  const { phase, outcome, ending, paused } = pipelineStatus(state, context);
  const replicas = paused || ending ? 0 : context.replicas;
  const total = Math.max(replicas, ready);
  return {
    phase,
    state,
    ...outcomeSummary(outcome),
    failure: ending ? undefined : failure,
    createdAt: isoTime(context.createdAt),
    startedAt: isoTime(context.startedAt),
    finishedAt: isoTime(context.finishedAt),
    counts: { total, pending: total - ready, running: ready, succeeded: 0, failed: 0, aborted: 0 },
    paused: paused || undefined,
    waiting: waitingOf(state, context),
    pipeline: {
      version,
      deployment: applied?.deployment?.name,
      replicas,
      ready,
      autoscale: scaling && { stream: scaling.stream, consumer: scaling.consumer, min: scaling.min, max: scaling.max },
    },
  };
}
