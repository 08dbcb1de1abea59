import type { Document } from "../spec/document.js";
import { isJsonObject, type JsonObject } from "../spec/json.js";
import { declarationsOf, type InputDeclaration } from "../spec/workflow/inputs.js";

export type Declarations = Record<string, InputDeclaration>;

export function inputsOf({ spec }: Document): JsonObject {
  return "inputs" in spec && isJsonObject(spec.inputs) ? (spec.inputs as JsonObject) : {};
}

/** For a document that is no reference. A task's inputs are all plain defaults. */
export function ownDeclarations(document: Document): Declarations {
  const written = inputsOf(document);
  if (document.kind !== "Task") return declarationsOf(written);
  return Object.fromEntries(Object.entries(written).map(([name, value]) => [name, { default: value }]));
}

/** Whether a word from the command line, such as `1.10`, is text to this input. */
export function isText({ type, default: preset }: InputDeclaration = {}): boolean {
  return type === undefined ? typeof preset === "string" : type === "string" || type === "file";
}
