import * as z from "zod";
import {
  annotations,
  dnsLabel,
  duration,
  env,
  expandedText,
  jsonObject,
  jsonValue,
  kubernetesObject,
  labels,
  nodeSelector,
  positiveDuration,
  quantity,
  resources,
  textMap,
  tolerations,
  withTraits,
} from "./fields.js";
import { LIMITS } from "./limits.js";

const retryBudget = z.int().min(0).max(LIMITS.retries);

export const cacheSchema = z
  .strictObject({
    version: z
      .string()
      .max(200)
      .describe("Change it when the result would change and the task has not, as under a moved image tag."),
    ignoreInputs: z.array(z.string().max(200)).max(100).describe("Inputs that do not bear on the result."),
    maxAge: positiveDuration.describe("An older result is not used."),
    serialize: z.boolean().describe("One of many equal executions runs, and the others wait for its result."),
  })
  .partial();

/** The fields that the task machine acts on. */
export const policySchema = z
  .strictObject({
    retries: retryBudget.describe("Further attempts after failures blamed on the task. Default 0."),
    systemRetries: retryBudget.describe("Further attempts after failures blamed on the system. Default 3."),
    backoff: z
      .strictObject({
        initial: duration.describe("The first pause."),
        factor: z.number().min(1).describe("What each pause is multiplied by."),
        max: duration.describe("The longest pause."),
      })
      .partial()
      .describe("The pause before a retry. Default: 1s, doubling up to 1m."),
    timeout: positiveDuration.describe("For one attempt, from when it starts running."),
    queueTimeout: positiveDuration.describe("For one attempt, from when it asks for a token until it starts running."),
    deadline: positiveDuration.describe("For the whole task, with all its waiting and all its attempts."),
    pool: z
      .union([
        dnsLabel,
        z.strictObject({
          name: dnsLabel.describe("A pool of the configuration."),
          tokens: z.int().min(1).optional().describe("How many tokens an attempt holds. Default 1."),
          priority: z.int().optional().describe("Default 0."),
        }),
      ])
      .describe("The pool whose tokens an attempt holds. A higher priority goes first within a namespace."),
    cache: cacheSchema.describe("Reuses the outputs of an equal task. In an array, it applies to each shard."),
  })
  .partial();

export const arraySchema = z
  .strictObject({
    size: z.int().min(0).describe("How many items there are. Each item is its own position."),
    items: z.array(jsonValue).describe("The items."),
    storedItems: z
      .array(z.string().regex(/^[0-9a-f]{64}$/, "must be 64 hexadecimal digits"))
      .describe("Uploaded items, as `sortie run --items` sets it."),
    parallelism: z.int().min(1).describe("The most shards in progress at once. Default 100."),
    minSuccesses: z.int().min(0).describe("How many shards must succeed. Default: all."),
    minSuccessRatio: z.number().min(0).max(1).describe("The share of the shards that must succeed."),
    batchSize: z
      .int()
      .min(1)
      .max(LIMITS.shards)
      .describe("Gives each shard a list of up to this many items as its `item`."),
    failFast: z.boolean().describe("Stop the other shards once the array cannot succeed. Default true."),
  })
  .partial();

/** The short form of a container. A task with `pod` sets them there. */
export const containerFields = {
  image: z.string().min(1).describe("The container image. The local backend ignores it."),
  command: withTraits(z.array(expandedText), { example: "[python, train.py], or [sh, -c, 'SCRIPT']" }).describe(
    "Replaces the image's entry point.",
  ),
  args: z.array(expandedText).describe("Replaces the image's arguments."),
  env: env.describe("A map, or Kubernetes' list form with `valueFrom`."),
  envFrom: z.array(kubernetesObject()).describe("Secrets and ConfigMaps to take variables from."),
  resources: resources.describe("The primary container's requests and limits."),
  workingDir: z.string().describe("The directory that the command starts in."),
};

export const podFields = {
  ...containerFields,
  serviceAccountName: z.string().describe("The pod's service account."),
  nodeSelector: nodeSelector.describe("Labels that the node must have."),
  tolerations: tolerations.describe("Taints that the pod accepts."),
  labels: labels.describe("Labels of the pod."),
  annotations: annotations.describe("Annotations of the pod."),
  pod: kubernetesObject("pod").describe("A whole PodSpec, in place of `image`."),
  primaryContainer: z.string().describe("The container of `pod` that decides the outcome. Needed if it has several."),
  podTemplate: z.string().describe("A PodTemplate in the run's namespace to start from."),
  interruptible: z.boolean().describe("Run on the configured spot nodes, except on the last system retry."),
  onOOM: z
    .strictObject({
      factor: z.number().gt(1).optional().describe("Default 2."),
      max: quantity.describe("The most memory that an attempt gets."),
    })
    .describe("Multiplies the memory after each OOM kill, by 2 unless stated, up to `max`. It spends `retries`."),
  permanentExitCodes: z.array(z.int().min(1).max(255)).describe("Exit codes that end the task with no retry."),
};

const filePath = z
  .string()
  .min(1)
  .regex(/^(?!(?:[^]*\/)?\.\.(?:\/|$))/, 'must be a path with no ".." in it');

export const fileFields = {
  files: z
    .strictObject({
      in: z
        .record(filePath, z.string())
        .describe("Path to file reference: what to put in place before the task starts."),
      out: z
        .record(z.string().min(1), filePath)
        .describe("Output name to path: what to keep. The output is a file reference."),
    })
    .partial()
    .describe("Files and directories. A relative path is under `$SORTIE_FILES`."),
  checkpoint: z.boolean().describe("Gives the task a directory, `$SORTIE_CHECKPOINT`, that outlasts its attempts."),
  largeOutputs: z.boolean().describe("False keeps outputs to 4 KiB, which spares the pod its store helper."),
};

const pluginFields = {
  resource: z
    .strictObject({
      manifest: kubernetesObject("manifest").describe("Any namespaced Kubernetes object. Sortie names it."),
      successWhen: z.string().describe("A CEL condition on `object`."),
      failureWhen: z.string().optional().describe("A CEL condition on `object`. It is tried first."),
      outputs: textMap.optional().describe("Output name to a CEL expression on `object`."),
    })
    .describe("Runs a Kubernetes object, such as a Job, in place of a pod."),
  plugin: withTraits(z.string().min(1), { expressions: false }).describe("The id of a plugin from the configuration."),
  with: jsonObject.describe("That plugin's own settings."),
};

const POD_SPEC_FIELDS = [
  "affinity",
  "containers",
  "imagePullSecrets",
  "initContainers",
  "restartPolicy",
  "securityContext",
  "volumes",
];
const CONTAINER_FIELDS = ["imagePullPolicy", "ports", "volumeMounts"];

export function misplacedInPod(key: string): string | undefined {
  if (POD_SPEC_FIELDS.includes(key)) return "it belongs under pod, which takes a whole PodSpec";
  return CONTAINER_FIELDS.includes(key)
    ? "it belongs in a container under pod, which takes a whole PodSpec"
    : undefined;
}

export const taskSchema = withTraits(
  z
    .strictObject({
      ...podFields,
      inputs: jsonObject.describe("Values for expressions, and for the JSON file at `$SORTIE_INPUT`."),
      ...fileFields,
      ...pluginFields,
      ...policySchema.shape,
      array: withTraits(arraySchema, { example: "{ items: [a, b] }, or { size: 2 }" }).describe(
        "Runs the task once for each item. Expressions see `item` and `index`.",
      ),
    })
    .partial(),
  { expressions: true, misplaced: misplacedInPod },
);

/** A task whose expressions have been evaluated. */
export type Task = z.infer<typeof taskSchema>;
export type PolicyFields = z.infer<typeof policySchema>;
export type CacheFields = z.infer<typeof cacheSchema>;
export type ArrayFields = z.infer<typeof arraySchema>;

export type Expression = `\${{${string}}}`;

/** As a document has it: any value may still be an expression. */
export type Templated<T> =
  | Expression
  | (T extends (infer Item)[]
      ? Templated<Item>[]
      : T extends Record<string, unknown>
        ? { [Key in keyof T]: Templated<T[Key]> }
        : T);

export type TaskTemplate = { [Key in keyof Task]: Key extends "plugin" ? Task[Key] : Templated<Task[Key]> };

export function pluginIdOf(task: TaskTemplate | Task): string {
  return task.plugin ?? (task.resource ? "resource" : "pod");
}
