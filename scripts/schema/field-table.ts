import type { z } from "zod";
import { shapeOf } from "../../src/spec/checking/schema-shapes.js";
import type { Shape } from "../../src/spec/checking/shape.js";
import { outlineOf, type Node } from "./outline.js";

/** A Markdown table with a row for each field, however deep, but for the parts that have tables of their own. */
export function fieldTable(schema: z.ZodType): string {
  const rows = rowsOf(outlineOf(schema), shapeOf(schema), "");
  return ["| Field | Value | Meaning |", "|---|---|---|", ...rows].join("\n");
}

function rowsOf(node: Node, shape: Shape, path: string): string[] {
  if (node.anyOf) return node.anyOf.flatMap((option) => rowsOf(option, shape, path));
  if (node.type === "array") return rowsOf(node.items as Node, shape.items!, `${path}[]`);
  if (node.type !== "object") return [];
  if (!node.properties) return rowsOf(node.additionalProperties as Node, shape.fields!.shapeOf("key"), `${path}.NAME`);
  return Object.entries(node.properties as Record<string, Node>).flatMap(([key, field]) => {
    const [name, fieldShape] = [path ? `${path}.${key}` : key, shape.fields!.shapeOf(key)];
    if (!field.description) throw new Error(`${name} has no description`);
    const value = fieldShape.expected.replace(/^an? | such as .*/g, "").replace(" or a ", " or ");
    const meaning = node.required?.includes(key) ? `Required. ${field.description}` : field.description;
    return [`| \`${name}\` | ${value} | ${meaning} |`, ...rowsOf(field, fieldShape, name)];
  });
}
