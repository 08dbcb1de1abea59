import { FINALIZER, PRIMARY_ANNOTATION, type Container, type Pod } from "../../spec/kubernetes.js";
import type { Cause, Ending, Fact, ProcessRef } from "./facts.js";

/** The latest run of a container. */
export interface Run {
  run: number;
  startedAt?: number;
  process?: ProcessRef;
  ending?: Ending;
  previous?: Ending;
}

/** What a pod's facts add up to. */
export interface PodState {
  uid: string;
  /** As it was created. */
  pod: Pod;
  finalizers: string[];
  runs: Map<string, Run>;
  /** The containers that have started at least once. */
  started: Set<string>;
  startedAt?: number;
  deletion?: { at: number; graceSeconds: number };
  halt?: Cause;
}

export function newState(pod: Pod): PodState {
  return {
    uid: pod.metadata.uid!,
    pod,
    finalizers: pod.metadata.finalizers ?? [],
    runs: new Map(),
    started: new Set(),
  };
}

/** A fact may be applied twice: after a reconnect it can be both in the file and on its way from the spawner. */
export function apply(state: PodState, fact: Fact): void {
  switch (fact.type) {
    case "created":
      return;
    case "deleted":
      state.deletion = { at: fact.at, graceSeconds: fact.graceSeconds };
      return;
    case "released":
      state.finalizers = state.finalizers.filter((finalizer) => finalizer !== FINALIZER);
      return;
  }

  let run = state.runs.get(fact.container);
  if (!run || run.run < fact.run) state.runs.set(fact.container, (run = { run: fact.run, previous: run?.ending }));
  if (run.run > fact.run) return;
  if (fact.type === "started") {
    state.startedAt ??= fact.at;
    state.started.add(fact.container);
    run.startedAt = fact.at;
    run.process = fact.process;
  } else if (fact.type === "ended" && !run.ending) {
    // Stopping a sidecar must not spoil a result that is already there.
    if (!isDecided(state)) state.halt ??= fact.ending.cause;
    run.ending = fact.ending;
  }
}

export const initContainers = ({ pod }: PodState): Container[] => pod.spec.initContainers ?? [];
export const allContainers = (state: PodState): Container[] => [...initContainers(state), ...state.pod.spec.containers];
export const graceSeconds = ({ pod }: PodState): number => pod.spec.terminationGracePeriodSeconds ?? 30;

export const isNativeSidecar = (state: PodState, container: Container): boolean =>
  container.restartPolicy === "Always" && initContainers(state).includes(container);

export function isRunning(state: PodState, { name }: Container): boolean {
  const run = state.runs.get(name);
  return run !== undefined && !run.ending;
}

export const anyRunning = (state: PodState): boolean => allContainers(state).some((each) => isRunning(state, each));
export const hasSucceeded = (state: PodState, { name }: Container): boolean =>
  state.runs.get(name)?.ending?.exitCode === 0;

/** It has ended, and its restart policy leaves it so. */
export function isFinished(state: PodState, container: Container): boolean {
  const ending = state.runs.get(container.name)?.ending;
  if (!ending || isNativeSidecar(state, container)) return false;
  const policy = state.pod.spec.restartPolicy ?? "Always";
  if (policy === "Never") return true;
  return ending.exitCode === 0 && (policy === "OnFailure" || initContainers(state).includes(container));
}

/** Whether this init container lets the next one start. */
export function hasInitialized(state: PodState, container: Container): boolean {
  return isNativeSidecar(state, container) ? state.started.has(container.name) : hasSucceeded(state, container);
}

/** Nothing is left to do but to stop the native sidecars. */
export function isComplete(state: PodState): boolean {
  return (
    state.pod.spec.containers.every((each) => isFinished(state, each)) ||
    initContainers(state).some((each) => isFinished(state, each) && !hasSucceeded(state, each))
  );
}

function isDecided(state: PodState): boolean {
  const name = state.pod.metadata.annotations?.[PRIMARY_ANNOTATION];
  const primary = state.pod.spec.containers.find((each) => each.name === name);
  return isComplete(state) || (primary !== undefined && isFinished(state, primary));
}

/** Nothing of it runs, or ever will. */
export function isTerminal(state: PodState): boolean {
  return !anyRunning(state) && (state.deletion !== undefined || state.halt !== undefined || isComplete(state));
}
