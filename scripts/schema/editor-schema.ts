import { z } from "zod";
import { shapeOf } from "../../src/spec/checking/schema-shapes.js";
import { takesText, type Shape } from "../../src/spec/checking/shape.js";

type Node = z.core.JSONSchema.JSONSchema;

const definitions: Record<string, Node> = {
  expression: { type: "string", pattern: String.raw`^\s*\$\{\{[\s\S]*\}\}\s*$` },
  textWithExpression: { type: "string", pattern: String.raw`\$\{\{` },
};

/** A JSON Schema that accepts all that Sortie reads. The rules that span fields are left to `sortie validate`. */
export function editorSchema(schema: z.ZodType, title: string): Node {
  const { $schema, ...root } = z.toJSONSchema(schema, { target: "draft-7", io: "input" });
  return { $schema, title, ...loosenParts(root, shapeOf(schema), false), definitions };
}

function loosen({ description, ...node }: Node, shape: Shape, inTemplate: boolean, nullable: boolean): Node {
  const templated = shape.expressions ?? inTemplate;
  if (!node.type && !node.anyOf) return { description };
  const options = (node.anyOf ?? [node]).map((option) => loosenParts(option, shape, templated));
  // The task itself is never an expression; only its values are.
  if (templated && inTemplate) options.push({ $ref: `#/definitions/${takesText(shape) ? "textWithExpression" : "expression"}` });
  if (shape.reading === "text" && node.const === undefined) options.push({ type: "number" }, { type: "boolean" });
  if (nullable || (shape.reading === "text" && node.const === undefined)) options.push({ type: "null" });
  return options.length === 1 ? { description, ...options[0] } : { description, anyOf: options };
}

function loosenParts(node: Node, { items, fields }: Shape, templated: boolean): Node {
  if (node.type === "array") return { ...node, items: loosen(node.items as Node, items!, templated, false) };
  if (node.type !== "object") return node;
  if (!node.properties) {
    return { ...node, additionalProperties: loosen(node.additionalProperties as Node, fields!.shapeOf("key"), templated, false) };
  }
  const properties = Object.entries(node.properties).map(([key, field]) => [
    key,
    loosen(field as Node, fields!.shapeOf(key), templated, !node.required?.includes(key)),
  ]);
  return { ...node, properties: Object.fromEntries(properties) };
}
