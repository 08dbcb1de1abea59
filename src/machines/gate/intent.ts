import type { ExecutionSummary, Waiting } from "../../spec/summary.js";
import { earliest, isoTime, type Behaviour, type Deadline, type Intent, type Status } from "../execution.js";
import { summaryHead } from "../outcome.js";
import { gateMachine, type GateContext, type GateEvent, type GateSnapshot } from "./machine.js";

function deadlineOf({ plan, createdAt, outcome }: GateContext): Deadline | undefined {
  if (!plan || outcome) return undefined;
  return earliest([
    plan.sleepMs !== undefined && { name: "sleep", at: createdAt + plan.sleepMs },
    plan.timeoutMs !== undefined && { name: "timeout", at: createdAt + plan.timeoutMs },
  ]);
}

function gateStatus({ outcome }: GateContext): Status {
  // A gate holds nothing and starts nothing, so a pause does not concern it.
  return { phase: outcome?.phase ?? "Pending", outcome, ending: outcome !== undefined, clean: true };
}

export const gateBehaviour: Behaviour<typeof gateMachine, GateEvent> = {
  machine: gateMachine,
  status: ({ context }) => gateStatus(context),
  intent: (snapshot: GateSnapshot): Intent => ({
    effects: snapshot.matches("NotStarted") ? [{ type: "resolveGate" }] : [],
    deadline: deadlineOf(snapshot.context),
  }),
  step: () => undefined,
};

export function gateWaiting(context: GateContext): Waiting | undefined {
  const { plan, outcome } = context;
  if (!plan || outcome) return undefined;
  const until = isoTime(deadlineOf(context)?.at);
  if (plan.sleepMs !== undefined) return { reason: "Sleep", message: "it is sleeping", until };
  if (plan.type)
    return {
      reason: "Value",
      message: plan.prompt ?? `it waits for a value of type ${plan.type}`,
      valueType: plan.type,
      until,
    };
  return { reason: "Approval", message: plan.prompt ?? "it waits for an approval", until };
}

export function gateSummary(state: string, context: GateContext): ExecutionSummary {
  return { ...summaryHead(state, gateStatus(context), context), waiting: gateWaiting(context), signal: context.signal };
}
