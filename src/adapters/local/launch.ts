import { resolve } from "node:path";
import { ClusterError } from "../../actors/ports/cluster.js";
import { WORKING_DIRECTORY_ANNOTATION } from "../../spec/document.js";
import { expandVariables } from "../../spec/expansion.js";
import type { Container, Pod } from "../../spec/kubernetes.js";
import { messagePath } from "./facts.js";
import type { Launch } from "./spawner/protocol.js";
import { NODE_NAME } from "./status.js";

/** What exec takes for one argument, or one variable with its name. macOS limits only the sum. */
const EXEC_STRING_KIB = process.platform === "linux" ? 128 : 1024;

/** A worker never ends, so its log is rotated, at the size at which a kubelet does that. */
const WORKER_LOG_BYTES = 10 * 1024 * 1024;

export function refusal(field: string, problem: string): ClusterError {
  return new ClusterError(422, `${field}: ${problem}`);
}

/** The user's environment, without the engine's settings and tokens. */
export function inheritedEnvironment(): Record<string, string | undefined> {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(SORTIE|NATS)_/.test(name)));
}

/** The process that a container stands for. `field` is the container's path in the pod, for a refusal. */
export function launchOf(directory: string, pod: Pod, container: Container, field = container.name): Launch {
  const variables = new Map<string, string>();
  const expand = (text: string, where: string, prefix = ""): string => {
    const expanded = expandVariables(text, variables);
    checkForExec(prefix + expanded, where);
    return expanded;
  };

  let messageFile: string | undefined;
  for (const { name, value, valueFrom } of container.env ?? []) {
    const where = `${field}.env[${name}]`;
    if (valueFrom?.fieldRef) {
      variables.set(name, podField(pod, valueFrom.fieldRef.fieldPath, where));
    } else if (name === "SORTIE_OUTPUT" && value === (container.terminationMessagePath ?? "/dev/termination-log")) {
      variables.set(name, (messageFile = messagePath(directory, pod.metadata.uid!, container.name)));
    } else {
      variables.set(name, expand(value ?? "", where, `${name}=`));
    }
  }

  return {
    argv: (["command", "args"] as const).flatMap((list) =>
      (container[list] ?? []).map((text, index) => expand(text, `${field}.${list}[${index}]`)),
    ),
    env: Object.fromEntries(variables),
    cwd: resolve(pod.metadata.annotations?.[WORKING_DIRECTORY_ANNOTATION] ?? "", container.workingDir ?? ""),
    messageFile,
    logsOnError: container.terminationMessagePolicy === "FallbackToLogsOnError",
    logBytes: pod.spec.restartPolicy === "Always" ? WORKER_LOG_BYTES : undefined,
  };
}

function checkForExec(text: string, field: string): void {
  if (Buffer.byteLength(text) >= EXEC_STRING_KIB * 1024) {
    const cure = "Pass it in `inputs`, which the task reads from the file at $SORTIE_INPUT.";
    throw refusal(field, `too large: a process takes under ${EXEC_STRING_KIB} KiB for one value. ${cure}`);
  }
  if (text.includes("\0")) throw refusal(field, "a process cannot take a NUL character. Pass the value in `inputs`.");
}

function podField({ metadata, spec }: Pod, path: string, field: string): string {
  const [, map, key] = /^metadata\.(labels|annotations)\['(.+)'\]$/.exec(path) ?? [];
  if (key) return new Map(Object.entries(metadata[map as "labels" | "annotations"] ?? {})).get(key) ?? "";
  switch (path) {
    case "metadata.name":
      return metadata.name!;
    case "metadata.namespace":
      return metadata.namespace!;
    case "metadata.uid":
      return metadata.uid!;
    case "spec.nodeName":
      return NODE_NAME;
    case "spec.serviceAccountName":
      return spec.serviceAccountName ?? "default";
    case "status.podIP":
    case "status.podIPs":
    case "status.hostIP":
    case "status.hostIPs":
      return "127.0.0.1";
    default:
      throw refusal(`${field}.valueFrom.fieldRef`, `a pod has no field ${JSON.stringify(path)} to give. Set a value.`);
  }
}
