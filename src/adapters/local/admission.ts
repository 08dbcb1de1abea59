import { randomUUID } from "node:crypto";
import * as z from "zod";
import { toDotPath } from "zod/v4/core";
import { ClusterError } from "../../actors/ports/cluster.js";
import { DNS_LABEL, variableName } from "../../spec/fields.js";
import { stringifyJson } from "../../spec/json.js";
import { isKind, POD, type Container, type Pod, type Resource, type ResourceKind } from "../../spec/kubernetes.js";
import { launchOf, refusal } from "./launch.js";

const USE_KUBERNETES = "or use --backend kubernetes.";
const NO_VOLUMES = `the local backend has no volumes. Use a path on this machine or \`files\`, ${USE_KUBERNETES}`;
const INPUTS_NEED_STORE = "the local backend passes `inputs` through its store. Leave out `largeOutputs: false`.";
const NO_REFERENCES = `the local backend has no Secrets, ConfigMaps or resource limits to read. Export the variable where the engine starts, ${USE_KUBERNETES}`;
const NO_HOOKS = `the local backend runs no hooks or start-up probes. Do that in the command, ${USE_KUBERNETES}`;
const NO_COMMAND = `the local backend ignores images, so it cannot use an image's entrypoint. Set \`command\`, ${USE_KUBERNETES}`;

/** The fields that we read. On a cluster the API server would check them. */
const containerShape = z.object({
  name: z.string().regex(DNS_LABEL, "must be a DNS label, such as main"),
  command: z.array(z.string()).optional(),
  args: z.array(z.string()).optional(),
  workingDir: z.string().optional(),
  env: z
    .array(
      z.object({
        name: variableName,
        value: z.string().optional(),
        valueFrom: z.object({ fieldRef: z.object({ fieldPath: z.string() }).optional() }).optional(),
      }),
    )
    .optional(),
});
const podShape = z.object({
  metadata: z.object({ name: z.string().min(1), namespace: z.string().min(1) }),
  spec: z.object({
    containers: z.array(containerShape).min(1),
    initContainers: z.array(containerShape).optional(),
    restartPolicy: z.enum(["Never", "OnFailure", "Always"]).optional(),
    activeDeadlineSeconds: z.int32().positive().optional(),
    terminationGracePeriodSeconds: z.int32().nonnegative().optional(),
  }),
});

export const isPod = (kind: ResourceKind): boolean => isKind(kind, POD);

export function notServed(status: number, { kind }: ResourceKind): ClusterError {
  return new ClusterError(status, `kind: the local backend runs only pods, not a ${kind}. Use --backend kubernetes.`);
}

/** Gives a copy with an identity of its own, or refuses what cannot run here as written. */
export function admit(directory: string, resource: Resource): Pod {
  if (!isPod(resource)) throw notServed(422, resource);
  // As for an API server, a null is an absent field. A reviver is slow, and few pods need one.
  const text = stringifyJson(resource);
  const pod = JSON.parse(text, text.includes("null") ? (_, value: unknown) => value ?? undefined : undefined) as Pod;
  const issue = podShape.safeParse(pod).error?.issues[0];
  if (issue) throw refusal(toDotPath(issue.path), issue.message);
  pod.metadata.uid = randomUUID();
  pod.metadata.creationTimestamp = new Date().toISOString();

  if (pod.spec.volumes?.[0]?.name === "sortie-inputs") throw refusal("spec.volumes", INPUTS_NEED_STORE);
  if (pod.spec.volumes?.length) throw refusal("spec.volumes", NO_VOLUMES);
  const names = new Set<string>();
  for (const list of ["initContainers", "containers"] as const) {
    for (const [index, container] of (pod.spec[list] ?? []).entries()) {
      const field = `spec.${list}[${index}]`;
      if (names.has(container.name)) throw refusal(`${field}.name`, "another container has this name. Rename one.");
      names.add(container.name);
      checkContainer(container, field);
      launchOf(directory, pod, container, field);
    }
  }
  return pod;
}

function checkContainer(container: Container, field: string): void {
  if (!container.command?.[0]) throw refusal(`${field}.command`, NO_COMMAND);
  if (container.volumeMounts?.length) throw refusal(`${field}.volumeMounts`, NO_VOLUMES);
  if (container.volumeDevices?.length) throw refusal(`${field}.volumeDevices`, NO_VOLUMES);
  if (container.envFrom?.length) throw refusal(`${field}.envFrom`, NO_REFERENCES);
  if (container.lifecycle) throw refusal(`${field}.lifecycle`, NO_HOOKS);
  if (container.startupProbe) throw refusal(`${field}.startupProbe`, NO_HOOKS);
  for (const { name, valueFrom = {} } of container.env ?? []) {
    const source = Object.keys(valueFrom).find((key) => key !== "fieldRef");
    if (source) throw refusal(`${field}.env[${name}].valueFrom.${source}`, NO_REFERENCES);
  }
}
