import type { JsonObject } from "../../spec/json.js";
import { PRIMARY_ANNOTATION, type Pod } from "../../spec/kubernetes.js";
import { conditionsOf, number, object, objects, text, time, type Condition } from "../fields.js";

export interface Exit {
  code?: number;
  reason?: string;
  message?: string;
  at?: number;
}

/** A container's spec with its current state. */
export interface ContainerView {
  name?: string;
  /** `native-sidecar` is an init container that keeps running; `sidecar` is any ordinary one but the primary. */
  role: "init" | "native-sidecar" | "main" | "sidecar";
  memory?: string;
  imageId?: string;
  startedAt?: number;
  waiting?: { reason?: string; message?: string };
  exit?: Exit;
  /** Where it has been restarted. It never counts for a task. */
  lastExit?: Exit;
}

export interface PodView {
  phase?: string;
  reason?: string;
  message?: string;
  node?: string;
  primary?: string;
  createdAt?: number;
  /** Present where it is being deleted. */
  deletion?: { requestedAt?: number };
  conditions: Condition[];
  /** Init containers first. */
  containers: ContainerView[];
  /** Ephemeral ones included. */
  containerCount: number;
}

/** Reads any shape without throwing, since `diagnose` takes whatever file it is given. */
export function viewPod(pod: Pod): PodView {
  const whole = object(pod);
  const [metadata, spec, status] = [object(whole.metadata), object(whole.spec), object(whole.status)];
  const primary = text(object(metadata.annotations)[PRIMARY_ANNOTATION]);
  const containers = [
    ...viewContainers(spec.initContainers, status.initContainerStatuses, ({ restartPolicy }) =>
      restartPolicy === "Always" ? "native-sidecar" : "init",
    ),
    ...viewContainers(spec.containers, status.containerStatuses, ({ name }) =>
      primary === undefined || name === primary ? "main" : "sidecar",
    ),
  ];
  return {
    phase: text(status.phase),
    reason: text(status.reason),
    message: text(status.message),
    node: text(spec.nodeName),
    primary,
    createdAt: time(metadata.creationTimestamp),
    deletion: viewDeletion(metadata, status),
    conditions: conditionsOf(status),
    containers,
    containerCount: containers.length + objects(status.ephemeralContainerStatuses).length,
  };
}

export function conditionOf(pod: PodView, type: string): Condition | undefined {
  return pod.conditions.find((condition) => condition.type === type);
}

export function hasTerminalPhase(pod: PodView): boolean {
  return pod.phase === "Succeeded" || pod.phase === "Failed";
}

export function nameOf({ role, name }: ContainerView): string {
  return `${role === "init" ? "Init container" : "Container"} "${name}"`;
}

function viewDeletion(metadata: JsonObject, status: JsonObject): PodView["deletion"] {
  const deadline = time(metadata.deletionTimestamp);
  if (deadline === undefined) return undefined;
  const grace = number(metadata.deletionGracePeriodSeconds) ?? 0;
  // Having stopped a deleted pod, the kubelet deletes it again with no grace, which can move the timestamp to after
  // the exit. Deletion counts as a generation, so a status of that generation shows that this was such a pod.
  const generation = number(metadata.generation) ?? 0;
  const overwritten = grace === 0 && generation > 1 && status.observedGeneration === generation;
  return { requestedAt: overwritten ? undefined : deadline - grace * 1000 };
}

function viewContainers(
  specs: unknown,
  statuses: unknown,
  roleOf: (spec: JsonObject) => ContainerView["role"],
): ContainerView[] {
  const statusByName = new Map(objects(statuses).map((status) => [status.name, status]));
  return objects(specs).map((spec) => {
    const status = object(statusByName.get(spec.name));
    const state = object(status.state);
    const [waiting, terminated] = [object(state.waiting), object(state.terminated)];
    const last = object(status.lastState).terminated;
    const { memory } = object(object(spec.resources).limits);
    return {
      name: text(spec.name),
      role: roleOf(spec),
      memory: text(memory) ?? number(memory)?.toString(),
      imageId: text(status.imageID),
      startedAt: time(terminated.startedAt ?? object(state.running).startedAt),
      waiting: state.waiting ? { reason: text(waiting.reason), message: text(waiting.message) } : undefined,
      exit: state.terminated ? viewExit(terminated) : undefined,
      lastExit: status.restartCount && last ? viewExit(object(last)) : undefined,
    };
  });
}

function viewExit({ exitCode, reason, message, finishedAt }: JsonObject): Exit {
  return { code: number(exitCode), reason: text(reason), message: text(message), at: time(finishedAt) };
}
