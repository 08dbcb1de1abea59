import type { Json, JsonObject } from "../../spec/json.js";
import { LIMITS } from "../../spec/limits.js";
import { listed, Problem, quote } from "../../spec/problem.js";
import type { Binding } from "../idl/core/literals_pb.js";
import type { ArrayNode } from "../idl/core/workflow_pb.js";
import type { Types } from "../values/types.js";
import { bind, bindAll, expression, select, valueOf, type Scope } from "./bindings.js";

export interface Mapping {
  array: JsonObject;
  /** Those of each shard. */
  inputs: JsonObject;
  /** Where lists of unknown lengths are mapped together: the CEL that says that they are equally long. */
  lengths?: { agree: string; message: string };
}

/** `types` has the inputs that are `mapped` as lists. */
export function mappingOf(node: ArrayNode, bindings: Binding[], mapped: string[], types: Types, scope: Scope): Mapping {
  const lists = bindings.filter((each) => mapped.includes(each.var));
  if (lists.length === 0) throw new Problem("a map task has no list to map over");
  const inputs = bindAll(
    bindings.filter((each) => !lists.includes(each)),
    types,
    scope,
  );
  const written = lists.filter(({ binding }) => binding?.value.case === "collection");
  const columns = written.map((each) => bind(each.binding, types[each.var], scope) as Json[]);
  const computed = lists
    .filter((each) => !written.includes(each))
    .map((each) => [each.var, valueOf(each.binding, scope).cel] as const);
  const message = `the lists ${listed(mapped.map(quote), "and")} of a map task differ in length`;
  if (columns.some((column) => column.length !== columns[0]!.length)) throw new Problem(message);

  for (const [name, cel] of computed) inputs[name] = expression(`${cel}[index]`);
  let items: Json;
  if (written.length > 1) {
    items = columns[0]!.map((_, row) => Object.fromEntries(written.map((each, at) => [each.var, columns[at]![row]!])));
    for (const each of written) inputs[each.var] = expression(select("item", each.var));
  } else {
    items = columns[0] ?? expression(computed[0]![1]);
    inputs[written[0]?.var ?? computed[0]![0]] = expression("item");
  }

  const [first, ...others] = [
    ...columns.slice(0, 1).map(({ length }) => String(length)),
    ...computed.map(([, cel]) => `size(${cel})`),
  ];
  return {
    array: { items, ...limitsOf(node) },
    inputs,
    lengths:
      others.length > 0 ? { agree: others.map((size) => `${size} == ${first}`).join(" && "), message } : undefined,
  };
}

function limitsOf({ parallelismOption, successCriteria }: ArrayNode): JsonObject {
  const limits: JsonObject = {};
  // To Flyte, zero is no limit.
  if (parallelismOption.case) limits.parallelism = Math.min(parallelismOption.value || Infinity, LIMITS.shards);
  if (successCriteria.case === "minSuccesses") limits.minSuccesses = successCriteria.value;
  if (successCriteria.case === "minSuccessRatio" && successCriteria.value !== 1)
    limits.minSuccessRatio = asWritten(successCriteria.value);
  return limits;
}

/** The shortest decimal that has this float32. As a double, 0.1 of 10 would need two successes. */
export function asWritten(float32: number): number {
  for (let digits = 1; digits < 9; digits++) {
    const decimal = Number(float32.toPrecision(digits));
    if (Math.fround(decimal) === float32) return decimal;
  }
  return float32;
}
