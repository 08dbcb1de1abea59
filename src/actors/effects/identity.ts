import { hash } from "node:crypto";
import {
  ATTEMPT_ANNOTATION,
  EXECUTION_ANNOTATION,
  FINALIZER,
  INSTALLATION_LABEL,
  RUN_LABEL,
  RUN_UID_LABEL,
  VERSION_LABEL,
  type Resource,
} from "../../spec/kubernetes.js";
import { DNS_LABEL } from "../../spec/fields.js";
import type { RunId } from "../../spec/summary.js";
import type { AttemptResource } from "../../machines/task/types.js";
import type { ExactRef } from "../ports/cluster.js";
import type { Place } from "../ports/store.js";

/** Leaves room in a DNS label for what a Job or an operator appends to name its own pods. */
const READABLE_CHARACTERS = 36;

export interface AttemptId extends RunId {
  path: string;
  attempt: number;
}

export interface PipelineId extends RunId {
  version: number;
}

/** The same for every try at one attempt, which is what makes a create safe to repeat. */
export function resourceName(id: AttemptId): string {
  return `${nameWithin(id, id.path)}-${id.attempt}`;
}

/** A DNS label that belongs to one execution of one run. */
export function nameWithin({ name, uid }: RunId, path: string): string {
  const slug = path
    .toLowerCase()
    .replaceAll(/[^a-z0-9]+/g, "-")
    .slice(-16);
  const readable = `${name.slice(0, READABLE_CHARACTERS - slug.length)}-${slug}`
    .replaceAll(/-+/g, "-")
    .replace(/-$/, "");
  return `${readable}-${hash("sha256", `${uid}/${path}`).slice(0, 10)}`;
}

/** Of the one resource that we make for it. Anything else with its marks is a worker, or somebody's copy. */
export function nameFor(owner: AttemptId | PipelineId): string {
  return "attempt" in owner ? resourceName(owner) : nameWithin(owner, "");
}

export function runLabels({ name, uid }: RunId, installation: string): Record<string, string> {
  return { [INSTALLATION_LABEL]: installation, [RUN_LABEL]: name, [RUN_UID_LABEL]: uid };
}

export function markAsOurs(
  resource: Resource,
  id: AttemptId,
  name: string,
  installation: string,
  annotations?: Record<string, string>,
): Resource {
  const { metadata = {} } = resource;
  return {
    ...resource,
    metadata: {
      ...metadata,
      name,
      namespace: id.namespace,
      labels: { ...metadata.labels, ...runLabels(id, installation) },
      annotations: {
        ...metadata.annotations,
        [EXECUTION_ANNOTATION]: id.path,
        [ATTEMPT_ANNOTATION]: String(id.attempt),
        ...annotations,
      },
      finalizers: [...(metadata.finalizers ?? []), FINALIZER],
    },
  };
}

/** The attempt that a resource says it belongs to. */
export function ownerOf(resource: Resource, installation: string): AttemptId | undefined {
  const { annotations } = resource.metadata;
  const attempt = Number(annotations?.[ATTEMPT_ANNOTATION]);
  const run = Number.isInteger(attempt) && attempt >= 0 ? runOf(resource, installation) : undefined;
  return run && { path: annotations![EXECUTION_ANNOTATION] ?? "", attempt, ...run };
}

/** The version of a pipeline that a Deployment or a worker says it belongs to. */
export function pipelineOf(resource: Resource, installation: string): PipelineId | undefined {
  const version = Number(resource.metadata.labels?.[VERSION_LABEL]);
  const run = Number.isInteger(version) ? runOf(resource, installation) : undefined;
  return run && { ...run, version };
}

function runOf({ metadata: { namespace, labels } }: Resource, installation: string): RunId | undefined {
  if (labels?.[INSTALLATION_LABEL] !== installation) return undefined;
  const { [RUN_LABEL]: name, [RUN_UID_LABEL]: uid } = labels;
  // Anyone may have written the name, and it becomes a part of a subject.
  return namespace && name && uid && DNS_LABEL.test(name) ? { namespace, name, uid } : undefined;
}

export function refOf(namespace: string, { apiVersion, kind, name, uid }: AttemptResource): ExactRef {
  return { apiVersion, kind, namespace, name, uid };
}

export function executionKey({ namespace, name, uid }: RunId, path: string): string {
  return `${namespace}/${name}-${uid}/${path === "" ? "_" : path.split("/").map(keyPart).join("/")}`;
}

/** A node's name may be any text, which a file system may fold, refuse, or take for one of the store's own names. */
function keyPart(name: string): string {
  if (/^[a-z0-9][-a-z0-9_]{0,23}$/.test(name)) return name;
  return `_${hash("sha256", name).slice(0, 20)}`;
}

export function placeOf(id: AttemptId): Place {
  const execution = executionKey(id, id.path);
  return { namespace: id.namespace, execution, attempt: `${execution}/${id.attempt}` };
}

export function attemptIdOf(
  { run, execution }: { run: { id: RunId }; execution: { path: string } },
  attempt: number,
): AttemptId {
  return { path: execution.path, attempt, ...run.id };
}

export function logKey(id: AttemptId, container: string): string {
  return `${placeOf(id).attempt}/logs/${container}`;
}

export function itemPartKey(namespace: string, part: string): string {
  return `${namespace}/_items/${part}.json`;
}
