import { isJsonObject, type JsonObject } from "../spec/json.js";

// Readers for objects that anyone may have written. A field of the wrong type counts as absent.

export function object(value: unknown): JsonObject {
  return isJsonObject(value) ? value : {};
}

export function objects(value: unknown): JsonObject[] {
  return Array.isArray(value) ? value.filter(isJsonObject) : [];
}

export function text(value: unknown): string | undefined {
  return typeof value === "string" && value !== "" ? value : undefined;
}

export function number(value: unknown): number | undefined {
  return typeof value === "number" ? value : undefined;
}

/** Epoch milliseconds. A runtime gives 1970 as the start of a container that never started. */
export function time(value: unknown): number | undefined {
  const parsed = Date.parse(text(value) ?? "");
  return parsed > 0 ? parsed : undefined;
}

export interface Condition {
  type?: string;
  holds: boolean;
  reason?: string;
  message?: string;
  since?: number;
}

export function conditionsOf(status: unknown): Condition[] {
  return objects(object(status).conditions).map((condition) => ({
    type: text(condition.type),
    holds: condition.status === "True",
    reason: text(condition.reason),
    message: text(condition.message),
    since: time(condition.lastTransitionTime),
  }));
}
