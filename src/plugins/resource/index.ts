import { PermanentError } from "../../spec/failure.js";
import type { Json, JsonObject } from "../../spec/json.js";
import type { Resource } from "../../spec/kubernetes.js";
import { evaluateCel } from "../../spec/render.js";
import type { Task } from "../../spec/task.js";
import type { Failed, Success } from "../../spec/verdict.js";
import { conditionsOf, object, text, time, type Condition } from "../fields.js";
import { mergeMarks } from "../labels.js";
import { definePlugin, type Built, type Judgement } from "../plugin.js";
import { interrupted, permanent, quoting, retryable } from "../verdicts.js";

export type ResourceState = Omit<NonNullable<Task["resource"]>, "manifest">;

export const resourcePlugin = definePlugin<ResourceState>({
  id: "resource",
  stateVersion: 1,

  build({ task, run }): Built<ResourceState> {
    if (!task.resource) throw invalid("The resource plugin needs `resource`, with a manifest and successWhen.");
    const { manifest, ...state } = task.resource;
    const [apiVersion, kind] = [text(manifest.apiVersion), text(manifest.kind)];
    if (!apiVersion || !kind) throw invalid("resource.manifest needs an apiVersion and a kind.");
    // Pods are seen trimmed, so a condition on any other field would silently never hold.
    if (apiVersion === "v1" && kind === "Pod") throw invalid("resource.manifest is a Pod. Put its spec under `pod`.");
    // A manifest may be a copy of a live object, whose identity must not carry over.
    const {
      namespace,
      generateName: _prefix,
      uid: _uid,
      resourceVersion: _version,
      ...own
    } = object(manifest.metadata);
    const elsewhere = text(namespace);
    if (elsewhere !== undefined && elsewhere !== run.namespace) {
      const cause = `resource.manifest names the namespace "${elsewhere}", and the run is in "${run.namespace}".`;
      throw invalid(`${cause} Leave it out, or submit the run there.`);
    }
    const metadata = { ...own, ...mergeMarks({ labels: run.labels }, marksOf(own), task) };
    return { resource: { ...manifest, apiVersion, kind, metadata }, state };
  },

  judge(resource, state): Judgement<ResourceState> {
    const { deletionTimestamp, finalizers } = resource.metadata;
    const deletedAt = time(deletionTimestamp);
    // The garbage collector takes this finalizer off once all that the object owned is gone.
    const active = deletedAt === undefined || (finalizers?.includes("foregroundDeletion") ?? false);
    let outcome: Success | Failed | undefined;
    try {
      outcome = outcomeOf(resource, state);
    } catch (error) {
      if (!(error instanceof PermanentError)) throw error;
      return { verdict: permanent(error.code, error.message), active };
    }
    if (deletedAt === undefined) return { verdict: outcome ?? { phase: "running" }, active: !outcome };
    // Deletion stops its pods, and its controller may report that as either end.
    const changedSince = conditionsOf(resource.status).some(({ since = 0 }) => since > deletedAt);
    if (outcome && !changedSince) return { verdict: outcome, active: false };
    return { verdict: interrupted(`The ${resource.kind} was deleted before it finished`), active };
  },
});

function outcomeOf(
  resource: Resource,
  { successWhen, failureWhen, outputs = {} }: ResourceState,
): Success | Failed | undefined {
  if (failureWhen !== undefined && holds("failureWhen", failureWhen, resource)) {
    const words = explanation(resource) ?? `${failureWhen} is true`;
    return retryable("ResourceFailed", "user", quoting(`The ${resource.kind} failed`, words));
  }
  if (!holds("successWhen", successWhen, resource)) return undefined;
  const values = Object.entries(outputs).map(([name, source]) => [name, evaluate(`outputs.${name}`, source, resource)]);
  return { phase: "succeeded", outputs: Object.fromEntries(values) };
}

function holds(field: string, source: string, resource: Resource): boolean {
  let value: Json;
  try {
    value = evaluate(field, source, resource);
  } catch (error) {
    // A controller fills in the status bit by bit. The reason follows the quoted source.
    if (error instanceof PermanentError && error.message.includes("`: No such key")) return false;
    throw error;
  }
  if (typeof value === "boolean") return value;
  throw invalid(`resource.${field} must give true or false, as a comparison does: ${source}`);
}

function evaluate(field: string, source: string, resource: Resource): Json {
  try {
    return evaluateCel(source, { object: object(resource) });
  } catch (error) {
    throw error instanceof PermanentError
      ? new PermanentError(error.code, `resource.${field}: ${error.message}`)
      : error;
  }
}

/** A condition that reports a failure, or else the status's own words, or else the latest condition's. */
function explanation({ status }: Resource): string | undefined {
  const wordsOf = ({ reason, message }: Condition): string => [reason, message].filter(Boolean).join(": ");
  const latestFirst = conditionsOf(status)
    .filter(wordsOf)
    .toSorted((a, b) => (a.since ?? 0) - (b.since ?? 0))
    .toReversed();
  const failure = latestFirst.find(({ type = "", holds }) => holds && /fail|error/i.test(type));
  if (failure) return wordsOf(failure);
  return text(object(status).message) ?? (latestFirst[0] && wordsOf(latestFirst[0]));
}

function marksOf(metadata: JsonObject): Pick<Task, "labels" | "annotations"> {
  const texts = (field: string): Record<string, string> => {
    const marks = object(metadata[field]);
    const key = Object.keys(marks).find((each) => typeof marks[each] !== "string");
    if (key !== undefined) throw invalid(`resource.manifest.metadata.${field}.${key} must be text. Quote it.`);
    return marks as Record<string, string>;
  };
  return { labels: texts("labels"), annotations: texts("annotations") };
}

function invalid(message: string): PermanentError {
  return new PermanentError("InvalidResource", message);
}
