import { posix } from "node:path";
import { escapeVariables } from "../../spec/expansion.js";
import { PermanentError } from "../../spec/failure.js";
import type { StagePlan } from "../../spec/files.js";
import type { Container, Pod, PodSpec } from "../../spec/kubernetes.js";
import {
  ancestorsOf,
  FILES,
  invalidFiles,
  isAbsolute,
  isWithin,
  pathInPod,
  POD_CHECKPOINT,
  POD_WORK,
  ROOT,
} from "./layout.js";

export type Mount = NonNullable<Container["volumeMounts"]>[number];
export type Volume = NonNullable<PodSpec["volumes"]>[number];

/** Where the container sees its directories. */
export interface View {
  work: string;
  checkpoint: string;
}

export const POD_VIEW: View = { work: POD_WORK, checkpoint: POD_CHECKPOINT };

export function containerOf(pod: Pod, plan: StagePlan): Container {
  const container = pod.spec.containers.find(({ name }) => name === plan.container);
  if (container) return container;
  throw new PermanentError(
    "PrimaryContainerNotFound",
    `The pod has no container "${plan.container}" to give files to.`,
  );
}

/** A copy of the pod whose container has the variables, first so that its own can refer to them, and the mounts. */
export function wired(pod: Pod, plan: StagePlan, view: View, volume?: { source: Volume; mounts: Mount[] }): Pod {
  const container = containerOf(pod, plan);
  const changed = { ...container, env: [...variables(plan, view), ...(container.env ?? [])] };
  const spec = { ...pod.spec, containers: pod.spec.containers.map((each) => (each === container ? changed : each)) };
  if (volume) {
    refuseClashes(container, plan, volume.mounts);
    changed.volumeMounts = [...(container.volumeMounts ?? []), ...volume.mounts];
    spec.volumes = [...(spec.volumes ?? []), volume.source];
  }
  return { ...pod, spec };
}

/** What to mount from the work directory so that these absolute outputs and writable inputs are in their places. */
export function absoluteMountPoints(outputs: string[], inputs: string[]): string[] {
  const parents = outputs.filter(isAbsolute).map((output) => {
    const parent = posix.dirname(output);
    if (parent !== ROOT) return parent;
    const path = pathInPod(output);
    throw invalidFiles(path, `is directly under /, where nothing can be mounted. Use /out${path}, or a relative path`);
  });
  const points = new Set([...parents, ...inputs.filter(isAbsolute)]);
  return [...points].filter((point) => !ancestorsOf(point).some((ancestor) => points.has(ancestor)));
}

function variables(plan: StagePlan, view: View): { name: string; value: string }[] {
  const paths = Object.entries(plan.documents).map(([name, file]) => ({
    name,
    value: posix.resolve(view.work, file.name),
  }));
  paths.push({ name: "SORTIE_FILES", value: `${view.work}/${FILES}` });
  if (plan.checkpoint) paths.push({ name: "SORTIE_CHECKPOINT", value: view.checkpoint });
  return paths.map(({ name, value }) => ({ name, value: escapeVariables(value) }));
}

/** What the container writes to a volume of its own would be missing from the output, with no sign of it. */
function refuseClashes(container: Container, plan: StagePlan, mounts: Mount[]): void {
  for (const own of container.volumeMounts ?? []) {
    const path = posix.resolve("/", own.mountPath);
    const inOutput = Object.values(plan.out).some((out) => isWithin(path, posix.resolve(POD_WORK, FILES, out)));
    if (inOutput || mounts.some(({ mountPath }) => mountPath === path)) {
      throw invalidFiles(path, `is needed for files, but volume "${own.name}" is mounted there. Move one of the two`);
    }
  }
}
