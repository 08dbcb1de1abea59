import type { ControlEvent, Outcome } from "./execution.js";

/** What a pipeline and a schedule both understand. */
export type StandingEvent<Spec> =
  ControlEvent | { type: "updated"; document: { spec: Spec } } | { type: "deleteRequested" };

export function outcomeOfDeletion(event: { type: string; reason?: string }): Outcome {
  return { phase: "Aborted", reason: event.type === "deleteRequested" ? "it was deleted" : event.reason };
}
