import type { Signal } from "../../spec/command.js";
import type { JsonObject } from "../../spec/json.js";
import { Problem } from "../../spec/problem.js";
import { asType, type ValueType } from "../../spec/workflow/inputs.js";
import { inline, type Outcome } from "../execution.js";

export interface GatePlan {
  sleepMs?: number;
  /** Absent where it waits for an approval. */
  type?: ValueType;
  prompt?: string;
  timeoutMs?: number;
}

/** Why a gate that waits for a value of this type, or else for an approval, cannot take the signal. */
export function objectionToSignal(type: ValueType | undefined, { approve, value }: Signal): string | undefined {
  if (approve === false) return undefined;
  if (type === undefined) return approve ? undefined : "it waits for an approval, not a value";
  if (value === undefined) return `it waits for a value of type ${type}, not an approval`;
  try {
    asType(value, type);
    return undefined;
  } catch (error) {
    if (error instanceof Problem) return `its value ${error.message}`;
    throw error;
  }
}

export function outcomeOfSignal({ type }: GatePlan, signal: Signal): Outcome {
  const { approve, value, by, reason } = signal;
  const fail = (code: string, message: string): Outcome => ({
    phase: "Failed",
    failure: { code, blame: "user", message },
  });
  // A signal that came before its dynamic step had a workflow could not be checked then.
  const objection = objectionToSignal(type, signal);
  if (objection !== undefined) return fail("SignalInvalid", objection);
  if (approve === false)
    return fail("Rejected", `it was rejected${by ? ` by ${by} (unverified)` : ""}${reason ? `: ${reason}` : ""}`);
  const answer: JsonObject = type === undefined ? { approved: true } : { value: asType(value!, type) };
  return { phase: "Succeeded", outputs: inline({ ...answer, by: by ?? "", reason: reason ?? "" }) };
}
