import { create, type JsonObject as Struct, type MessageInitShape } from "@bufbuild/protobuf";
import { isJsonObject, stringifyJson, WholeFloat, type Json, type JsonObject } from "../../spec/json.js";
import { describeValue, listed, Problem, quote, within } from "../../spec/problem.js";
import { LiteralSchema, type Literal, type PrimitiveSchema, type ScalarSchema } from "../idl/core/literals_pb.js";
import type { BlobType } from "../idl/core/types_pb.js";
import { EXACT, packableOf, plainOf, relocated, type Relocate } from "./dicts.js";
import { pack } from "./msgpack.js";
import { durationOf, timestampOf } from "./times.js";
import { describeType, is, kindOf, literalTypeOf, variantTypeOf, type FlyteType, type Variant } from "./types.js";

/** A union's value is `{ "$variant": NAME, "value": … }` where it would be taken for another variant's. */
export const VARIANT = "$variant";

/** What a dict has under `EXACT` when flytekit had to pickle it. */
export const PICKLED = true;

export const inPlace: Relocate = (uri) => uri;

const EXPECTED: Record<string, string> = {
  none: "null",
  int: "a whole number of at most 64 bits",
  float: "a number",
  str: "text",
  bool: "true or false",
  datetime: "a time such as 2030-01-31T12:00:00Z",
  duration: "a duration such as 90s or 1h30m",
  binary: "base64 text",
  list: "a JSON list",
  file: "a file's path or URI",
  directory: "a directory's path or URI",
  dataset: "a dataset's path or URI",
  schema: "a dataset's path or URI",
};

/** Throws a `Problem` for a value of another type. */
export function toLiteral(value: Json, type: FlyteType, relocate: Relocate): Literal {
  const literal = convert(value, type, relocate);
  if (literal) return literal;
  const expected = is(type, "enum")
    ? listed(type.enum.map(quote), "or")
    : is(type, "union")
      ? `of the type ${describeType(type)}`
      : (EXPECTED[kindOf(type)] ?? "a JSON object");
  throw new Problem(`must be ${expected}, not ${typeof value === "string" ? "the text " : ""}${describeValue(value)}`);
}

export function toLiterals(
  values: JsonObject,
  typeOf: (name: string) => FlyteType,
  relocate: Relocate,
): Record<string, Literal> {
  return Object.fromEntries(
    Object.entries(values).map(([name, each]) => [name, within([name], () => toLiteral(each, typeOf(name), relocate))]),
  );
}

function scalar(value: MessageInitShape<typeof ScalarSchema>["value"], metadata?: Record<string, string>): Literal {
  return create(LiteralSchema, { value: { case: "scalar", value: { value } }, metadata });
}

function convert(value: Json, type: FlyteType, relocate: Relocate): Literal | undefined {
  if (is(type, "union")) return unionOf(value, type.union, relocate);
  if (is(type, "list")) {
    if (!Array.isArray(value)) return undefined;
    const literals = value.map((each, index) => within([index], () => toLiteral(each, type.list, relocate)));
    return create(LiteralSchema, { value: { case: "collection", value: { literals } } });
  }
  if (is(type, "map")) {
    if (!isJsonObject(value)) return undefined;
    const { [EXACT]: _exact, ...entries } = value;
    const literals = toLiterals(entries, () => type.map, relocate);
    return create(LiteralSchema, { value: { case: "map", value: { literals } } });
  }
  switch (kindOf(type)) {
    case "none":
      return value === null ? scalar({ case: "noneType", value: {} }) : undefined;
    case "binary":
      if (typeof value !== "string" || Buffer.from(value, "base64").toString("base64") !== value) return undefined;
      return scalar({ case: "binary", value: { value: Buffer.from(value, "base64") } });
    case "error":
      if (!isJsonObject(value) || typeof value.message !== "string") return undefined;
      return scalar({
        case: "error",
        value: { message: value.message, failedNodeId: String(value.failed_node_id ?? "") },
      });
    case "dict":
    case "dataclass":
    case "struct":
      return isJsonObject(value) ? dictOf(value, type === "struct", relocate) : undefined;
    case "file":
    case "directory":
    case "dataset":
    case "schema":
      return storedOf(value, type, relocate);
    default: {
      const primitive = primitiveOf(value, type);
      return primitive?.value === undefined ? undefined : scalar({ case: "primitive", value: { value: primitive } });
    }
  }
}

function primitiveOf(value: Json, type: FlyteType): MessageInitShape<typeof PrimitiveSchema>["value"] {
  if (type === "datetime") {
    const time = timestampOf(value);
    return time && { case: "datetime", value: time };
  }
  if (type === "duration") {
    const duration = durationOf(value);
    return duration && { case: "duration", value: duration };
  }
  if (type === "bool") return typeof value === "boolean" ? { case: "boolean", value } : undefined;
  if (type === "int") {
    const whole = typeof value === "bigint" || Number.isSafeInteger(value) ? BigInt(value as number) : undefined;
    return whole !== undefined && whole === BigInt.asIntN(64, whole) ? { case: "integer", value: whole } : undefined;
  }
  if (type === "float") {
    if (value instanceof WholeFloat) return { case: "floatValue", value: value.value };
    const isNumber =
      typeof value === "string" ? /^(NaN|-?Infinity)$/.test(value) : /^(number|bigint)$/.test(typeof value);
    return isNumber ? { case: "floatValue", value: Number(value) } : undefined;
  }
  const fits = typeof value === "string" && (type === "str" || (is(type, "enum") && type.enum.includes(value)));
  return fits ? { case: "stringValue", value } : undefined;
}

function dictOf(value: JsonObject, asStruct: boolean, relocate: Relocate): Literal {
  const entries = relocated(packableOf(value), relocate);
  const isPickled = value[EXACT] === PICKLED;
  if (!asStruct && !isPickled) return scalar({ case: "binary", value: { value: pack(entries), tag: "msgpack" } });
  const struct = JSON.parse(stringifyJson(plainOf(entries)), (key, each: unknown) =>
    key === EXACT ? undefined : each,
  ) as Struct;
  return scalar({ case: "generic", value: struct }, isPickled ? { format: "pickle" } : undefined);
}

/** As a dataclass's field, each of these is a map. */
export function placeOf(value: Json): string | undefined {
  const place = isJsonObject(value) ? (value.path ?? value.uri ?? value.remote_path) : value;
  return typeof place === "string" && place !== "" ? place : undefined;
}

function storedOf(value: Json, type: FlyteType, relocate: Relocate): Literal | undefined {
  const place = placeOf(value);
  if (place === undefined) return undefined;
  const uri = relocate(place);
  const details = isJsonObject(value) ? value : {};
  if (type === "schema") return scalar({ case: "schema", value: { uri, type: {} } });
  if (is(type, "dataset")) {
    const format = typeof details.file_format === "string" ? details.file_format : type.dataset;
    return scalar({ case: "structuredDataset", value: { uri, metadata: { structuredDatasetType: { format } } } });
  }
  const metadata = Object.entries(isJsonObject(details.metadata) ? details.metadata : {});
  return scalar(
    { case: "blob", value: { uri, metadata: { type: literalTypeOf(type).type.value as BlobType } } },
    Object.fromEntries(metadata.filter((entry): entry is [string, string] => typeof entry[1] === "string")),
  );
}

function unionOf(value: Json, variants: Variant[], relocate: Relocate): Literal | undefined {
  const chosen = chooseVariant(value, variants, (inner, type) => toLiteral(inner, type, relocate));
  if (!chosen) return undefined;
  // flytekit would compare a dataset's columns, which are not kept. With no variant named, it tries each.
  if (["dataset", "schema"].includes(kindOf(chosen.variant[1]))) return chosen.result;
  return scalar(
    { case: "union", value: { value: chosen.result, type: variantTypeOf(chosen.variant) } },
    chosen.result.metadata,
  );
}

/** The kinds that take fewer values come before those that take more. */
const PRECEDENCE = ["none", "bool", "int", "float", "datetime", "duration", "enum", "str", "dataclass", "map", "dict"];

/** The first variant for which `attempt` throws no `Problem`. */
export function chooseVariant<Result>(
  value: Json,
  variants: Variant[],
  attempt: (value: Json, type: FlyteType) => Result,
): { variant: Variant; result: Result } | undefined {
  const named = isJsonObject(value) && Object.hasOwn(value, VARIANT) ? value : undefined;
  const isUri = placeOf(value)?.includes("://");
  const rank = ([, type]: Variant): number =>
    PRECEDENCE.indexOf(kindOf(type)) + 1 || (isUri ? 0 : PRECEDENCE.length + 1);
  const candidates = variants.filter((variant) => !named || variantName(variant) === named[VARIANT]);
  for (const variant of candidates.sort((a, b) => rank(a) - rank(b))) {
    try {
      return { variant, result: attempt(named ? (named.value ?? null) : value, variant[1]) };
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
    }
  }
  return undefined;
}

/** Only its tag tells a `date` from a `datetime`. */
export function variantName([tag, type]: Variant): string {
  return type === "datetime" ? tag : describeType(type);
}
