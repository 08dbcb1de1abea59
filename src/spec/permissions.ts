import { DEFAULT_RESOURCE_KINDS, type Config } from "./config.js";
import { GROUP, KINDS, pluralOf } from "./document.js";

/** One RBAC rule, which the engine needs in each namespace that it serves. */
export interface Permission {
  /** Empty for Kubernetes' core group. */
  group: string;
  /** The plural, or `plural/subresource`. */
  resource: string;
  verbs: string[];
  /** What does not work without it. */
  neededFor: string;
}

/** `patch` is for taking our finalizer off. */
const MANAGE = ["create", "get", "list", "watch", "patch", "delete"];

/** All that an engine with this configuration asks of Kubernetes. The Helm chart grants exactly this. */
export function permissionsFor({ resourceKinds = DEFAULT_RESOURCE_KINDS, kubectl = {} }: Config): Permission[] {
  return [
    { group: "", resource: "pods", verbs: MANAGE, neededFor: "tasks" },
    { group: "", resource: "pods/log", verbs: ["get"], neededFor: "logs" },
    { group: "", resource: "events", verbs: ["list"], neededFor: "the warnings that `why` shows" },
    { group: "", resource: "podtemplates", verbs: ["get"], neededFor: "podTemplate" },
    { group: "apps", resource: "deployments", verbs: [...MANAGE, "update"], neededFor: "pipelines" },
    ...resourceKinds.map(({ group = "", kind, plural = pluralOf(kind) }) => ({
      group,
      resource: plural,
      verbs: MANAGE,
      neededFor: `tasks whose resource is a ${kind}`,
    })),
    ...(kubectl.enabled === false ? [] : kubectlPermissions(kubectl.events ?? false)),
  ];
}

function kubectlPermissions(events: boolean): Permission[] {
  const neededFor = "kubectl";
  return [
    ...KINDS.map(pluralOf).flatMap((resource) => [
      { group: GROUP, resource, verbs: ["get", "list", "watch", "patch"], neededFor },
      { group: GROUP, resource: `${resource}/status`, verbs: ["patch"], neededFor },
    ]),
    ...(events ? [{ group: "", resource: "events", verbs: ["create"], neededFor: "kubectl.events" }] : []),
  ];
}
