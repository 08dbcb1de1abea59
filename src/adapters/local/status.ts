import type { Container, ContainerStatus, Pod, PodCondition, PodStatus } from "../../spec/kubernetes.js";
import type { Ending } from "./facts.js";
import {
  hasInitialized,
  hasSucceeded,
  initContainers,
  isComplete,
  isFinished,
  isTerminal,
  type PodState,
} from "./state.js";

type State = NonNullable<ContainerStatus["state"]>;

export const NODE_NAME = "local";

const time = (ms: number | undefined): string | undefined => (ms === undefined ? ms : new Date(ms).toISOString());

/** The pod as an API server would give it. `waitingFor` says why it has no place yet. */
export function renderPod(state: PodState, resourceVersion: string, waitingFor?: string): Pod {
  const { pod, deletion } = state;
  const metadata = { ...pod.metadata, resourceVersion };
  if (state.finalizers.length > 0) metadata.finalizers = state.finalizers;
  else delete metadata.finalizers;
  if (deletion) {
    metadata.deletionTimestamp = time(deletion.at + deletion.graceSeconds * 1000);
    metadata.deletionGracePeriodSeconds = deletion.graceSeconds;
  }
  if (waitingFor === undefined) {
    return { ...pod, metadata, spec: { ...pod.spec, nodeName: NODE_NAME }, status: podStatus(state) };
  }
  const unscheduled = { type: "PodScheduled", status: "False", reason: "Unschedulable", message: waitingFor };
  return { ...pod, metadata, status: { phase: "Pending", conditions: [unscheduled] } };
}

function podStatus(state: PodState): PodStatus {
  const terminal = isTerminal(state);
  const inits = initContainers(state);
  const { containers } = state.pod.spec;
  const initialized = inits.every((each) => hasInitialized(state, each));
  const statusOf = (container: Container): ContainerStatus =>
    containerStatus(state, container, terminal, inits.length > 0 ? "PodInitializing" : "ContainerCreating");
  const containerStatuses = containers.map(statusOf);

  const succeeded = !state.halt && containers.every((each) => hasSucceeded(state, each));
  const started = containerStatuses.every((each) => !each.state?.waiting || each.lastState?.terminated);
  return {
    phase: terminal ? (succeeded ? "Succeeded" : "Failed") : started ? "Running" : "Pending",
    ...(terminal && state.halt),
    startTime: time(state.startedAt),
    conditions: [
      condition("PodScheduled", true),
      condition("Initialized", initialized),
      condition(
        "Ready",
        containerStatuses.every(({ ready }) => ready),
      ),
    ],
    initContainerStatuses: inits.length > 0 ? inits.map(statusOf) : undefined,
    containerStatuses,
  };
}

const condition = (type: string, holds: boolean): PodCondition => ({ type, status: holds ? "True" : "False" });

function containerStatus(state: PodState, container: Container, terminal: boolean, notYet: string): ContainerStatus {
  const run = state.runs.get(container.name);
  const stopping = state.deletion !== undefined || state.halt !== undefined;
  // Shown before the pod's reason, the exit code of a halted container would pass for the task's own result.
  const ending = state.halt && !terminal && run?.ending?.cause ? undefined : run?.ending;
  let last = run?.previous;
  let current: State;

  if (ending && (stopping || isFinished(state, container) || isComplete(state))) {
    current = terminated(ending, run?.startedAt);
  } else if (ending) {
    current = { waiting: { reason: "CrashLoopBackOff" } };
    last = ending;
  } else if (run?.startedAt !== undefined) {
    current = { running: { startedAt: time(run.startedAt) } };
  } else if (terminal && stopping && !isComplete(state)) {
    current = { terminated: { exitCode: 137, reason: "ContainerStatusUnknown", message: "It never started" } };
  } else {
    current = { waiting: { reason: notYet } };
  }

  return {
    name: container.name,
    image: container.image ?? "",
    imageID: "",
    state: current,
    lastState: last ? terminated(last) : {},
    ready: current.running !== undefined,
    started: current.running !== undefined,
    restartCount: run?.run ?? 0,
  };
}

function terminated({ at, exitCode, reason, message }: Ending, startedAt?: number): State {
  reason ??= exitCode === 0 ? "Completed" : "Error";
  return { terminated: { exitCode, reason, message, startedAt: time(startedAt), finishedAt: time(at) } };
}
