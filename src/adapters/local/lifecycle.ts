import type { Container } from "../../spec/kubernetes.js";
import type { Cause } from "./facts.js";
import {
  allContainers,
  graceSeconds,
  hasInitialized,
  initContainers,
  isComplete,
  isFinished,
  isNativeSidecar,
  isRunning,
  type PodState,
  type Run,
} from "./state.js";

/** SIGTERM now and SIGKILL at `killAt`. What it stops is reported as having ended no earlier than `since`. */
export interface Stop {
  since: number;
  killAt: number;
  cause?: Cause;
}

export type Plan =
  { type: "run"; start: Container[]; wakeAt: number } | { type: "stop"; containers: Container[]; stop: Stop };

const DEADLINE: Cause = { reason: "DeadlineExceeded", message: "The pod ran for longer than activeDeadlineSeconds" };

/** What a kubelet would do now for a pod that has a place and is not terminal. */
export function plan(state: PodState, now: number): Plan {
  const deadline = (state.startedAt ?? Infinity) + (state.pod.spec.activeDeadlineSeconds ?? Infinity) * 1000;
  const { deletion } = state;
  if (deletion) return stopping(state, deletion.at);
  if (state.halt || isComplete(state)) return stopping(state, now);
  if (now >= deadline) return stopping(state, now, DEADLINE);

  const inits = initContainers(state);
  const blocking = inits.findIndex((each) => !hasInitialized(state, each));
  const reached = blocking < 0 ? allContainers(state) : inits.slice(0, blocking + 1);
  const idle = reached.filter((each) => !isRunning(state, each) && !isFinished(state, each));
  const dueAt = ({ name }: Container): number => restartAt(state.runs.get(name));
  return {
    type: "run",
    start: idle.filter((each) => dueAt(each) <= now),
    wakeAt: Math.min(deadline, ...idle.map(dueAt).filter((time) => time > now)),
  };
}

/** Native sidecars go last, since the others may need them to the end. */
function stopping(state: PodState, since: number, cause?: Cause): Plan {
  const running = allContainers(state).filter((each) => isRunning(state, each));
  const ordinary = running.filter((each) => !isNativeSidecar(state, each));
  const stop = { since, killAt: since + graceSeconds(state) * 1000, cause };
  return { type: "stop", containers: ordinary.length > 0 ? ordinary : running, stop };
}

/** A kubelet's back-off: at once the first time, then from 10 seconds, doubling, to 5 minutes. A long run earns a prompt restart. */
function restartAt(run: Run | undefined): number {
  if (!run?.ending || run.run === 0 || run.ending.at - (run.startedAt ?? Infinity) > 600_000) return 0;
  return run.ending.at + Math.min(10_000 * 2 ** (run.run - 1), 300_000);
}
