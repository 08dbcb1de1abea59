import { asLiteral } from "../../spec/expressions/template.js";
import type { JsonObject } from "../../spec/json.js";
import { LIMITS } from "../../spec/limits.js";
import { Problem, quote } from "../../spec/problem.js";
import type { CacheFields, TaskTemplate as Task } from "../../spec/task.js";
import { Secret_MountType as Mount, type Secret } from "../idl/core/security_pb.js";
import { DataLoadingConfig_LiteralMapFormat as Format, type TaskTemplate } from "../idl/core/tasks_pb.js";
import type { NodeMetadata, TaskNodeOverrides } from "../idl/core/workflow_pb.js";
import {
  PLUGIN_ID,
  SERIALIZATION_VARIABLE,
  type Inherited,
  type SecretRequest,
  type Settings,
  type Sources,
} from "../settings.js";
import { positiveSeconds } from "../values/times.js";
import { is, typesOf, type Types } from "../values/types.js";
import { placementOf, type Primary } from "./container.js";
import { nameOf, type Library } from "./library.js";

const RAW_CONTAINER = "raw-container";
/** Those that are one pod, and need nothing else of the engine. */
const POD_TYPES = ["python-task", "nb-python-task", "container", "sidecar", RAW_CONTAINER];

export interface Context {
  library: Library;
  inherited: Inherited;
  /** The tasks will be processes on the engine's machine. */
  isLocal?: boolean;
  /** In a dynamic task's workflow: that task's own settings, which flytekit would hand on with its paths in them. */
  serialization?: string;
}

export interface Use {
  metadata?: NodeMetadata;
  overrides?: TaskNodeOverrides;
  /** In a map task: the inputs that each shard takes one item of. */
  mapped?: string[];
  nodeIds?: Record<string, string>;
}

/** All of a node's task but its inputs. */
export function compileTask(template: TaskTemplate, use: Use, context: Context): { task: Task; isDynamic: boolean } {
  const name = nameOf(template.id);
  try {
    refuseUnsupported(template, context);
    return taskOf(name, template, use, context);
  } catch (error) {
    throw error instanceof Problem ? new Problem(`the task ${quote(name)} cannot run: ${error.message}`) : error;
  }
}

function refuseUnsupported({ type, metadata }: TaskTemplate, { isLocal }: Context): void {
  if (metadata?.isEager) throw new Problem("an @eager task needs Flyte's own server; use @dynamic");
  if (type === "container_array")
    throw new Problem(`its type, "${type}", is the legacy map task; use flytekit.map_task`);
  if (!POD_TYPES.includes(type)) throw new Problem(`Sortie has no plugin for its type, ${quote(type)}`);
  if (type === RAW_CONTAINER && isLocal) throw new Problem(NEEDS_KUBERNETES);
}

export const NEEDS_KUBERNETES =
  "a ContainerTask needs its image, which the local backend ignores; use --backend kubernetes";

function taskOf(name: string, template: TaskTemplate, use: Use, context: Context): { task: Task; isDynamic: boolean } {
  const { inherited } = context;
  const { metadata: own, securityContext } = template;
  const { metadata: node, mapped } = use;
  const placement = placementOf(template, use.overrides);
  const serialization = placement.primary.env?.find((each) => each.name === SERIALIZATION_VARIABLE);
  if (serialization && context.serialization) serialization.value = context.serialization;

  const retries = Math.min((node?.retries ?? own?.retries)?.retries ?? 0, LIMITS.retries);
  const interruptible = node?.interruptibleValue.value ?? own?.interruptibleValue.value ?? inherited.interruptible;
  const cache = inherited.ignoreCache ? undefined : cacheOf(template, node);
  const [inputs, outputs] = [typesOf(template.interface?.inputs), typesOf(template.interface?.outputs)];
  const sources = takeSources(placement.primary, inherited);
  const settings: Settings = {
    name,
    inputs: mapped ? itemTypes(inputs, mapped) : inputs,
    outputs: mapped ? itemTypes(outputs, Object.keys(outputs)) : outputs,
    mapped,
    raw: template.type === RAW_CONTAINER ? rawOf(template) : undefined,
    dynamic: serialization && { inherited: { ...inherited, interruptible, sources }, cacheVersion: cache?.version },
    sources,
    secrets: unlessEmpty(securityContext?.secrets.map(secretOf)),
    nodeIds: use.nodeIds,
  };
  const task = {
    plugin: PLUGIN_ID,
    ...placement.fields(),
    podTemplate: own?.podTemplateName || undefined,
    serviceAccountName: securityContext?.runAs?.k8sServiceAccount || inherited.serviceAccountName,
    labels: unlessEmpty({ ...inherited.labels, ...placement.labels }),
    annotations: unlessEmpty({ ...inherited.annotations, ...placement.annotations }),
    retries: retries || undefined,
    timeout: positiveSeconds(node?.timeout) ?? positiveSeconds(own?.timeout),
    interruptible: interruptible || undefined,
    cache,
    // With S3 a checkpoint costs a pod two helpers, so it is only for a task that expects another attempt.
    checkpoint: (!settings.raw && (retries > 0 || interruptible)) || undefined,
    with: settings,
  };
  return {
    task: asLiteral(JSON.parse(JSON.stringify(task)) as JsonObject) as Task,
    isDynamic: serialization !== undefined,
  };
}

function unlessEmpty<Some extends object>(value: Some | undefined): Some | undefined {
  return value && Object.keys(value).length > 0 ? value : undefined;
}

function cacheOf({ metadata: own }: TaskTemplate, node: NodeMetadata | undefined): CacheFields | undefined {
  if (!(node?.cacheableValue.value ?? own?.discoverable)) return undefined;
  return {
    version: node?.cacheVersionValue.value ?? own?.discoveryVersion,
    serialize: (node?.cacheSerializableValue.value ?? own?.cacheSerializable) || undefined,
    ignoreInputs: unlessEmpty(own?.cacheIgnoreInputVars.toSorted()),
  };
}

function itemTypes(types: Types, lists: string[]): Types {
  return Object.fromEntries(
    Object.entries(types).map(([name, type]) => [name, lists.includes(name) && is(type, "list") ? type.list : type]),
  );
}

/** Takes `pyflyte-fast-execute … --` off the arguments. The plugin puts it back, with the paths of each attempt. */
function takeSources(primary: Primary, { sources }: Inherited): Sources | undefined {
  const { args = [] } = primary;
  if (args[0] !== "pyflyte-fast-execute") return undefined;
  if (!sources) throw new Problem("it was packaged with --fast, and the package has no sources");
  primary.args = args.slice(args.indexOf("--") + 1);
  const directory = args[args.indexOf("--dest-dir") + 1]!;
  return { directory: directory.includes("{{") ? "." : directory, ...sources };
}

function rawOf({ target }: TaskTemplate): Settings["raw"] {
  const config = target.case === "container" || target.case === "k8sPod" ? target.value.dataConfig : undefined;
  const format = config?.format === Format.PROTO ? "pb" : config?.format === Format.YAML ? "yaml" : "json";
  return { inputs: config?.inputPath ?? "", outputs: config?.outputPath ?? "", format };
}

function secretOf({ group, groupVersion, key, mountRequirement, envVar }: Secret): SecretRequest {
  if (!group || !key) throw new Problem("a Secret needs a group, which names a Kubernetes Secret, and a key");
  const asFile = mountRequirement !== Mount.ENV_VAR || undefined;
  return { group, key, version: groupVersion || undefined, asFile, variable: envVar || undefined };
}
