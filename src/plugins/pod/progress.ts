import type { Failed, Progress } from "../../spec/verdict.js";
import { permanent, quoting, retryable } from "../verdicts.js";
import { conditionOf, nameOf, type ContainerView, type PodView } from "./view.js";

const GRACE_MS = 3 * 60_000;

const retryableByUser = (code: string, message: string): Failed => retryable(code, "user", message);

/** The reasons for waiting that fail an attempt, at once or past the grace. The first match wins. */
const FATAL_WAITS = [
  { reason: "InvalidImageName", graced: false, fail: permanent },
  { reason: "ErrImageNeverPull", graced: false, fail: retryableByUser },
  { reason: "ImagePullBackOff", graced: true, fail: retryableByUser },
  { reason: "CreateContainerError", graced: true, fail: permanent },
  { reason: "CreateContainerConfigError", graced: true, fail: permanent },
];

/** With those that the kubelet works through by itself, the most telling first. Any other is the system's fault. */
const KNOWN_WAITS = [
  ...FATAL_WAITS.map(({ reason }) => reason),
  "ErrImagePull",
  "CrashLoopBackOff",
  "ContainerCreating",
  "PodInitializing",
];

/** The rules for an attempt that is not over. The first match wins. */
export function progressOf(pod: PodView, now: number): Progress | Failed {
  if (pod.phase === "Unknown") return nodeSilent(pod);
  if (pod.phase === "Running") return { phase: "running" };
  return fatalWait(pod, now) ?? unknownWait(pod) ?? initializing(pod) ?? queued(pod);
}

function nodeSilent({ reason = "NodeSilent", message }: PodView): Progress {
  return { phase: "unknown", reason, message: quoting("The node has stopped reporting on the pod", message) };
}

function fatalWait(pod: PodView, now: number): Failed | undefined {
  for (const { reason, graced, fail } of FATAL_WAITS) {
    const container = pod.containers.find(({ waiting }) => waiting?.reason === reason);
    if (container && (!graced || now >= (graceEnd(pod) ?? Infinity))) return fail(reason, cannotStart(container));
  }
  return undefined;
}

function unknownWait(pod: PodView): Failed | undefined {
  const container = pod.containers.find(({ waiting }) => waiting?.reason && !KNOWN_WAITS.includes(waiting.reason));
  return container && retryable(container.waiting!.reason!, "system", cannotStart(container));
}

function initializing(pod: PodView): Progress | undefined {
  const container =
    KNOWN_WAITS.flatMap((reason) => pod.containers.filter(({ waiting }) => waiting?.reason === reason))[0] ??
    pod.containers.find(({ waiting }) => waiting);
  if (!container) return undefined;
  const { reason = "ContainerCreating", message } = container.waiting!;
  const init = reason === "PodInitializing" && pod.containers.find(({ role, exit }) => role === "init" && !exit);
  const sentence = init ? `${nameOf(init)} has not finished` : `${nameOf(container)} is waiting to start`;
  const progress: Progress = { phase: "initializing", reason, message: quoting(sentence, message) };
  return FATAL_WAITS.some((wait) => wait.reason === reason) ? { ...progress, recheckAt: graceEnd(pod) } : progress;
}

function queued(pod: PodView): Progress {
  const scheduled = conditionOf(pod, "PodScheduled");
  // One verdict before and after scheduling, since each change of verdict costs a log record.
  if (!scheduled || scheduled.holds)
    return { phase: "queued", reason: "Pending", message: "No node has started the pod" };
  const { reason = "Unschedulable", message } = scheduled;
  return { phase: "queued", reason, message: quoting("The pod is not scheduled", message) };
}

export function cannotStart(container: ContainerView): string {
  return quoting(`${nameOf(container)} cannot start`, container.waiting?.message ?? container.waiting?.reason);
}

/** The time that init containers took is not held against the containers that follow them. */
function graceEnd(pod: PodView): number | undefined {
  const initialized = conditionOf(pod, "Initialized");
  const starts = [
    conditionOf(pod, "Ready")?.since ?? pod.createdAt,
    initialized?.holds ? initialized.since : undefined,
  ];
  const known = starts.filter((start) => start !== undefined);
  return known.length > 0 ? Math.max(...known) + GRACE_MS : undefined;
}
