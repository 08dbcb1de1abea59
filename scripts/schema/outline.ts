import { z } from "zod";
import { metadataSchema } from "../../src/spec/document.js";
import { taskSchema } from "../../src/spec/task.js";
import { nodeSchema, workflowSchema } from "../../src/spec/workflow/schema.js";

export type Node = z.core.JSONSchema.JSONSchema;

/** Described once and referred to everywhere else, which also ends the recursion of a workflow. */
export const PARTS = { metadata: metadataSchema, task: taskSchema, workflow: workflowSchema, node: nodeSchema };

/** The JSON Schema of exactly what zod accepts, with `#/definitions/NAME` in place of each of the `PARTS` within it. */
export function outlineOf(schema: z.ZodType): Node {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodLazy) return within(schema.unwrap());
  if (schema instanceof z.ZodRecord) {
    return { type: "object", propertyNames: within(schema.keyType), additionalProperties: within(schema.valueType) };
  }
  if (schema instanceof z.ZodObject) {
    const fields: [string, z.ZodType][] = Object.entries(schema.shape);
    const required = fields.filter(([, field]) => !(field instanceof z.ZodOptional)).map(([key]) => key);
    return {
      type: "object",
      properties: Object.fromEntries(fields.map(([key, field]) => [key, within(field)])),
      required: required.length > 0 ? required : undefined,
      additionalProperties: false,
    };
  }
  const { $schema: _dialect, ...node } = z.toJSONSchema(schema, { target: "draft-7", io: "input", cycles: "throw" });
  return node;
}

function within(core: z.core.$ZodType): Node {
  const schema = core as z.ZodType;
  // A copy with a description of its own shares the definition of its original.
  const [name] = Object.entries(PARTS).find(([, part]) => part.def === schema.def) ?? [];
  const node = name ? { $ref: `#/definitions/${name}` } : outlineOf(schema);
  return { ...node, description: schema.description ?? node.description };
}
