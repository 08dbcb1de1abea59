import type { Json, JsonObject } from "../../spec/json.js";
import { renderArray, renderInputs, type Scope } from "../../spec/render.js";
import type { RunId } from "../../spec/summary.js";
import type { ArrayFields, TaskTemplate } from "../../spec/task.js";
import type { Job } from "../host/job.js";
import type { Execution } from "../run/execution.js";
import type { Values } from "../values.js";
import { itemPartKey } from "./identity.js";

/** What an array runs over. */
export interface Items {
  fields: ArrayFields;
  count: number;
  /** The `item` of a shard: one item, or a batch of them. */
  of(shard: number): Json;
}

const itemsByArray = new WeakMap<Execution, Promise<Items>>();

/** What the expressions of an array's own fields see. */
export function arrayScope(run: RunId, template: TaskTemplate): Scope {
  const outer = { run: { ...run } };
  return { ...outer, inputs: renderInputs(template, outer, { shared: true }) };
}

export async function loadItems(values: Values, run: RunId, template: TaskTemplate): Promise<Items> {
  const fields = renderArray(template, arrayScope(run, template));
  const { storedItems, batchSize } = fields;
  const parts: Json[][] = [];
  for (const part of storedItems ?? [])
    parts.push((await values.readJson({ key: itemPartKey(run.namespace, part) })) as Json[]);
  const items = storedItems ? parts.flat() : fields.items;
  const count = items?.length ?? fields.size!;
  const itemAt = (position: number): Json => (items ? items[position]! : position);
  if (batchSize === undefined) return { fields, count, of: itemAt };
  const of = (shard: number): Json[] =>
    Array.from({ length: Math.min(batchSize, count - shard * batchSize) }, (_, offset) =>
      itemAt(shard * batchSize + offset),
    );
  return { fields, count, of };
}

/** Evaluated once for all the shards. */
export function itemsOf({ services, run }: Job, array: Execution): Promise<Items> {
  const known = itemsByArray.get(array);
  if (known) return known;
  const loading = loadItems(services.values, run.id, array.template);
  itemsByArray.set(array, loading);
  loading.catch(() => itemsByArray.delete(array));
  return loading;
}

/** What a task's expressions see, but for `attempt`, and the inputs that it declares itself. */
export async function taskScope(job: Job<"task">): Promise<{ scope: Scope; inputs: JsonObject | undefined }> {
  const { template, parent, index } = job.execution;
  const shard = index === undefined ? undefined : { index, item: (await itemsOf(job, parent!)).of(index) };
  const outer = { run: { ...job.run.id }, ...shard };
  const inputs = template.inputs === undefined ? undefined : renderInputs(template, outer);
  return { scope: { ...outer, inputs: inputs ?? {} }, inputs };
}
