import type { V1ContainerStatus, V1PodCondition, V1PodSpec, V1PodStatus } from "@kubernetes/client-node";

/** The API's own JSON, where the generated types have `Date`s. */
type Wire<T> = T extends Date ? string : T extends object ? { [Key in keyof T]: Wire<T[Key]> } : T;

export interface ResourceKind {
  apiVersion: string;
  kind: string;
}

export interface ObjectMeta {
  name?: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  deletionGracePeriodSeconds?: number;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
}

export interface Resource extends ResourceKind {
  metadata: ObjectMeta;
  spec?: unknown;
  status?: unknown;
}

export type PodSpec = Wire<V1PodSpec>;
export type Container = PodSpec["containers"][number];
export type PodStatus = Wire<V1PodStatus>;
export type PodCondition = Wire<V1PodCondition>;
export type ContainerStatus = Wire<V1ContainerStatus>;

export interface Pod extends Resource {
  spec: PodSpec;
  status?: PodStatus;
}

export interface PodTemplate extends Resource {
  template?: { metadata?: ObjectMeta; spec?: PodSpec };
}

export interface Deployment extends Resource {
  spec: {
    replicas: number;
    selector: { matchLabels: Record<string, string> };
    template: Pick<Pod, "metadata" | "spec">;
    strategy?: unknown;
    revisionHistoryLimit?: number;
  };
}

export function isKind(one: ResourceKind, other: ResourceKind): boolean {
  return one.kind === other.kind && one.apiVersion === other.apiVersion;
}

export const DEPLOYMENT: ResourceKind = { apiVersion: "apps/v1", kind: "Deployment" };
export const POD: ResourceKind = { apiVersion: "v1", kind: "Pod" };
export const POD_TEMPLATE: ResourceKind = { apiVersion: "v1", kind: "PodTemplate" };

/** What marks a resource as ours, and says which attempt it belongs to. */
export const FINALIZER = "sortie.dev/outcome";
export const INSTALLATION_LABEL = "sortie.dev/installation";
export const RUN_LABEL = "sortie.dev/run";
export const RUN_UID_LABEL = "sortie.dev/run-uid";
/** On the Deployment and the workers of a pipeline, in place of an attempt. */
export const VERSION_LABEL = "sortie.dev/version";
export const EXECUTION_ANNOTATION = "sortie.dev/execution";
export const ATTEMPT_ANNOTATION = "sortie.dev/attempt";
export const PRIMARY_ANNOTATION = "primary_container_name";
