import type { z } from "zod";
import { shapeOf } from "../../src/spec/checking/schema-shapes.js";
import { takesText, type Shape } from "../../src/spec/checking/shape.js";
import { outlineOf, type Node } from "./outline.js";

const EXPRESSIONS: Record<string, Node> = {
  expression: { type: "string", pattern: String.raw`^\s*\$\{\{[\s\S]*\}\}\s*$` },
  textWithExpression: { type: "string", pattern: String.raw`\$\{\{` },
};

/** A JSON Schema that accepts all that Sortie reads. The rules that span fields are left to `sortie validate`. */
export function editorSchema(title: string, forms: z.ZodType[], parts: Record<string, z.ZodType> = {}): Node {
  const definitions = Object.entries(parts).map(([name, part]) => [name, loosened(part)]);
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    title,
    ...(forms.length === 1 ? loosened(forms[0]!) : { anyOf: forms.map(loosened) }),
    definitions: { ...Object.fromEntries(definitions), ...EXPRESSIONS },
  };
}

function loosened(schema: z.ZodType): Node {
  const shape = shapeOf(schema);
  return loosenParts(outlineOf(schema), shape, shape.expressions ?? false);
}

function loosen({ description, ...node }: Node, shape: Shape, inTemplate: boolean, nullable: boolean): Node {
  const templated = shape.expressions ?? inTemplate;
  // A task or a workflow is never an expression; only its values are.
  if (node.$ref) return { description, anyOf: nullable ? [node, { type: "null" }] : [node] };
  if (!node.type && !node.anyOf) return { description };
  const options = (node.anyOf ?? [node]).map((option) => loosenParts(option, shape, templated));
  if (templated) options.push({ $ref: `#/definitions/${takesText(shape) ? "textWithExpression" : "expression"}` });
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
