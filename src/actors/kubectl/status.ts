import type { Rejection } from "../../spec/events.js";
import { stringifyJson, type JsonObject } from "../../spec/json.js";
import type { Resource } from "../../spec/kubernetes.js";
import { printable } from "../../spec/problem.js";
import { isStanding, type Counts, type LocatedFailure, type Phase, type Summary } from "../../spec/summary.js";
import { clip } from "../../spec/text.js";

const OUTPUT_BYTES = 4096;
const MESSAGE_CHARACTERS = 1000;

/** The submission of a resource that the engine has accepted. */
export interface Binding {
  /** Absent for a definition. */
  run?: string;
  uid: string;
  specDigest: string;
}

/** What the status tells of the run or the definition. */
export interface Standing {
  /** `Removed` is for a run that went before its end was seen. */
  phase: Phase | "Rejected" | "Stored" | "Removed";
  state?: string;
  version?: number;
  progress?: string;
  counts?: Counts;
  waiting?: { reason: string; message: string };
  failure?: LocatedFailure;
  abortReason?: string;
  outputs?: JsonObject;
  outputsOmitted?: true;
  startedAt?: string;
  finishedAt?: string;
}

export interface Condition {
  type: "Accepted" | "Ready" | "Finished" | "Succeeded" | "Failed";
  status: "True" | "False";
  reason: string;
  message: string;
  lastTransitionTime: string;
  observedGeneration: number;
}

export interface Status extends Partial<Binding>, Standing {
  /** The one that has taken the resource on. Every other leaves it alone. */
  installation: string;
  observedGeneration: number;
  message?: string;
  conditions: Condition[];
}

export type Refusal = Rejection | { code: "Immutable"; message: string };

export interface Facts {
  installation: string;
  binding?: Binding;
  standing?: Standing;
  /** Of the spec as it now is. With a binding, an earlier spec goes on. */
  refusal?: Refusal;
}

export function isOver(phase: Standing["phase"] | undefined): boolean {
  return phase === "Succeeded" || phase === "Failed" || phase === "Aborted" || phase === "Removed";
}

export function standingOf(summary: Summary): Standing {
  const { phase, state, counts, waiting, failure, abortReason, outputs, pipeline, schedule } = summary;
  const isLarge = summary.storedOutputs !== undefined || Buffer.byteLength(stringifyJson(outputs)) > OUTPUT_BYTES;
  const ended = counts.total - counts.pending - counts.running;
  return {
    phase,
    state,
    version: (pipeline ?? schedule)?.version,
    progress: schedule ? undefined : pipeline ? `${pipeline.ready}/${pipeline.replicas}` : `${ended}/${counts.total}`,
    counts,
    waiting: waiting && { reason: waiting.reason, message: clip(waiting.message, MESSAGE_CHARACTERS) },
    failure: failure && { ...failure, message: clip(failure.message, MESSAGE_CHARACTERS) },
    abortReason: abortReason && clip(abortReason, MESSAGE_CHARACTERS),
    outputs: isLarge || Object.keys(outputs).length === 0 ? undefined : outputs,
    outputsOmitted: isLarge || undefined,
    startedAt: summary.startedAt,
    finishedAt: summary.finishedAt,
  };
}

/** Equal facts give an equal status, so that nothing is written while nothing changes. */
export function statusOf(resource: Resource, facts: Facts, now: number): Status {
  const { installation, binding, refusal } = facts;
  const generation = resource.metadata.generation ?? 0;
  const earlier = (resource.status as Partial<Status> | undefined)?.conditions ?? [];
  // A missing definition may be a later part of the same `kubectl apply`, and a full store may be given room.
  const isRejected = refusal && refusal.code !== "NotFound" && refusal.code !== "StoreFull";
  const standing = facts.standing ?? { phase: isRejected ? "Rejected" : "Pending" };
  const { phase, state, waiting, failure, abortReason } = standing;

  const condition = (type: Condition["type"], holds: boolean, reason: string, message = ""): Condition => {
    const before = earlier.find((each) => each.type === type);
    const status = holds ? "True" : "False";
    // So that `kubectl wait` does not take the result of the spec that runs for that of a refused edit.
    const isOfEarlierSpec = type !== "Accepted" && binding && refusal;
    return {
      type,
      status,
      reason,
      message,
      lastTransitionTime:
        before?.status === status ? before.lastTransitionTime : new Date(now).toISOString().replace(/\.\d+/, ""),
      observedGeneration: isOfEarlierSpec ? (before?.observedGeneration ?? 0) : generation,
    };
  };
  const objection = refusal && clip(refusal.message, MESSAGE_CHARACTERS);
  const acceptance = refusal?.code ?? (binding ? "Accepted" : "Submitting");
  const hasEnded = isOver(phase) || phase === "Rejected";
  const isReady = phase === "Stored" || (phase === "Running" && (resource.kind === "Schedule" || isServing(state)));
  const outcome = isUpdatable(resource)
    ? [condition("Ready", isReady, state?.split(".")[0] ?? phase)]
    : [
        condition("Finished", hasEnded, phase),
        condition("Succeeded", phase === "Succeeded", phase),
        condition("Failed", hasEnded && phase !== "Succeeded", phase),
      ];
  const cause = failure ?? waiting;
  const message = objection ?? (cause ? `${failure?.code ?? waiting!.reason}: ${cause.message}` : abortReason);
  return {
    ...standing,
    ...binding,
    installation,
    observedGeneration: generation,
    // It is a column of `kubectl get`, and may quote a container's own words.
    message: message && printable(message),
    conditions: [condition("Accepted", acceptance === "Accepted", acceptance, objection), ...outcome],
  };
}

export function isUpdatable({ kind }: Resource): boolean {
  return kind === "Definition" || isStanding({ kind });
}

function isServing(state = ""): boolean {
  return /^(Running|Standby)\b/.test(state);
}

/** The parts of a status that were written for those, as a new leader finds them. */
export function factsIn(status: Partial<Status> = {}): Pick<Facts, "binding" | "standing"> {
  const { installation: _i, observedGeneration: _o, message: _m, conditions: _c, ...rest } = status;
  const { run, uid, specDigest, phase, ...standing } = rest;
  return uid && specDigest && phase ? { binding: { run, uid, specDigest }, standing: { ...standing, phase } } : {};
}
