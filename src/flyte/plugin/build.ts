import { posix } from "node:path";
import { create, toBinary } from "@bufbuild/protobuf";
import type { BuildContext, Built } from "../../plugins/plugin.js";
import { buildPod } from "../../plugins/pod/build.js";
import { mergeContainers, mergePodSpecs } from "../../plugins/pod/merge.js";
import { asText } from "../../spec/checking/conform.js";
import { escapeVariables, sealVariables } from "../../spec/expansion.js";
import { PermanentError } from "../../spec/failure.js";
import type { StagePlan, StoreView } from "../../spec/files.js";
import { isJsonObject, type JsonObject } from "../../spec/json.js";
import type { Container, Pod } from "../../spec/kubernetes.js";
import { Problem, within } from "../../spec/problem.js";
import { NEEDS_KUBERNETES } from "../compiler/task.js";
import { LiteralMapSchema } from "../idl/core/literals_pb.js";
import { SERIALIZATION_VARIABLE, type Settings } from "../settings.js";
import { toLiterals } from "../values/to-literal.js";
import { mayHold } from "../values/types.js";
import { RAW, Staging } from "./files.js";
import { stageRaw } from "./raw.js";
import { secretParts } from "./secrets.js";
import { DOCUMENTS, type FlyteState } from "./state.js";

const INPUTS = "inputs.pb";
const WITH_FILES = ["file", "directory", "dataset", "schema", "dict", "struct"];

export function build(context: BuildContext): Built<FlyteState> {
  const settings = context.task.with as Settings | undefined;
  if (!isJsonObject(settings?.inputs) || !isJsonObject(settings?.outputs))
    throw new PermanentError(
      "BuildFailed",
      "the plugin flyte runs what `sortie run PACKAGE` and `sortie register` make",
    );
  if (!context.view)
    throw new PermanentError(
      "StoreRequired",
      "A flytekit task needs a data store. Set `store` in the engine's configuration.",
    );
  if (settings.raw && context.view.isLocal) throw new PermanentError("InvalidPod", NEEDS_KUBERNETES);
  try {
    return within(["inputs"], () => buildAttempt(context, settings, context.view!));
  } catch (error) {
    throw error instanceof Problem
      ? new PermanentError("InputInvalid", `${settings.name}: ${error.describe()}`)
      : error;
  }
}

function buildAttempt(context: BuildContext, settings: Settings, view: StoreView): Built<FlyteState> {
  const { task } = context;
  const { raw, dynamic, outputs, sources } = settings;
  const { pod, primary } = buildPod(context);
  const staging = new Staging(view.files);
  const inputs = inputsOf(task.inputs ?? {}, settings);
  const packed = packInputs(inputs, settings, staging);
  const archive = sources && staging.relocate(sources.archive);
  const writesFiles = dynamic !== undefined || Object.values(outputs).some((type) => mayHold(type, WITH_FILES));
  const { values, ...plan } = raw
    ? stageRaw(raw, settings, inputs, packed)
    : {
        values: inputs,
        documents: { FLYTE_INPUTS: { name: INPUTS, content: packed }, FLYTE_OUTPUTS: { name: DOCUMENTS.outputs } },
        in: staging.plan(),
        out: writesFiles ? { [RAW]: RAW } : ({} as StagePlan["out"]),
      };

  const own = pod.spec.containers.find(({ name }) => name === primary)!;
  const fill = (words: string[] = []): string[] => words.map(filler(context, view, values));
  let container: Container = { ...own, command: fill(own.command), args: fill(own.args) };
  if (archive) {
    // A process must not unpack over the sources in the user's directory, or import those.
    const directory = view.isLocal ? view.files : (sources.directory ?? ".");
    const prefix = ["pyflyte-fast-execute", "--additional-distribution", archive, "--dest-dir", directory, "--"];
    container.args = [...prefix.map(escapeVariables), ...container.args!];
    if (view.isLocal) container.workingDir = directory;
  }
  container = mergeContainers({ env: variablesOf(context, settings, view) }, container);

  const serialization = own.env?.find(({ name }) => name === SERIALIZATION_VARIABLE)?.value;
  return {
    resource: view.isLocal ? asProcess(pod, container) : withSecrets(pod, container, settings),
    files: { container: primary, checkpoint: task.checkpoint ?? false, ...plan },
    state: {
      outputs,
      ...(raw ? { raw: raw.outputs } : writesFiles && { files: view.files }),
      ...(dynamic && { dynamic: { ...dynamic, serialization, isLocal: view.isLocal } }),
    },
  };
}

/** An input that nothing is bound to is None. */
function inputsOf(given: JsonObject, { inputs, nodeIds }: Settings): JsonObject {
  return Object.fromEntries(
    Object.keys(inputs).map((name) => {
      const value = Object.hasOwn(given, name) ? given[name]! : null;
      if (!nodeIds || !isJsonObject(value) || typeof value.failed_node_id !== "string") return [name, value];
      const [node = ""] = value.failed_node_id.split("/");
      return [name, Object.hasOwn(nodeIds, node) ? { ...value, failed_node_id: nodeIds[node]! } : value];
    }),
  );
}

/** A shard gets lists of its one item, so that the work of a map task grows with its length and not the square. */
function packInputs(inputs: JsonObject, { inputs: types, mapped = [] }: Settings, { relocate }: Staging): Uint8Array {
  const literals = Object.entries(toLiterals(inputs, (name) => types[name]!, relocate)).map(([name, literal]) =>
    mapped.includes(name) ? [name, { value: { case: "collection", value: { literals: [literal] } } }] : [name, literal],
  );
  return toBinary(LiteralMapSchema, create(LiteralMapSchema, { literals: Object.fromEntries(literals) }));
}

/** Fills in Flyte's `{{.name}}`. What it puts there stays text to Kubernetes. */
function filler(
  { task, attempt, name, run }: BuildContext,
  { files }: StoreView,
  inputs: JsonObject,
): (word: string) => string {
  const work = posix.dirname(files);
  const checkpoint = "$(SORTIE_CHECKPOINT)";
  const texts = {
    input: `${work}/${INPUTS}`,
    outputprefix: work,
    rawoutputdataprefix: `${files}/${RAW}`,
    perretryuniquekey: name.replaceAll("-", "_"),
    namespace: run.namespace,
  };
  const known = new Map([
    ...Object.entries(texts).map(([key, text]) => [key, escapeVariables(text)] as const),
    ["checkpointoutputprefix", task.checkpoint ? checkpoint : escapeVariables(`${files}/flyte-checkpoint`)],
    ["prevcheckpointprefix", task.checkpoint && attempt > 0 ? checkpoint : '""'],
  ]);
  const valueOf = (key: string): string | undefined => {
    const input = /^inputs\.(.+)/i.exec(key)?.[1];
    if (input === undefined) return known.get(key.toLowerCase());
    return Object.hasOwn(inputs, input) ? escapeVariables(asText(inputs[input]!)) : undefined;
  };
  return (word) => {
    const parts = word.split(/(\{\{\s*[.$][\w.]+\s*\}\})/);
    if (parts.length === 1) return word;
    return parts
      .map((part, at) => (at % 2 === 1 ? valueOf(part.slice(2, -2).trim().slice(1)) : undefined) ?? sealVariables(part))
      .join("");
  };
}

function variablesOf(
  { run, attempt }: BuildContext,
  { name, mapped }: Settings,
  { isLocal }: StoreView,
): Container["env"] {
  const variables = {
    FLYTE_ATTEMPT_NUMBER: String(attempt),
    FLYTE_INTERNAL_EXECUTION_ID: run.name,
    FLYTE_INTERNAL_EXECUTION_PROJECT: run.namespace,
    FLYTE_INTERNAL_EXECUTION_DOMAIN: "sortie",
    FLYTE_INTERNAL_TASK_PROJECT: run.namespace,
    FLYTE_INTERNAL_TASK_DOMAIN: "sortie",
    FLYTE_INTERNAL_TASK_NAME: name,
    FLYTE_INTERNAL_TASK_VERSION: run.uid,
    // The exit code could not say whether a failure is worth a retry, and error.pb does.
    FLYTE_FAIL_ON_ERROR: "false",
    // Its default is JSON, for a cluster's log collector, in which a traceback is one line.
    ...(isLocal && { FLYTE_SDK_LOGGING_FORMAT: "text" }),
    ...(mapped && { BATCH_JOB_ARRAY_INDEX_VAR_NAME: "FLYTE_K8S_ARRAY_INDEX", FLYTE_K8S_ARRAY_INDEX: "0" }),
  };
  return Object.entries(variables).map(([variable, value]) => ({ name: variable, value: escapeVariables(value) }));
}

/** There is no image to have an entry point. Secrets are in the engine's environment, and /dev/shm is the machine's. */
function asProcess(pod: Pod, { command = [], args = [], volumeMounts, ...container }: Container): Pod {
  const isShared = (name: string): boolean => name === "flyte-shared-memory";
  const local = {
    ...container,
    command: [...command, ...args],
    volumeMounts: volumeMounts?.filter(({ name }) => !isShared(name)),
  };
  const { spec } = withContainer(pod, local);
  return { ...pod, spec: { ...spec, volumes: spec.volumes?.filter(({ name }) => !isShared(name)) } };
}

function withSecrets(pod: Pod, container: Container, { secrets }: Settings): Pod {
  if (!secrets) return withContainer(pod, container);
  const { volumes, ...parts } = secretParts(secrets);
  return { ...pod, spec: mergePodSpecs({ volumes }, withContainer(pod, mergeContainers(parts, container)).spec) };
}

function withContainer(pod: Pod, container: Container): Pod {
  const containers = pod.spec.containers.map((each) => (each.name === container.name ? container : each));
  return { ...pod, spec: { ...pod.spec, containers } };
}
