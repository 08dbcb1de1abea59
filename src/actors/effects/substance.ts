import { referencesOf } from "../../spec/expressions/check.js";
import { isJsonObject, stringifyJson, type Json, type JsonObject } from "../../spec/json.js";
import type { Scope } from "../../spec/render.js";
import { policySchema, type Task, type TaskTemplate } from "../../spec/task.js";
import type { Execution } from "../run/execution.js";

/** These say where and how often a task runs, and not what it computes. */
const CIRCUMSTANCES = new Set<string>([
  ...policySchema.keyof().options,
  ...([
    "array",
    "resources",
    "nodeSelector",
    "tolerations",
    "labels",
    "annotations",
    "interruptible",
    "onOOM",
    "permanentExitCodes",
    "largeOutputs",
  ] satisfies (keyof Task)[]),
]);

/** The part of a task that its result depends on. */
export function substanceOf(task: Task | TaskTemplate): JsonObject {
  return Object.fromEntries(Object.entries(task as JsonObject).filter(([field]) => !CIRCUMSTANCES.has(field)));
}

/** The values that a template's expressions read from a scope, by their path, but for those that `isIgnored`. */
export function valuesRead(template: unknown, scope: Scope, isIgnored: (path: string[]) => boolean): JsonObject {
  const read = referencesOf(template).filter((path) => !isIgnored(path));
  return Object.fromEntries(read.map((path) => [path.join("\n"), select(scope, path)]));
}

function select(scope: Scope, path: string[]): Json {
  let value: Json = scope;
  for (const key of path) value = (isJsonObject(value) && Object.hasOwn(value, key) ? value[key] : undefined) ?? null;
  return value;
}

/**
 * The index of a cached shard, or nothing where it takes its `item` and does not name `SORTIE_INDEX`. It is then known
 * by the item wherever that stands, and is not told its index, so that its result cannot depend on it.
 */
export function cachedIndex({ unit, index }: Execution, task: Task): number | undefined {
  const takesItem = referencesOf([substanceOf(unit.task!), unit.node.inputs]).some(([variable]) => variable === "item");
  return takesItem && !stringifyJson(task).includes("SORTIE_INDEX") ? undefined : index;
}
