import type { Waiting } from "../../spec/summary.js";

/** What every attempt goes through is worth a line only once it has lasted this long. */
const ROUTINE_MS = 2000;
const ROUTINE_WAITS = new Set(["Pending", "ContainerCreating", "PodInitializing", "NoEngine"]);

/** Remembers what has been said about each subject, so that a change is told once. */
export class News {
  private readonly latest = new Map<string, { state: string; since: number; told?: string }>();

  /** Whether to tell of this state now. */
  take(subject: string, state: string, isRoutine = false, now = Date.now()): boolean {
    const before = this.latest.get(subject);
    const entry = before?.state === state ? before : { state, since: now, told: before?.told };
    this.latest.set(subject, entry);
    if (entry.told === state || (isRoutine && now - entry.since < ROUTINE_MS)) return false;
    entry.told = state;
    return true;
  }
}

export function isRoutineWait({ reason }: Waiting): boolean {
  return ROUTINE_WAITS.has(reason);
}
