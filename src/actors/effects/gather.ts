import { hasIndex } from "../../machines/array/index-set.js";
import { PermanentError } from "../../spec/failure.js";
import type { Json, JsonObject } from "../../spec/json.js";
import { LIMITS } from "../../spec/limits.js";
import type { Job } from "../host/job.js";
import type { Execution } from "../run/execution.js";
import type { Run } from "../run/run.js";
import type { Values } from "../values.js";
import { executionKey } from "./identity.js";
import { failureOfError } from "./refusal.js";

/** By index, with nothing for a shard that did not succeed. */
export async function shardOutputs(
  values: Values,
  run: Run,
  array: Execution<"array">,
): Promise<(JsonObject | undefined)[]> {
  const { size, kept } = array.context.plan;
  const keptOutputs = (kept ? ((await values.readJson(kept.outputs)) as JsonObject[]) : []).values();
  const all: (JsonObject | undefined)[] = [];
  for (let index = 0; index < size; index++) {
    const outcome = run.childOf(array, index)?.status.outcome;
    if (hasIndex(kept?.indexes, index)) all.push(keptOutputs.next().value);
    else if (outcome?.phase !== "Succeeded") all.push(undefined);
    else
      all.push(
        "value" in outcome.outputs ? outcome.outputs.value : ((await values.readJson(outcome.outputs)) as JsonObject),
      );
  }
  return all;
}

export async function gather(job: Job<"array">): Promise<void> {
  const { services, run, execution } = job;
  try {
    const lists = transpose(await shardOutputs(services.values, run, execution));
    const outputs = await services.values.keepOutputs(`${executionKey(run.id, execution.path)}/outputs.json`, lists);
    await job.send({ type: "gathered", outputs });
  } catch (error) {
    if (!(error instanceof PermanentError)) throw error;
    await job.send({ type: "gatherFailed", failure: failureOfError(error) });
  }
}

/** What a `null,` takes in a list. */
const GAP_BYTES = 5;

function transpose(shards: (JsonObject | undefined)[]): JsonObject {
  const lists = new Map<string, Json[]>();
  for (const [index, outputs] of shards.entries()) {
    for (const [name, value] of Object.entries(outputs ?? {})) {
      lists.getOrInsertComputed(name, () => newList(lists.size, shards.length))[index] = value;
    }
  }
  return Object.fromEntries(lists);
}

/** Shards that each name their output differently would make a square of nulls. */
function newList(listsSoFar: number, size: number): Json[] {
  if (listsSoFar * size * GAP_BYTES <= LIMITS.arrayOutputBytes) return new Array<Json>(size).fill(null);
  throw new PermanentError(
    "OutputTooLarge",
    `the shards use over ${listsSoFar} output names, and each becomes a list of ${size}; use the same names in every shard`,
  );
}
