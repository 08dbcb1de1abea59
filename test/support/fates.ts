import { PRIMARY_ANNOTATION, type ContainerStatus, type Pod, type PodStatus } from "../../src/spec/kubernetes.js";

/** What becomes of a pod under the stand-in kubelet or in the fake cluster. */
export type Fate = (
  | { type: "succeed"; message?: string; sidecarsRun?: boolean }
  | { type: "fail"; exitCode?: number; message?: string; sidecarsRun?: boolean }
  | { type: "oom"; exitCode?: number }
  /** Stopped by the scheduler, which also deletes it. */
  | { type: "preempt" }
  /** Refused by the kubelet before any container starts. */
  | { type: "reject"; reason?: string; message?: string }
  /** Until told otherwise or deleted. `onStop` is the exit code then, or `hang` for a node that has gone silent. */
  | { type: "run"; onStop?: number | "hang" }
  /** Its containers wait, with a reason such as `ImagePullBackOff`. */
  | { type: "wait"; reason: string; message?: string }
  | { type: "unschedulable"; message?: string }
  /** Nothing is written. */
  | { type: "ignore" }
) & {
  /** What follows, unless the pod has ended by then. */
  next?: Promise<Fate>;
  /** Only the fake cluster serves these two. */
  logs?: string;
  warnings?: string[];
};

/** Asked once for each pod. */
export type Decide = (pod: Pod) => Fate;

export const succeedAtOnce: Decide = () => ({ type: "succeed" });

export const hasEnded = (pod: Pod) => pod.status?.phase === "Succeeded" || pod.status?.phase === "Failed";

/** Whether the pod stays on a node, so that deleting it takes a grace period and the kubelet's word. */
export const occupiesNode = (fate: Fate) =>
  fate.type === "run" || fate.type === "wait" || ("sidecarsRun" in fate && fate.sidecarsRun === true);

export const envOf = (pod: Pod, name: string) =>
  pod.spec.containers.flatMap((each) => each.env ?? []).find((each) => each.name === name)?.value;

let formatted = { second: NaN, text: "" };

/** Kubernetes keeps whole seconds. */
export function timestamp(ms: number): string {
  const second = Math.floor(ms / 1000);
  if (second !== formatted.second) formatted = { second, text: new Date(second * 1000).toISOString() };
  return formatted.text.replace(".000", "");
}

type State = NonNullable<ContainerStatus["state"]>;

export function statusFor(pod: Pod, fate: Fate, nowMs: number): PodStatus | undefined {
  const now = timestamp(nowMs);
  const startedAt = pod.status?.containerStatuses?.[0]?.state?.running?.startedAt ?? now;
  const running = { running: { startedAt } };
  const exit = (exitCode: number, message?: string, reason?: string) =>
    exited(exitCode, startedAt, now, message, reason);

  switch (fate.type) {
    case "succeed":
    case "fail": {
      const primary = exit(fate.type === "fail" ? (fate.exitCode ?? 1) : 0, fate.message);
      return onNode(pod, now, primary, fate.sidecarsRun ? running : exit(0));
    }
    case "oom":
      return onNode(pod, now, exit(fate.exitCode ?? 137, undefined, "OOMKilled"), exit(0));
    case "preempt": {
      const status = onNode(pod, now, exit(143), exit(143));
      const message = "default-scheduler: preempting to accommodate a higher priority pod";
      const reason = "PreemptionByScheduler";
      status.conditions!.push({ type: "DisruptionTarget", status: "True", reason, message, lastTransitionTime: now });
      return status;
    }
    case "reject": {
      const message = fate.message ?? "Pod was rejected: The node had condition: [DiskPressure].";
      return { phase: "Failed", reason: fate.reason ?? "Evicted", message, startTime: now };
    }
    case "run":
      return onNode(pod, now, running, running);
    case "wait": {
      const waiting = { waiting: { reason: fate.reason, ...(fate.message && { message: fate.message }) } };
      return onNode(pod, now, waiting, waiting);
    }
    case "unschedulable": {
      const message = fate.message ?? "0/1 nodes are available: 1 Insufficient cpu.";
      const reason = "Unschedulable";
      return {
        phase: "Pending",
        conditions: [{ type: "PodScheduled", status: "False", reason, message, lastTransitionTime: now }],
      };
    }
    case "ignore":
      return undefined;
  }
}

/** The status once a deleted pod's containers have ended. Nothing where they hang. */
export function stoppedStatus(pod: Pod, fate: Fate, nowMs: number): PodStatus | undefined {
  const exitCode = fate.type === "run" ? (fate.onStop ?? 143) : 143;
  if (exitCode === "hang") return undefined;
  const now = timestamp(nowMs);
  const stop = ({ state, ...rest }: ContainerStatus): ContainerStatus => {
    if (state?.terminated) return { ...rest, state };
    const ended = state?.running
      ? exited(exitCode, state.running.startedAt!, now)
      : exited(
          137,
          now,
          now,
          "The container could not be located when the pod was terminated",
          "ContainerStatusUnknown",
        );
    return { ...rest, ready: false, started: false, state: ended };
  };
  const containerStatuses = pod.status?.containerStatuses?.map(stop) ?? [];
  const phase = containerStatuses.length > 0 ? phaseOf(containerStatuses) : "Failed";
  const initContainerStatuses = pod.status?.initContainerStatuses?.map(stop);
  return { ...pod.status, phase, containerStatuses, ...(initContainerStatuses && { initContainerStatuses }) };
}

function exited(exitCode: number, startedAt: string, finishedAt: string, message?: string, reason?: string): State {
  reason ??= exitCode === 0 ? "Completed" : "Error";
  return { terminated: { exitCode, reason, startedAt, finishedAt, ...(message && { message }) } };
}

function phaseOf(containers: ContainerStatus[]): string {
  if (containers.some((each) => each.state?.waiting)) return "Pending";
  if (containers.some((each) => each.state?.running)) return "Running";
  return containers.every((each) => each.state?.terminated?.exitCode === 0) ? "Succeeded" : "Failed";
}

function onNode(pod: Pod, now: string, primaryState: State, otherState: State): PodStatus {
  const primary = pod.metadata.annotations?.[PRIMARY_ANNOTATION] ?? pod.spec.containers[0]?.name;
  const startTime = pod.status?.startTime ?? now;
  const statusOf = ({ name, image = "" }: { name: string; image?: string }, state: State): ContainerStatus => {
    const live = state.running !== undefined;
    const imageID = state.waiting ? "" : `sha256:${"0".repeat(64)}`;
    return { name, image, imageID, ready: live, started: live, restartCount: 0, state };
  };
  const containerStatuses = pod.spec.containers.map((each) =>
    statusOf(each, each.name === primary ? primaryState : otherState),
  );
  const initContainerStatuses = pod.spec.initContainers?.map((each) =>
    statusOf(each, each.restartPolicy === "Always" ? otherState : exited(0, startTime, startTime)),
  );
  const ready = containerStatuses.every((each) => each.ready) ? "True" : "False";
  return {
    phase: phaseOf(containerStatuses),
    startTime,
    conditions: [
      { type: "Initialized", status: "True", lastTransitionTime: startTime },
      { type: "Ready", status: ready, lastTransitionTime: now },
      { type: "PodScheduled", status: "True", lastTransitionTime: startTime },
    ],
    containerStatuses,
    ...(initContainerStatuses && { initContainerStatuses }),
  };
}

/** Every pod that ever existed, to show that no attempt ran twice. */
export class PodCensus {
  /** By `namespace/name`. */
  readonly uids = new Map<string, string[]>();
  total = 0;

  /** Whether it is new. */
  add({ metadata }: Pod): boolean {
    const key = `${metadata.namespace}/${metadata.name}`;
    const uids = this.uids.get(key) ?? [];
    if (uids.includes(metadata.uid!)) return false;
    this.uids.set(key, [...uids, metadata.uid!]);
    this.total++;
    return true;
  }

  /** The names that more than one pod has had. */
  repeated(): string[] {
    return [...this.uids].filter(([, uids]) => uids.length > 1).map(([key]) => key);
  }
}
