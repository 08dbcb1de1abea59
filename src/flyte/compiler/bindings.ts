import { asLiteral } from "../../spec/expressions/template.js";
import { isJsonObject, stringifyJson, type Json, type JsonObject } from "../../spec/json.js";
import { Problem } from "../../spec/problem.js";
import type { Binding, BindingData } from "../idl/core/literals_pb.js";
import type { OutputReference, PromiseAttribute } from "../idl/core/types_pb.js";
import type { Node } from "../idl/core/workflow_pb.js";
import type { Relocate } from "../values/dicts.js";
import { fromScalar } from "../values/from-literal.js";
import { VARIANT } from "../values/to-literal.js";
import { byName, is, mayHold, withoutNone, type FlyteType, type Types } from "../values/types.js";

/** CEL, with the Flyte type of its result where that is known. */
export interface Value {
  cel: string;
  type?: FlyteType;
}

/** What the nodes of one workflow, or the branches of one conditional, can refer to. */
export interface Scope {
  /** A node's output, or with no node, an input of the workflow. */
  resolve(nodeId: string, name: string): Value;
  nodeOf(id: string): Node | undefined;
  /** For the files that a dynamic task hands to its nodes. */
  relocate: Relocate;
}

const RESERVED =
  /^(as|break|const|continue|else|false|for|function|if|import|in|let|loop|namespace|null|package|return|true|var|void|while|constructor|prototype|__proto__)$/;

export function select(cel: string, key: string): string {
  return /^[A-Za-z_]\w*$/.test(key) && !RESERVED.test(key) ? `${cel}.${key}` : `${cel}[${JSON.stringify(key)}]`;
}

export function expression(cel: string): `\${{${string}}}` {
  return `\${{ ${cel} }}`;
}

export function promised({ nodeId, var: name, attrPath }: OutputReference, scope: Scope): Value {
  return attrPath.reduce(attribute, scope.resolve(nodeId, name));
}

function attribute({ cel, type: declared }: Value, { value: step }: PromiseAttribute): Value {
  const type = declared && withoutNone(declared);
  if (step.case === "intValue" && type !== "dict") {
    const index = step.value < 0 ? `size(${cel}) - ${-step.value}` : step.value;
    return { cel: `${cel}[${index}]`, type: is(type, "list") ? type.list : undefined };
  }
  const key = String(step.value);
  return {
    cel: select(cel, key),
    type: is(type, "map") ? type.map : is(type, "dataclass") ? type.dataclass[key] : undefined,
  };
}

/** A document's value for each binding, by its name. */
export function bindAll(bindings: Binding[], types: Types, scope: Scope): JsonObject {
  const data = Object.fromEntries(bindings.map((each) => [each.var, each.binding]));
  return Object.fromEntries(byName(data).map(([name, each]) => [name, bind(each, types[name], scope)]));
}

export function bind(data: BindingData | undefined, type: FlyteType | undefined, scope: Scope): Json {
  switch (data?.value.case) {
    case "scalar":
      return asLiteral(fromScalar(data.value.value, type, scope.relocate));
    case "collection":
      return data.value.value.bindings.map((each) => bind(each, partOf(type), scope));
    case "map":
      return Object.fromEntries(
        byName(data.value.value.bindings).map(([key, each]) => [key, bind(each, partOf(type), scope)]),
      );
    case "promise": {
      const { cel, type: own } = promised(data.value.value, scope);
      // Text that goes into a union stays text, whatever it looks like.
      const mayMislead =
        own === "str" && is(type, "union") && type.union.some(([, each]) => each === "str") && mayHold(type, LIKE_TEXT);
      return mayMislead ? { [VARIANT]: "str", value: expression(cel) } : expression(cel);
    }
    default:
      throw new Problem("an input is bound to nothing that Sortie can read");
  }
}

const LIKE_TEXT = ["float", "datetime", "duration", "enum", "file", "directory"];

function partOf(declared: FlyteType | undefined): FlyteType | undefined {
  const type = declared && withoutNone(declared);
  return is(type, "list") ? type.list : is(type, "map") ? type.map : undefined;
}

/** For where only CEL will do. */
export function valueOf(data: BindingData | undefined, scope: Scope): Value {
  switch (data?.value.case) {
    case "promise":
      return promised(data.value.value, scope);
    case "scalar":
      return { cel: celOf(fromScalar(data.value.value, undefined, scope.relocate)) };
    case "collection":
      return { cel: `[${data.value.value.bindings.map((each) => valueOf(each, scope).cel).join(", ")}]` };
    case "map":
      return { cel: celMap(byName(data.value.value.bindings).map(([key, each]) => [key, valueOf(each, scope).cel])) };
    default:
      throw new Problem("an input is bound to nothing that Sortie can read");
  }
}

export function celOf(value: Json): string {
  if (Array.isArray(value)) return `[${value.map(celOf).join(", ")}]`;
  return isJsonObject(value)
    ? celMap(Object.entries(value).map(([key, each]) => [key, celOf(each)]))
    : stringifyJson(value);
}

function celMap(entries: [string, string][]): string {
  return `{${entries.map(([key, cel]) => `${JSON.stringify(key)}: ${cel}`).join(", ")}}`;
}
