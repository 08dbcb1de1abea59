import * as z from "zod";
import { PermanentError } from "../../spec/failure.js";
import type { Container, PodSpec } from "../../spec/kubernetes.js";
import type { Task } from "../../spec/task.js";
import { mergeContainers, mergePodSpecs } from "./merge.js";

const list = z.array(z.object({})).nullish();
const container = z.object({ name: z.string(), env: list, envFrom: list, volumeMounts: list });
/** Only what is read here. The rest is for the API server to judge. */
const podShape = z.object({
  containers: z.array(container).min(1),
  initContainers: z.array(container).nullish(),
  volumes: list,
  tolerations: list,
});

/** What the task itself says: `pod:`, or a pod of one container, with the short form's fields laid over it. */
export function ownSpec(task: Task): { spec: PodSpec; primary: string } {
  const base = task.pod ? checked(task.pod) : { containers: [{ name: task.primaryContainer ?? "main" }] };
  const primary = primaryOf(base, task.primaryContainer);
  const { image, command, args, envFrom, resources, workingDir, nodeSelector, tolerations } = task;
  const short = { image, command, args, env: envList(task.env), envFrom, resources, workingDir } as Container;
  const containers = base.containers.map((each) => (each.name === primary ? mergeContainers(each, short) : each));
  // Under its old name, the account would lose to a template's.
  const serviceAccountName = task.serviceAccountName ?? base.serviceAccountName ?? base.serviceAccount;
  return { spec: mergePodSpecs(base, { containers, serviceAccountName, nodeSelector, tolerations }), primary };
}

export function envList(env: Task["env"]): Container["env"] {
  if (env === undefined || Array.isArray(env)) return env;
  return Object.entries(env).map(([name, value]) => ({ name, value }));
}

function checked(pod: unknown): PodSpec {
  const issue = podShape.safeParse(pod).error?.issues[0];
  if (issue) throw new PermanentError("InvalidPod", `pod.${issue.path.join(".")}: ${issue.message}`);
  return pod as PodSpec;
}

function primaryOf({ containers }: PodSpec, named: string | undefined): string {
  const names = containers.map(({ name }) => name);
  if (named === undefined ? names.length === 1 : names.includes(named)) return named ?? names[0]!;
  const cause = named === undefined ? "The pod has several containers" : `The pod has no container "${named}"`;
  throw new PermanentError(
    "PrimaryContainerNotFound",
    `${cause}. Set primaryContainer to one of: ${names.join(", ")}.`,
  );
}
