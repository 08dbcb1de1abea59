import type { Failed, Success } from "../../spec/verdict.js";
import { interrupted, permanent, quoting, retryable } from "../verdicts.js";
import { conditionOf, hasTerminalPhase, nameOf, type ContainerView, type Exit, type PodView } from "./view.js";

export interface Ending {
  verdict: Success | Failed;
  /** The container whose exit is the cause. */
  culprit?: ContainerView;
}

/** The kubelet's words for an emptyDir, a container or a pod that is past its own limit, as against a full node. */
const OWN_STORAGE_LIMIT = /exceeds the (total )?limit|exceeded its local ephemeral storage limit/;

/** SIGKILL, as a shell reports it, and as -9 in an unsigned byte. */
const KILLED = [137, 247];

/** The rules for an attempt that is over or cut short. The first match wins. */
export function endingOf(pod: PodView): Ending | undefined {
  const main = pod.containers.filter(({ role }) => role === "main");
  const end = endOf(pod, main);
  const verdict = missingPrimary(pod, main) ?? ownLimitPassed(pod) ?? failedByNode(pod) ?? disrupted(pod, end);
  if (verdict) return { verdict };
  if (!end) return undefined;
  return (
    byExit(pod, ({ reason }) => reason === "OOMKilled", outOfMemory) ??
    byExit(pod, ({ code }) => KILLED.includes(code!), killed) ??
    byExit(pod, ({ code }) => Boolean(code), exitedWithError) ?? { verdict: succeeded(pod, main) ?? noCause(pod) }
  );
}

/** Nothing while the attempt is not over. A kubelet reports containers an update before the pod's phase. */
function endOf(pod: PodView, main: ContainerView[]): { at?: number } | undefined {
  const failedInit = pod.containers.find(({ role, exit }) => role === "init" && exit?.code);
  if (failedInit) return { at: failedInit.exit!.at };
  const awaited = pod.primary === undefined ? pod.containers.filter(({ role }) => role !== "init") : main;
  if (main.length === 0 || !awaited.every(({ exit }) => exit)) return hasTerminalPhase(pod) ? {} : undefined;
  const times = awaited.map(({ exit }) => exit!.at);
  return { at: times.every((at) => at !== undefined) ? times.reduce((a, b) => Math.max(a, b)) : undefined };
}

function missingPrimary({ primary }: PodView, main: ContainerView[]): Failed | undefined {
  if (primary === undefined || main.length > 0) return undefined;
  return permanent("PrimaryContainerNotFound", `The primary container "${primary}" is not in the pod`);
}

function ownLimitPassed({ reason, message }: PodView): Failed | undefined {
  if (reason === "DeadlineExceeded") {
    return retryable(reason, "user", quoting("The pod outlived its activeDeadlineSeconds", message));
  }
  if (reason === "Evicted" && OWN_STORAGE_LIMIT.test(message ?? "")) {
    return retryable(reason, "user", quoting("The pod was evicted for passing its own storage limit", message));
  }
  return undefined;
}

function failedByNode({ phase, reason, message }: PodView): Failed | undefined {
  if (phase !== "Failed" || reason === undefined) return undefined;
  return interrupted(quoting(`The node stopped or refused the pod (${reason})`, message));
}

/** A program that exits 0 on SIGTERM looks like a success, so only an end strictly before the disruption counts. */
function disrupted(pod: PodView, end: { at?: number } | undefined): Failed | undefined {
  const target = conditionOf(pod, "DisruptionTarget");
  const cutShortAt = (began: number | undefined): boolean =>
    end?.at === undefined || began === undefined || end.at >= began;
  const byDeletion = pod.deletion && cutShortAt(pod.deletion.requestedAt);
  if (!target?.holds) return byDeletion ? interrupted("The pod was deleted before it finished") : undefined;
  if (!byDeletion && !(end && cutShortAt(target.since))) return undefined;
  const reason = target.reason ?? "DisruptionTarget";
  return interrupted(quoting(`The pod was disrupted before it finished (${reason})`, target.message));
}

function byExit(
  pod: PodView,
  matches: (exit: Exit) => boolean,
  fail: (container: ContainerView, exit: Exit) => Failed,
): Ending | undefined {
  const culprit = pod.containers.find(
    ({ role, exit }) => (role === "main" || role === "init") && exit && matches(exit),
  );
  return culprit && { verdict: fail(culprit, culprit.exit!), culprit };
}

function outOfMemory(container: ContainerView, { message }: Exit): Failed {
  const limit = container.memory ? ` at its limit of ${container.memory}` : "";
  return retryable("OOMKilled", "user", quoting(`${nameOf(container)} ran out of memory${limit}`, message));
}

function killed(container: ContainerView, { code, message }: Exit): Failed {
  return interrupted(quoting(`${nameOf(container)} was killed (exit code ${code})`, message));
}

function exitedWithError(container: ContainerView, { code, reason = "Error", message }: Exit): Failed {
  const what = reason === "StartError" ? "could not start" : `exited with code ${code}`;
  return retryable(reason, "user", quoting(`${nameOf(container)} ${what}`, message));
}

function succeeded(pod: PodView, main: ContainerView[]): Success | undefined {
  const exitedZero = main.length > 0 && main.every(({ exit }) => exit?.code === 0);
  return exitedZero || pod.phase === "Succeeded" ? { phase: "succeeded" } : undefined;
}

function noCause({ message }: PodView): Failed {
  return interrupted(quoting("The pod ended with no cause given", message));
}
