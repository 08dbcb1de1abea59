import type { z } from "zod";

/** What may stand at one place of a document. Reading and rendering both walk values beside their shapes. */
export interface Shape {
  /** For errors: "text", "a list". */
  expected: string;
  /** How a scalar is read: as typed, as kubectl would, or as the user's own data. Absent where none is allowed. */
  reading?: "text" | "kubectl" | "data";
  /** The schema for each `typeof` that a scalar may have. Absent where any scalar will do. */
  scalars?: Partial<Record<string, z.ZodType>>;
  /** Absent where a list is not allowed. */
  items?: Shape;
  /** Absent where a map is not allowed. */
  fields?: Fields;
  /** As in `Traits`. */
  example?: string;
  expanded?: boolean;
  expressions?: boolean;
  keepsNull?: boolean;
  variant?: (written: unknown) => Shape;
}

export interface Fields {
  /** Throws a `Problem` for a key that is not allowed. */
  shapeOf: (key: string) => Shape;
  /** Present for a structure, in which a field that is null is left out. Absent for a map with keys of the user's. */
  required?: readonly string[];
}

export const TEXT: Shape = { expected: "text", reading: "text" };

export const DATA: Shape = { expected: "JSON", reading: "data", fields: { shapeOf: () => DATA } };
DATA.items = DATA;

export function listOf(items: Shape): Shape {
  return { expected: "a list", items };
}

export function mapOf(values: Shape): Shape {
  return { expected: "a map", fields: { shapeOf: () => values } };
}

export function takesText(shape: Shape): boolean {
  return shape.reading !== undefined && (!shape.scalars || "string" in shape.scalars);
}
