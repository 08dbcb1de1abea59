import { asLiteral } from "../../spec/expressions/template.js";
import { Problem, quote } from "../../spec/problem.js";
import type { ValueType } from "../../spec/workflow/inputs.js";
import type { GateNode, Node } from "../idl/core/workflow_pb.js";
import { positiveSeconds } from "../values/times.js";
import { describeType, is, kindOf, typeOf, withoutNone, type FlyteType } from "../values/types.js";
import { select, valueOf } from "./bindings.js";
import type { Compiled, Site } from "./node.js";

const VALUE_TYPES: Record<string, ValueType> = {
  int: "int",
  float: "float",
  bool: "bool",
  list: "list",
  map: "map",
  dict: "map",
  struct: "map",
  dataclass: "map",
  str: "string",
  enum: "string",
  datetime: "string",
  duration: "string",
  file: "string",
  directory: "string",
};

/** What a document can check of a Flyte type. A file is text, since it may be any URI. */
export function valueTypeOf(type: FlyteType): ValueType | undefined {
  return VALUE_TYPES[kindOf(withoutNone(type))];
}

export function compileGate({ condition }: GateNode, { metadata, inputs }: Node, { name, scope }: Site): Compiled {
  const seconds = positiveSeconds(metadata?.timeout);
  const timeout = seconds === undefined ? {} : { timeout: seconds };
  if (condition.case === "signal") {
    const type = typeOf(condition.value.type, true);
    const value = valueTypeOf(type);
    if (!value) throw new Problem(`the gate ${quote(name)} cannot wait for a ${describeType(type)}; ask for one type`);
    const wanted = is(type, "enum") ? type.enum.join(" | ") : describeType(type);
    const prompt = asLiteral(`${condition.value.signalId}: ${wanted}`) as string;
    return {
      node: { gate: { value, prompt, ...timeout } },
      output: () => ({ cel: `${select("nodes", name)}.outputs.value`, type }),
    };
  }
  // flytekit gives every sleep a timeout of an hour, which Flyte ignores too.
  const gate =
    condition.case === "approve"
      ? { approve: asLiteral(`${condition.value.signalId}?`) as string, ...timeout }
      : { sleep: positiveSeconds(condition.value?.duration) ?? 0 };
  // An approval hands on what it was given. Whatever reads that has the gate among its upstream nodes.
  return {
    node: { gate },
    output: (output) => valueOf((inputs.find((each) => each.var === output) ?? inputs[0])?.binding, scope),
  };
}
