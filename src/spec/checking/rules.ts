import { checkCondition } from "../expressions/check.js";
import { isReserved, RESERVED_MESSAGE } from "../fields.js";
import { isJsonObject, type Json, type JsonObject } from "../json.js";
import { LIMITS } from "../limits.js";
import { describeValue, listed, Problem, suggest, within, type Path } from "../problem.js";
import { containerFields, fileFields, podFields } from "../task.js";

/*
 * The rules that span several fields of a task. They run on the template, where any value may be an expression that is
 * still `pending`, and again on what it renders to.
 */

export type Pending = (value: Json | undefined) => boolean;

const CONTAINER_FIELDS = Object.keys(containerFields);
const POD_ONLY_FIELDS = Object.keys({ ...podFields, ...fileFields }).filter(
  (key) => key !== "labels" && key !== "annotations",
);

const RESTART_ADVICE = { Never: "use retries to run a task again", Always: "a worker that ends is started again" };

export type RestartPolicy = keyof typeof RESTART_ADVICE;

export function checkTaskRules(task: JsonObject, pending: Pending, restart: RestartPolicy = "Never"): void {
  checkWhatRuns(task);
  if (isJsonObject(task.pod)) checkPod(task.pod, task.primaryContainer, pending, restart);
  if (Array.isArray(task.env)) checkEnv(task.env);
  if (isJsonObject(task.resource)) checkResource(task.resource, pending);
}

/** Only for a template, since the two fields are rendered apart. */
export function checkOomRetries(task: JsonObject): void {
  if (task.onOOM !== undefined && (task.retries ?? 0) === 0) {
    throw new Problem("needs retries of 1 or more, since the attempt with more memory is a retry", ["onOOM"]);
  }
}

export function checkArrayRules(array: JsonObject): void {
  const source = atMostOne(array, ["size", "items", "storedItems"], ["array"]);
  if (source === undefined)
    throw new Problem("needs size or items; `sortie run --items FILE` gives it items", ["array"]);
  atMostOne(array, ["minSuccesses", "minSuccessRatio"], ["array"]);
  const { size, items, batchSize = 1 } = array;
  const count = Array.isArray(items) ? items.length : size;
  if (typeof count !== "number" || typeof batchSize !== "number") return;
  const shards = Math.ceil(count / batchSize);
  // With no items there is nothing to fail, and `--items` fills the list in later.
  if (typeof array.minSuccesses === "number" && shards > 0 && array.minSuccesses > shards) {
    throw new Problem(`is more than the ${shards} shards that there are`, ["array", "minSuccesses"]);
  }
  if (shards > LIMITS.shards) {
    throw new Problem(`makes ${shards} shards, and the limit is ${LIMITS.shards}; group the items with batchSize`, [
      "array",
      source,
    ]);
  }
}

export function exactlyOne(object: JsonObject, keys: string[], path: Path): string {
  const key = atMostOne(object, keys, path);
  if (key === undefined) throw new Problem(`needs one of ${listed(keys, "or")}`, path);
  return key;
}

export function atMostOne(object: JsonObject, keys: string[], path: Path): string | undefined {
  const [first, second] = keys.filter((key) => object[key] !== undefined);
  if (second !== undefined) throw new Problem(`cannot be used with ${first}; keep one of the two`, [...path, second]);
  return first;
}

function refuseAny(task: JsonObject, keys: string[], message: string): void {
  const key = keys.find((each) => task[each] !== undefined);
  if (key !== undefined) throw new Problem(message, [key]);
}

function checkWhatRuns(task: JsonObject): void {
  atMostOne(task, ["resource", "plugin"], []);
  // A plugin that builds a pod may start from the task's own.
  const kind = atMostOne(task, ["image", "pod", "resource"], []) ?? (task.plugin === undefined ? undefined : "plugin");
  if (task.plugin === undefined) refuseAny(task, ["with"], "holds a plugin's settings, so it needs plugin");
  if (kind === "pod")
    refuseAny(task, CONTAINER_FIELDS, "cannot be used with pod; set it on the container in pod.containers");
  if (kind === "resource")
    refuseAny(task, POD_ONLY_FIELDS, "applies only to a pod, so it cannot be used with resource");
  if (kind !== undefined || task.podTemplate !== undefined) return;
  if (task.command !== undefined)
    throw new Problem("is required to run command, or a podTemplate that has one", ["image"]);
  throw new Problem("needs one of image, pod, resource or plugin");
}

function checkPod(pod: JsonObject, primary: Json | undefined, pending: Pending, restart: RestartPolicy): void {
  const { containers, restartPolicy } = pod;
  if (restartPolicy !== undefined && restartPolicy !== restart && !pending(restartPolicy)) {
    throw new Problem(`must be "${restart}", not ${describeValue(restartPolicy)}; ${RESTART_ADVICE[restart]}`, [
      "pod",
      "restartPolicy",
    ]);
  }
  if (!Array.isArray(containers)) return;
  if (containers.length === 0) throw new Problem("needs at least one container", ["pod", "containers"]);
  const names = containers.map((each) => (isJsonObject(each) ? each.name : each) as string);
  if (primary === undefined && names.length > 1) {
    throw new Problem(`is required, to say which container decides the outcome: ${listed(names, "or")}`, [
      "primaryContainer",
    ]);
  }
  if (typeof primary === "string" && !names.includes(primary) && !pending(primary) && !names.some(pending)) {
    throw new Problem(`pod has no container ${describeValue(primary)}; ${suggest(primary, names)}`, [
      "primaryContainer",
    ]);
  }
}

function checkEnv(env: Json[]): void {
  env.forEach((entry, index) => isJsonObject(entry) && atMostOne(entry, ["value", "valueFrom"], ["env", index]));
}

function checkResource(resource: JsonObject, pending: Pending): void {
  const check = (source: Json | undefined, path: Path, type?: "bool"): void => {
    if (typeof source === "string" && !pending(source))
      within(["resource", ...path], () => checkCondition(source, type));
  };
  check(resource.successWhen, ["successWhen"], "bool");
  check(resource.failureWhen, ["failureWhen"], "bool");
  for (const [name, source] of entriesAt(resource, ["outputs"])) check(source, ["outputs", name]);
  for (const field of ["labels", "annotations"]) {
    const path = ["manifest", "metadata", field];
    for (const [key] of entriesAt(resource, path)) {
      if (isReserved(key)) throw new Problem(`the key ${RESERVED_MESSAGE}`, ["resource", ...path, key]);
    }
  }
}

function entriesAt(root: Json, path: string[]): [string, Json][] {
  const value = path.reduce<Json | undefined>((at, key) => (isJsonObject(at) ? at[key] : undefined), root);
  return isJsonObject(value) ? Object.entries(value) : [];
}
