import {
  PRIMARY_ANNOTATION,
  type Container,
  type ContainerStatus,
  type ObjectMeta,
  type Pod,
  type PodStatus,
} from "../../spec/kubernetes.js";

const OUR_PREFIX = "sortie.dev/";
const JUDGED_CONDITIONS = new Set(["PodScheduled", "Initialized", "Ready", "DisruptionTarget"]);

/** Keeps what a judgement and the host need, so that a hint is small and holds no command, variable or input. */
export function trimPod(pod: Pod): Pod {
  const { containers, initContainers, restartPolicy, nodeName, terminationGracePeriodSeconds } = pod.spec;
  return {
    apiVersion: pod.apiVersion,
    kind: pod.kind,
    metadata: trimMetadata(pod.metadata),
    spec: {
      containers: containers.map(trimContainer),
      initContainers: initContainers?.map(trimContainer),
      restartPolicy,
      nodeName,
      terminationGracePeriodSeconds,
    },
    status: pod.status && trimStatus(pod.status, restartPolicy === "Always"),
  };
}

function trimMetadata(metadata: ObjectMeta): ObjectMeta {
  return {
    name: metadata.name,
    namespace: metadata.namespace,
    uid: metadata.uid,
    resourceVersion: metadata.resourceVersion,
    generation: metadata.generation,
    creationTimestamp: metadata.creationTimestamp,
    deletionTimestamp: metadata.deletionTimestamp,
    deletionGracePeriodSeconds: metadata.deletionGracePeriodSeconds,
    finalizers: metadata.finalizers,
    labels: ourMarks(metadata.labels),
    annotations: ourMarks(metadata.annotations),
  };
}

function ourMarks(marks: Record<string, string> = {}): Record<string, string> {
  const ours: Record<string, string> = {};
  for (const key in marks) if (key.startsWith(OUR_PREFIX) || key === PRIMARY_ANNOTATION) ours[key] = marks[key]!;
  return ours;
}

function trimContainer({ name, restartPolicy, resources }: Container): Container {
  const memory = resources?.limits?.memory;
  return { name, restartPolicy, resources: memory === undefined ? undefined : { limits: { memory } } };
}

function trimStatus(status: PodStatus, isWorker: boolean): PodStatus {
  const trimContainerStatus = ({ name, imageID, state, lastState, restartCount }: ContainerStatus): ContainerStatus =>
    ({ name, imageID, state, ...(isWorker && { lastState, restartCount }) }) as ContainerStatus;
  return {
    observedGeneration: status.observedGeneration,
    phase: status.phase,
    reason: status.reason,
    message: status.message,
    conditions: status.conditions
      ?.filter(({ type }) => JUDGED_CONDITIONS.has(type))
      .map(({ type, status, reason, message, lastTransitionTime }) => ({
        type,
        status,
        reason,
        message,
        lastTransitionTime,
      })),
    containerStatuses: status.containerStatuses?.map(trimContainerStatus),
    initContainerStatuses: status.initContainerStatuses?.map(trimContainerStatus),
    // They count among the containers that share the room for termination messages.
    ephemeralContainerStatuses: status.ephemeralContainerStatuses?.map(({ name }) => ({ name }) as ContainerStatus),
  };
}
