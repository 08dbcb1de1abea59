import { isJsonObject, type Json, type JsonObject } from "../../spec/json.js";
import { Problem } from "../../spec/problem.js";
import {
  Resources_ResourceName as Resource,
  type Container,
  type ExtendedResources,
  type K8sPod,
  type Resources,
  type TaskTemplate,
} from "../idl/core/tasks_pb.js";
import type { TaskNodeOverrides } from "../idl/core/workflow_pb.js";
import { byName } from "../values/types.js";

const GPU = "nvidia.com/gpu";
const RESOURCES: Partial<Record<Resource, string>> = {
  [Resource.CPU]: "cpu",
  [Resource.MEMORY]: "memory",
  [Resource.GPU]: GPU,
  [Resource.EPHEMERAL_STORAGE]: "ephemeral-storage",
};

/** Flyte's defaults. */
const DEVICE_LABEL = "k8s.amazonaws.com/accelerator";
const PARTITION_LABEL = "k8s.amazonaws.com/gpu-partition-size";

export type Primary = JsonObject & { args?: string[]; env?: { name: string; value?: string }[] };

export interface Placement {
  /** The container that runs the task. `fields` sees what is changed in it. */
  primary: Primary;
  labels: Record<string, string>;
  annotations: Record<string, string>;
  /** Those of a task that say what runs, and on which nodes. */
  fields(): JsonObject;
}

/** The task's container or pod, with the node's overrides. */
export function placementOf(task: TaskTemplate, overrides: TaskNodeOverrides | undefined): Placement {
  const own = task.target.case === "k8sPod" ? task.target.value : undefined;
  const template = overrides?.podTemplate?.podSpec ? overrides.podTemplate : own;
  const extended = { ...task.extendedResources, ...definedOf(overrides?.extendedResources) };
  const plain = task.target.case === "container" ? containerOf(task.target.value) : undefined;
  const name = template?.primaryContainerName || task.config.primary_container_name || "main";
  const pod = template ? podOf(template) : extended.sharedMemory && plain && { containers: [{ name, ...plain }] };
  const primary = pod ? (pod.containers as Primary[]).find((each) => each.name === name) : plain;
  if (!primary) throw new Problem("it has no container to run");

  if (overrides?.containerImage) primary.image = overrides.containerImage;
  const resources = mergedResources(primary.resources, resourcesOf(overrides?.resources));
  if (resources) primary.resources = resources;
  else delete primary.resources;
  if (pod && extended.sharedMemory) {
    const { mountName, mountPath, sizeLimit } = extended.sharedMemory;
    append(pod, "volumes", { name: mountName, emptyDir: { medium: "Memory", ...(sizeLimit && { sizeLimit }) } });
    append(primary, "volumeMounts", { name: mountName, mountPath });
  }
  const marks = (field: "labels" | "annotations"): Record<string, string> =>
    Object.fromEntries(byName({ ...task.metadata?.metadata?.[field], ...template?.metadata?.[field] }));
  return {
    primary,
    labels: marks("labels"),
    annotations: marks("annotations"),
    fields: () => ({ ...(pod ? { pod, primaryContainer: name } : primary), ...acceleratorOf(extended) }),
  };
}

function definedOf(resources: ExtendedResources | undefined): Partial<ExtendedResources> {
  return Object.fromEntries(Object.entries(resources ?? {}).filter(([, value]) => value !== undefined));
}

function containerOf({ image, command, args, env, resources }: Container): Primary {
  const variables = byName(Object.fromEntries(env.map(({ key, value }) => [key, value])));
  return {
    image,
    ...(command.length > 0 && { command }),
    ...(args.length > 0 && { args }),
    ...(env.length > 0 && { env: variables.map(([name, value]) => ({ name, value })) }),
    resources: resourcesOf(resources),
  };
}

function podOf({ podSpec }: K8sPod): JsonObject {
  // Sortie makes each attempt itself.
  const { restartPolicy: _restartPolicy, ...pod } = sorted((podSpec ?? {}) as JsonObject) as JsonObject;
  if (!Array.isArray(pod.containers) || !pod.containers.every(isJsonObject))
    throw new Problem("its pod template has no containers");
  return pod;
}

/** A copy, in one order. */
function sorted(value: Json): Json {
  if (Array.isArray(value)) return value.map(sorted);
  return isJsonObject(value) ? Object.fromEntries(byName(value).map(([key, each]) => [key, sorted(each)])) : value;
}

function append(object: JsonObject, field: string, item: Json): void {
  object[field] = [...((object[field] ?? []) as Json[]), item];
}

function resourcesOf(resources: Resources | undefined): JsonObject {
  const amounts = (part: "requests" | "limits"): JsonObject =>
    Object.fromEntries(
      (resources?.[part] ?? []).flatMap(({ name, value }) => (RESOURCES[name] ? [[RESOURCES[name], value]] : [])),
    );
  return { requests: amounts("requests"), limits: amounts("limits") };
}

/** An override replaces the amounts that it names. */
function mergedResources(own: Json | undefined, override: JsonObject): JsonObject | undefined {
  const base = isJsonObject(own) ? own : {};
  const [requests, limits] = ["requests", "limits"].map((part) => {
    // flytekit's pod templates have the short name.
    const { gpu, ...amounts } = (base[part] ?? {}) as JsonObject;
    return { ...amounts, ...(gpu !== undefined && { [GPU]: gpu }), ...(override[part] as JsonObject) } as JsonObject;
  }) as [JsonObject, JsonObject];
  // Kubernetes refuses a request for a device that is not also its limit.
  const devices = (override.requests as JsonObject)[GPU] ?? limits[GPU] ?? requests[GPU];
  if (devices !== undefined) requests[GPU] = limits[GPU] = devices;
  const parts = Object.entries({ ...base, requests, limits }).filter(([, part]) => Object.keys(part ?? {}).length > 0);
  return parts.length > 0 ? (sorted(Object.fromEntries(parts)) as JsonObject) : undefined;
}

function acceleratorOf({ gpuAccelerator }: Partial<ExtendedResources>): JsonObject {
  if (!gpuAccelerator?.device) return {};
  const { device, partitionSizeValue: size } = gpuAccelerator;
  const nodeSelector = {
    [DEVICE_LABEL]: device,
    ...(size.case === "partitionSize" && { [PARTITION_LABEL]: size.value }),
  };
  const tolerations = Object.entries(nodeSelector).map(([key, value]) => ({
    key,
    value,
    operator: "Equal",
    effect: "NoSchedule",
  }));
  return { nodeSelector, tolerations };
}
