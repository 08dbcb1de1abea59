import { PermanentError } from "../../spec/failure.js";
import { LIMITS } from "../../spec/limits.js";
import type { ArrayFields } from "../../spec/task.js";
import type { Defaults } from "../task/policy.js";
import type { ArrayPlan } from "./types.js";

export function planOf(fields: ArrayFields, items: number, defaults: Defaults): ArrayPlan {
  const size = Math.ceil(items / (fields.batchSize ?? 1));
  if (size > LIMITS.shards) {
    const message = `${size} shards are more than the limit of ${LIMITS.shards}; set array.batchSize`;
    throw new PermanentError("TooManyShards", message);
  }
  // Rounded first, or 0.07 of 100 would be 7.000000000000001 and so need 8.
  const byRatio = Math.ceil(Number(((fields.minSuccessRatio ?? 1) * size).toPrecision(12)));
  return {
    size,
    parallelism: fields.parallelism ?? defaults.parallelism,
    minSuccesses: size === 0 ? 0 : (fields.minSuccesses ?? byRatio),
    failFast: fields.failFast ?? true,
  };
}
