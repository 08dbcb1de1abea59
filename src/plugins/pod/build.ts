import { POD, PRIMARY_ANNOTATION, type Container, type Pod, type PodSpec } from "../../spec/kubernetes.js";
import { mergeMarks } from "../labels.js";
import type { BuildContext } from "../plugin.js";
import { mergeContainers, mergePodSpecs } from "./merge.js";
import { envList, ownSpec } from "./own-spec.js";
import { growMemory } from "./resources.js";

/** An autoscaler would otherwise throw away a task's work to save a node. */
const BASE_MARKS = { annotations: { "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" } };

/** With no `attempt`, the pod is a pipeline's worker. */
type PodContext = Pick<BuildContext, "task" | "run" | "defaults" | "podTemplate"> & Partial<BuildContext>;

/** Lays the task over its template, and that over the configured defaults. */
export function buildPod(context: PodContext): { pod: Pod; primary: string } {
  const { task, run, defaults, podTemplate } = context;
  const isWorker = context.attempt === undefined;
  const { spec: own, primary } = ownSpec(task);
  const template = podTemplate?.template;
  const { containers, initContainers, ...templateSpec }: Partial<PodSpec> = template?.spec ?? {};
  const common = { env: envList(defaults.env) };

  const buildPrimary = (container: Container): Container => {
    const layers = [
      { resources: defaults.resources, ...common } as Container,
      ...named(containers, "default", "primary"),
    ];
    const built = complete(context, layers, explainingFailure(container));
    return task.onOOM ? growMemory(built, task.onOOM, context.failures ?? []) : built;
  };
  const spec = mergePodSpecs(mergePodSpecs(placement(context), templateSpec), {
    ...own,
    containers: own.containers.map((each) =>
      each.name === primary
        ? buildPrimary(each)
        : complete(context, [common, ...named(containers, "default", each.name)], each),
    ),
    initContainers: own.initContainers?.map((each) =>
      complete(context, [common, ...named(initContainers, "default-init", each.name)], explainingFailure(each)),
    ),
    // A container that the kubelet restarts would be an attempt that the log knows nothing of.
    restartPolicy: isWorker ? "Always" : "Never",
  });
  // With a primary always named, an injected sidecar cannot hold the task.
  const primaryMark = { annotations: { [PRIMARY_ANNOTATION]: primary } };
  const metadata = mergeMarks(
    isWorker ? undefined : BASE_MARKS,
    defaults,
    template?.metadata,
    { labels: run.labels },
    task,
    primaryMark,
  );
  return { pod: { ...POD, metadata, spec }, primary };
}

function placement({ task, defaults, lastSystemRetry }: PodContext): Partial<PodSpec> {
  const nodes = task.interruptible && !lastSystemRetry ? defaults.interruptible : defaults.onDemand;
  return mergePodSpecs({ tolerations: defaults.tolerations }, nodes ?? {});
}

/** A template's containers only lend their fields, to the task's containers that they stand for. */
function named(containers: Container[] = [], ...names: string[]): Container[] {
  return names.flatMap((name) => containers.filter((container) => container.name === name));
}

/** Our variables come first, since `$(VAR)` sees only the variables before it. */
function complete({ run, attempt, index }: PodContext, layers: Partial<Container>[], own: Container): Container {
  const env = [{ name: "SORTIE_RUN", value: run.name }];
  if (attempt !== undefined) env.push({ name: "SORTIE_ATTEMPT", value: String(attempt) });
  if (index !== undefined) env.push({ name: "SORTIE_INDEX", value: String(index) });
  return mergeContainers(layers.reduce(mergeContainers, { env }), own);
}

/** The kubelet falls back to the logs only after a non-zero exit, when the message is not read as outputs. */
function explainingFailure(container: Container): Container {
  return { terminationMessagePolicy: "FallbackToLogsOnError", ...container };
}
