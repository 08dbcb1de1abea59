import { PermanentError } from "../../spec/failure.js";
import type { StagePlan } from "../../spec/files.js";
import { stringifyJson } from "../../spec/json.js";
import type { Container, Pod } from "../../spec/kubernetes.js";
import type { Task } from "../../spec/task.js";
import type { BuildContext } from "../plugin.js";
import { mergeContainers, mergePodSpecs } from "./merge.js";

export const OUTPUT_DOCUMENT = "outputs.json";
export const STORE_CURE = "For more, set `store` in the engine's configuration, and leave out `largeOutputs: false`.";

/** Not under `sortie.dev/`, so that hints leave it out. */
const INPUTS_ANNOTATION = "data.sortie.dev/inputs";
const INPUTS_DOCUMENT = "inputs.json";
const INPUTS_VOLUME = "sortie-inputs";
/** Kubernetes allows 256 KiB for all of an object's annotations. The rest is for the host's and for webhooks'. */
const ANNOTATION_BYTES = 248 * 1024;

/** Nothing where inputs and outputs travel in the pod itself. */
export function stagePlan({ task, hasStore }: BuildContext, container: string): StagePlan | undefined {
  const { files: { in: filesIn = {}, out = {} } = {}, checkpoint = false } = task;
  const needsStore = checkpoint || Object.keys(filesIn).length + Object.keys(out).length > 0;
  if (needsStore && !hasStore) {
    const cause = `\`${checkpoint ? "checkpoint" : "files"}\` needs a data store.`;
    throw new PermanentError("StoreRequired", `${cause} Set \`store\` in the engine's configuration.`);
  }
  if (!hasStore || (task.largeOutputs === false && !needsStore)) return undefined;
  const documents: StagePlan["documents"] = { SORTIE_OUTPUT: { name: OUTPUT_DOCUMENT } };
  if (task.inputs) documents.SORTIE_INPUT = { name: INPUTS_DOCUMENT, content: stringifyJson(task.inputs) };
  return { container, documents, in: filesIn, out, checkpoint };
}

/** Outputs leave as the primary's termination message, and inputs come as an annotation that it sees as a file. */
export function withoutStore(pod: Pod, primary: string, { inputs }: Task): Pod {
  const wire = (container: Container): Container => {
    const env = [{ name: "SORTIE_OUTPUT", value: container.terminationMessagePath ?? "/dev/termination-log" }];
    if (!inputs) return mergeContainers({ env }, container);
    env.push({ name: "SORTIE_INPUT", value: `/${INPUTS_VOLUME}/${INPUTS_DOCUMENT}` });
    const volumeMounts = [{ name: INPUTS_VOLUME, mountPath: `/${INPUTS_VOLUME}`, readOnly: true }];
    return mergeContainers({ env, volumeMounts }, container);
  };
  const spec = {
    ...pod.spec,
    containers: pod.spec.containers.map((each) => (each.name === primary ? wire(each) : each)),
  };
  if (!inputs) return { ...pod, spec };

  const annotations = { ...pod.metadata.annotations, [INPUTS_ANNOTATION]: stringifyJson(inputs) };
  const bytes = Buffer.byteLength(Object.entries(annotations).flat().join(""));
  if (bytes > ANNOTATION_BYTES) {
    const cause = `The inputs and the pod's annotations take ${bytes} bytes, and only ${ANNOTATION_BYTES} fit in a pod.`;
    throw new PermanentError("InputTooLarge", `${cause} ${STORE_CURE}`);
  }
  const items = [{ path: INPUTS_DOCUMENT, fieldRef: { fieldPath: `metadata.annotations['${INPUTS_ANNOTATION}']` } }];
  const volumes = [{ name: INPUTS_VOLUME, downwardAPI: { items } }];
  return { ...pod, metadata: { ...pod.metadata, annotations }, spec: mergePodSpecs({ volumes }, spec) };
}
