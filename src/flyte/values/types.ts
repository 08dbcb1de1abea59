import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { isJsonObject, type JsonObject } from "../../spec/json.js";
import { Problem } from "../../spec/problem.js";
import type { VariableMap } from "../idl/core/interface_pb.js";
import { BlobType_BlobDimensionality, LiteralTypeSchema, SimpleType, type LiteralType } from "../idl/core/types_pb.js";

/** `dict` travels as MessagePack, and `struct` as the protobuf Struct that flytekit used before 1.14. */
const SIMPLE = {
  none: SimpleType.NONE,
  int: SimpleType.INTEGER,
  float: SimpleType.FLOAT,
  str: SimpleType.STRING,
  bool: SimpleType.BOOLEAN,
  datetime: SimpleType.DATETIME,
  duration: SimpleType.DURATION,
  binary: SimpleType.BINARY,
  error: SimpleType.ERROR,
  struct: SimpleType.STRUCT,
  dict: SimpleType.STRUCT,
} as const;

export type Variant = [tag: string, type: FlyteType];

/** A Flyte type, short enough to write in a document. Files, directories and datasets have their format. */
export type FlyteType =
  | keyof typeof SIMPLE
  | "schema"
  | { list: FlyteType }
  | { map: FlyteType }
  | { enum: string[] }
  | { file: string }
  | { directory: string }
  | { dataset: string }
  | { union: Variant[] }
  | { dataclass: Types; required: string[]; defaults: JsonObject };

export type Types = { [name: string]: FlyteType };

type Compound = Exclude<FlyteType, string>;
type KeysOf<Each> = Each extends unknown ? keyof Each : never;

export function is<Key extends KeysOf<Compound>>(
  type: FlyteType | undefined,
  key: Key,
): type is Extract<Compound, Record<Key, unknown>> {
  return typeof type === "object" && key in type;
}

export function kindOf(type: FlyteType): string {
  return typeof type === "string" ? type : Object.keys(type)[0]!;
}

/** A task needs to know only that a dataclass is a `dict`. With `withFields`, it is described field by field. */
export function typeOf(literalType: LiteralType | undefined, withFields = false): FlyteType {
  const type = literalType?.type;
  switch (type?.case) {
    case "simple":
      if (type.value === SimpleType.STRUCT) return structOf(literalType!, withFields);
      return (Object.keys(SIMPLE) as (keyof typeof SIMPLE)[]).find((name) => SIMPLE[name] === type.value) ?? unknown();
    case "collectionType":
      return { list: typeOf(type.value, withFields) };
    case "mapValueType":
      return { map: typeOf(type.value, withFields) };
    case "enumType":
      return { enum: type.value.values };
    case "blob":
      return type.value.dimensionality === BlobType_BlobDimensionality.MULTIPART
        ? { directory: type.value.format }
        : { file: type.value.format };
    case "structuredDatasetType":
      return { dataset: type.value.format };
    case "schema":
      return "schema";
    case "unionType":
      return { union: type.value.variants.map((each) => [each.structure?.tag ?? "", typeOf(each, withFields)]) };
    default:
      return unknown();
  }
}

function unknown(): never {
  throw new Problem("it has a type that this version of Sortie does not know");
}

function structOf({ annotation, structure, metadata }: LiteralType, withFields: boolean): FlyteType {
  if (!annotation?.annotations?.["cache-key-metadata"]) return "struct";
  const fields = byName(structure?.dataclassType ?? {});
  if (!withFields || fields.length === 0) return "dict";
  // The metadata is a JSON Schema.
  const { required = [], properties = {} } = (metadata ?? {}) as { required?: string[]; properties?: JsonObject };
  const defaults = fields.flatMap(([name]) => {
    const value = isJsonObject(properties[name]) ? properties[name].default : undefined;
    // It has every number as a double. Python still knows the defaults that are left out here.
    const isSafe =
      typeof value === "number"
        ? Math.abs(value) <= Number.MAX_SAFE_INTEGER
        : value === null || typeof value !== "object";
    return value !== undefined && isSafe ? [[name, value] as const] : [];
  });
  return {
    dataclass: Object.fromEntries(fields.map(([name, field]) => [name, typeOf(field, true)])),
    required,
    defaults: Object.fromEntries(defaults),
  };
}

export function typesOf(variables: VariableMap | undefined, withFields = false): Types {
  return Object.fromEntries(
    byName(variables?.variables ?? {}).map(([name, { type }]) => [name, typeOf(type, withFields)]),
  );
}

/** flytekit writes a map in another order each time. */
export function byName<Value>(map: Record<string, Value>): [string, Value][] {
  return Object.entries(map).sort(([a], [b]) => (a < b ? -1 : 1));
}

/** As much of it as flytekit compares when it picks a union's variant. */
export function literalTypeOf(type: FlyteType): LiteralType {
  const of = (init: MessageInitShape<typeof LiteralTypeSchema>["type"]): LiteralType =>
    create(LiteralTypeSchema, { type: init });
  if (type === "schema") return of({ case: "schema", value: {} });
  if (typeof type === "string") return of({ case: "simple", value: SIMPLE[type] });
  if (is(type, "list")) return of({ case: "collectionType", value: literalTypeOf(type.list) });
  if (is(type, "map")) return of({ case: "mapValueType", value: literalTypeOf(type.map) });
  if (is(type, "enum")) return of({ case: "enumType", value: { values: type.enum } });
  if (is(type, "file")) return of({ case: "blob", value: { format: type.file } });
  if (is(type, "directory"))
    return of({
      case: "blob",
      value: { format: type.directory, dimensionality: BlobType_BlobDimensionality.MULTIPART },
    });
  if (is(type, "dataset")) return of({ case: "structuredDatasetType", value: { format: type.dataset } });
  if (is(type, "union")) return of({ case: "unionType", value: { variants: type.union.map(variantTypeOf) } });
  return literalTypeOf("dict");
}

export function variantTypeOf([tag, type]: Variant): LiteralType {
  return create(LiteralTypeSchema, { type: literalTypeOf(type).type, structure: { tag } });
}

export function describeType(type: FlyteType): string {
  if (is(type, "list")) return `list[${describeType(type.list)}]`;
  if (is(type, "map")) return `dict[str, ${describeType(type.map)}]`;
  if (is(type, "union")) return type.union.map(([, each]) => describeType(each)).join(" | ");
  return is(type, "dataclass") ? "dict" : kindOf(type);
}

/** Whether any part of a value of this type may be of one of these kinds. */
export function mayHold(type: FlyteType, kinds: string[]): boolean {
  if (is(type, "union")) return type.union.some(([, each]) => mayHold(each, kinds));
  if (kinds.includes(is(type, "dataclass") ? "dict" : kindOf(type))) return true;
  return is(type, "list") ? mayHold(type.list, kinds) : is(type, "map") && mayHold(type.map, kinds);
}

/** The type of `Optional[X]` that is not None, and any other type as it is. */
export function withoutNone(type: FlyteType): FlyteType {
  const others = is(type, "union") ? type.union.filter(([, each]) => each !== "none") : [];
  return others.length === 1 ? others[0]![1] : type;
}
