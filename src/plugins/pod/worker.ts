import type { Pod, Resource } from "../../spec/kubernetes.js";
import type { WorkerProblem } from "../../spec/verdict.js";
import { conditionsOf, object } from "../fields.js";
import { quoting } from "../verdicts.js";
import { cannotStart } from "./progress.js";
import { conditionOf, hasTerminalPhase, nameOf, viewPod, type ContainerView, type PodView } from "./view.js";

const CANNOT_START = new Set([
  "InvalidImageName",
  "ErrImageNeverPull",
  "CreateContainerConfigError",
  "CreateContainerError",
]);
/** A kubelet shows each in turn while it keeps trying. */
const CANNOT_PULL = new Set(["ErrImagePull", "ImagePullBackOff", "RegistryUnavailable", "ImageInspectError"]);
const BACKING_OFF = new Set(["CrashLoopBackOff", "RunContainerError"]);
/** A kubelet forgives a container that has run for this long. */
const LOOP_MS = 10 * 60_000;

export interface WorkerVerdict {
  ready: boolean;
  problem?: WorkerProblem;
}

/** Nothing for a pod that is deleted or evicted: its Deployment replaces it, and that is no crash. */
export function judgeWorker(resource: Pod): WorkerVerdict | undefined {
  const pod = viewPod(resource);
  if (pod.deletion || hasTerminalPhase(pod)) return undefined;
  const problem = mostTelling([unschedulable(pod), ...pod.containers.map(problemOf)]);
  return {
    ready: !problem && conditionOf(pod, "Ready")?.holds === true,
    problem: problem && { ...problem, pod: resource.metadata.name },
  };
}

/** What no pod shows: that none can be made, as under a full quota, or that none gets ready. */
export function judgeDeployment({ metadata, status }: Resource): WorkerProblem | undefined {
  if (object(status).observedGeneration !== metadata.generation) return undefined;
  for (const { type, holds, reason, message } of conditionsOf(status)) {
    if (type === "ReplicaFailure" && holds)
      return { reason: "FailedCreate", message: quoting("A worker cannot be created", message) };
    if (type === "Progressing" && reason === "ProgressDeadlineExceeded")
      return { reason: "ProgressDeadlineExceeded", message: quoting("The workers are not getting ready", message) };
  }
  return undefined;
}

export function mostTelling(problems: (WorkerProblem | undefined)[]): WorkerProblem | undefined {
  return problems.find((each) => each && !each.mayPass) ?? problems.find(Boolean);
}

function unschedulable(pod: PodView): WorkerProblem | undefined {
  const scheduled = conditionOf(pod, "PodScheduled");
  if (scheduled?.holds !== false || scheduled.reason !== "Unschedulable") return undefined;
  return { reason: "Unschedulable", message: quoting("The pod is not scheduled", scheduled.message) };
}

function problemOf(container: ContainerView): WorkerProblem | undefined {
  const { waiting, exit, lastExit, role } = container;
  const reason = waiting?.reason ?? "";
  if (CANNOT_START.has(reason)) return { reason, message: cannotStart(container) };
  if (CANNOT_PULL.has(reason)) return { reason: "ImagePullBackOff", message: cannotStart(container), mayPass: true };
  // A kubelet may go on showing the exit for most of the back-off.
  const hasEndedAgain =
    exit && lastExit && !(role === "init" && exit.code === 0) && (exit.at ?? 0) - (lastExit.at ?? 0) < LOOP_MS;
  if (!BACKING_OFF.has(reason) && !hasEndedAgain) return undefined;
  const end = exit ?? lastExit;
  const how = end ? `, last with code ${end.code}${end.reason === "OOMKilled" ? " (OOMKilled)" : ""}` : "";
  return {
    reason: "CrashLoopBackOff",
    message: quoting(`${nameOf(container)} keeps ending${how}`, end?.message ?? waiting?.message),
  };
}
