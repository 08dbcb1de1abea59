import { indexSetOf } from "../../machines/array/index-set.js";
import type { Kept } from "../../machines/array/types.js";
import { PermanentError } from "../../spec/failure.js";
import { canonicalJson, type JsonObject } from "../../spec/json.js";
import type { Job } from "../host/job.js";
import { loadRun } from "../host/load.js";
import type { Run } from "../run/run.js";
import { recoveredBy } from "../run/summary.js";
import type { Values } from "../values.js";
import { shardOutputs } from "./gather.js";
import { executionKey } from "./identity.js";
import { loadItems, type Items } from "./scope.js";

/** By index: the outputs of the earlier run's shards that succeeded on the very item that this one has there. */
export async function reusableOutputs(
  values: Values,
  earlier: Run,
  items: Items,
  size: number,
): Promise<(JsonObject | undefined)[]> {
  const { root } = earlier;
  if (!root.is("array") || root.context.succeeded === 0) return [];
  const earlierItems = await loadItems(values, earlier.id, root.template);
  const outputs = await shardOutputs(values, earlier, root);
  return outputs
    .slice(0, size)
    .map((each, index) =>
      each && canonicalJson(earlierItems.of(index)) === canonicalJson(items.of(index)) ? each : undefined,
    );
}

/** Copies them, so that the new run does not depend on how long the earlier one is retained. */
export async function keepSuccesses(
  { services, run, execution }: Job,
  items: Items,
  size: number,
): Promise<Kept | undefined> {
  const recovered = recoveredBy(run.accepted.document);
  if (!recovered) return undefined;
  const earlier = (await loadRun(services.journal, { namespace: run.id.namespace, name: recovered.name }))?.run;
  if (earlier?.id.uid !== recovered.uid) throw new PermanentError("InputMissing", `the run ${recovered.name} is gone`);
  const reusable = await reusableOutputs(services.values, earlier, items, size);
  const kept = reusable.filter((outputs) => outputs !== undefined);
  return {
    indexes: indexSetOf(reusable.length, (index) => reusable[index] !== undefined),
    count: kept.length,
    outputs: await services.values.writeJson(`${executionKey(run.id, execution.path)}/kept.json`, kept),
  };
}
