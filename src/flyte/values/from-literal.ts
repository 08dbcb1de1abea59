import { fromFloat, fromInteger, type Json, type JsonObject } from "../../spec/json.js";
import { Problem, within } from "../../spec/problem.js";
import type { Literal, Primitive, Scalar } from "../idl/core/literals_pb.js";
import { EXACT, packableOf, plainOf, relocated, type Relocate } from "./dicts.js";
import { unpack } from "./msgpack.js";
import { durationText, timestampText } from "./times.js";
import { chooseVariant, inPlace, PICKLED, toLiteral, VARIANT, variantName } from "./to-literal.js";
import { byName, is, typeOf, type FlyteType, type Variant } from "./types.js";

/** A literal describes itself. The declared type says only which variants a union's value must be told from. */
export function fromLiteral({ value, metadata }: Literal, type: FlyteType | undefined, relocate: Relocate): Json {
  switch (value.case) {
    case "scalar":
      return fromScalar(value.value, type, relocate, metadata);
    case "collection":
      return value.value.literals.map((each) => fromLiteral(each, is(type, "list") ? type.list : undefined, relocate));
    case "map":
      return fromLiterals(value.value.literals, () => (is(type, "map") ? type.map : undefined), relocate);
    default:
      throw new Problem(value.case ? "it was offloaded; unset _F_L_MIN_SIZE_MB" : "it has no value");
  }
}

export function fromLiterals(
  literals: Record<string, Literal>,
  typeOf: (name: string) => FlyteType | undefined,
  relocate: Relocate,
): JsonObject {
  return Object.fromEntries(
    byName(literals).map(([name, each]) => [name, within([name], () => fromLiteral(each, typeOf(name), relocate))]),
  );
}

export function fromScalar(
  { value }: Scalar,
  type: FlyteType | undefined,
  relocate: Relocate,
  metadata: Record<string, string> = {},
): Json {
  switch (value.case) {
    case "primitive": {
      const plain = fromPrimitive(value.value);
      return value.value.value.case === "stringValue" ? asVariant(plain, ["str", "str"], type) : plain;
    }
    case "noneType":
      return null;
    case "blob": {
      const path = relocate(value.value.uri);
      return Object.keys(metadata).length > 0 ? { path, metadata: Object.fromEntries(byName(metadata)) } : path;
    }
    case "schema":
      return relocate(value.value.uri);
    case "structuredDataset":
      return { uri: relocate(value.value.uri), file_format: value.value.metadata?.structuredDatasetType?.format ?? "" };
    case "binary":
      return plainOf(
        value.value.tag === "msgpack" ? relocated(unpack(value.value.value), relocate) : value.value.value,
      );
    case "generic": {
      const struct = plainOf(relocated(packableOf(value.value as JsonObject), relocate)) as JsonObject;
      return metadata.format === "pickle" ? { ...struct, [EXACT]: PICKLED } : struct;
    }
    case "error":
      return { message: value.value.message, failed_node_id: value.value.failedNodeId };
    case "union": {
      const variant: Variant = [value.value.type?.structure?.tag ?? "", typeOf(value.value.type)];
      if (!value.value.value) throw new Problem("it has no value");
      return asVariant(fromLiteral(value.value.value, variant[1], relocate), variant, type);
    }
    default:
      throw new Problem("it has no value");
  }
}

export function fromPrimitive({ value }: Primitive): Json {
  switch (value.case) {
    case "integer":
      return fromInteger(value.value);
    case "floatValue":
      return plainOf(fromFloat(value.value));
    case "datetime":
      return timestampText(value.value);
    case "duration":
      return durationText(value.value);
    default:
      return value.value ?? null;
  }
}

/** The value as it is, unless it would be read back as another variant. */
export function asVariant(value: Json, variant: Variant, declared: FlyteType | undefined): Json {
  const name = variantName(variant);
  if (!is(declared, "union") || !declared.union.some((each) => variantName(each) === name)) return value;
  const guess = chooseVariant(value, declared.union, (each, type) => toLiteral(each, type, inPlace));
  return guess && variantName(guess.variant) === name ? value : { [VARIANT]: name, value };
}
