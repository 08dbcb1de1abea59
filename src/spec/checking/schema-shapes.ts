import * as z from "zod";
import { quantities, traits, type Traits } from "../fields.js";
import { listed, Problem, suggest } from "../problem.js";
import { checkScalar } from "./conform.js";
import { MANIFEST, PART, podShape } from "./kubernetes-shapes.js";
import { DATA, listOf, type Fields, type Shape } from "./shape.js";

const shapes = new Map<z.core.$ZodType, Shape>();

/** Scalars and keys keep all their checks. A refinement of a list or map would be lost, so those are rules. */
export function shapeOf(schema: z.core.$ZodType): Shape {
  let shape = shapes.get(schema);
  if (!shape) shapes.set(schema, (shape = withTraits(schema, traits.get(schema) ?? {})));
  return shape;
}

function withTraits(schema: z.core.$ZodType, { kubernetes, misplaced, variant, ...rest }: Traits): Shape {
  if (variant) return { ...DATA, variant: (written) => shapeOf(variant(written) as z.ZodType) };
  if (kubernetes)
    return kubernetes === "pod" ? podShape(shapeOf(quantities)) : kubernetes === "manifest" ? MANIFEST : PART;
  if (schema instanceof z.ZodUnknown) return rest.keepsNull ? { ...DATA, keepsNull: true } : DATA;
  return { ...bareShape(schema, misplaced), ...rest };
}

function bareShape(schema: z.core.$ZodType, misplaced: Traits["misplaced"]): Shape {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodLazy) return shapeOf(schema.unwrap());
  if (schema instanceof z.ZodObject) return { expected: "a map", fields: structureFields(schema, misplaced) };
  if (schema instanceof z.ZodRecord) return { expected: "a map", fields: recordFields(schema) };
  if (schema instanceof z.ZodArray) return listOf(shapeOf(schema.element));
  if (schema instanceof z.ZodUnion) return unionShape(schema.options.map(shapeOf));
  if (schema instanceof z.ZodBoolean)
    return { expected: "true or false", reading: "kubectl", scalars: { boolean: schema } };
  if (schema instanceof z.ZodNumber) {
    return { expected: schema.isInt ? "a whole number" : "a number", reading: "kubectl", scalars: { number: schema } };
  }
  return { expected: "text", reading: "text", scalars: { string: schema as z.ZodType } };
}

function structureFields(schema: z.ZodObject, misplaced: Traits["misplaced"]): Fields {
  const entries: [string, z.core.$ZodType][] = Object.entries(schema.shape);
  const known = new Map(entries);
  return {
    required: entries.filter(([, field]) => !(field instanceof z.ZodOptional)).map(([key]) => key),
    shapeOf(key) {
      // Looked up late, because a workflow's schema holds itself.
      const field = known.get(key);
      if (field) return shapeOf(field);
      const homes = entries.filter(([, each]) => hasField(each, key)).map(([name]) => name);
      const indented = homes.length > 0 ? `it belongs under ${listed(homes, "or")}` : undefined;
      throw new Problem(`unknown field; ${misplaced?.(key) ?? suggest(key, [...known.keys()], indented)}`);
    },
  };
}

function hasField(schema: z.core.$ZodType, key: string): boolean {
  if (schema instanceof z.ZodOptional) return hasField(schema.unwrap(), key);
  return schema instanceof z.ZodObject && Object.hasOwn(schema.shape, key);
}

function recordFields(schema: z.ZodRecord): Fields {
  const values = shapeOf(schema.valueType);
  return {
    shapeOf(key) {
      checkScalar(key, schema.keyType as z.ZodType, "the key ");
      return values;
    },
  };
}

/** The options of our unions differ in form, so a value's form picks the one whose complaint is worth making. */
function unionShape(options: Shape[]): Shape {
  const union: Shape = Object.assign({}, ...options);
  union.expected = listed(
    options.map((option) => option.expected),
    "or",
  );
  if (union.reading) union.scalars = Object.assign({}, ...options.map((option) => option.scalars));
  if (options.some((option) => option.reading === "kubectl")) union.reading = "kubectl";
  return union;
}
