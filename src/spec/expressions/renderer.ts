import { asText, conformResult } from "../checking/conform.js";
import { takesText, type Shape } from "../checking/shape.js";
import { escapeVariables, sealVariables } from "../expansion.js";
import type { Json, JsonObject } from "../json.js";
import { Problem, shorten, within, type Path } from "../problem.js";
import { compile, type Scope } from "./program.js";
import { containsExpression, splitTemplate, wholeExpression } from "./template.js";

export interface Renderer {
  /** Gives nothing for a field that is to be left out. What holds no expression is shared with the template. */
  render: (scope: Scope) => Json | undefined;
  readsScope: boolean;
}

/** Prepares a value that fits `shape` for rendering many times. Problems, then or now, have paths from `path`. */
export function rendererOf(value: Json, shape: Shape, path: Path, optional = false): Renderer {
  if (!containsExpression(value)) return { render: () => value, readsScope: false };
  const renderer =
    typeof value === "string"
      ? within(path, () => textRenderer(value, shape, path, optional))
      : collectionRenderer(value as Json[] | JsonObject, shape, path);
  if (renderer.readsScope) return renderer;
  // Escaped data is all constant, and may be large.
  let result: Json | undefined;
  return { render: (scope) => (result ??= renderer.render(scope)), readsScope: false };
}

function collectionRenderer(value: Json[] | JsonObject, { items, fields }: Shape, path: Path): Renderer {
  const entries: [string | number, Json][] = Array.isArray(value) ? [...value.entries()] : Object.entries(value);
  const children = entries
    .filter(([, each]) => containsExpression(each))
    .map(([step, each]) => {
      const at = [...path, step];
      const shape = typeof step === "number" ? items : within(at, () => fields?.shapeOf(step));
      if (!shape) throw new Problem("does not have the form that this field takes", path);
      const optional = typeof step === "string" && fields?.required?.includes(step) === false;
      return { step, ...rendererOf(each, shape, at, optional) };
    });
  return {
    readsScope: children.some((child) => child.readsScope),
    render(scope) {
      const copy = (Array.isArray(value) ? value.slice() : { ...value }) as JsonObject;
      for (const { step, render } of children) {
        const result = render(scope);
        if (result === undefined) delete copy[step];
        else copy[step] = result;
      }
      return copy;
    },
  };
}

function textRenderer(text: string, shape: Shape, path: Path, optional: boolean): Renderer {
  const parts = splitTemplate(text);
  const programs = parts.sources.map(compile);
  const isWhole = wholeExpression(parts, !takesText(shape)) !== undefined;
  const literals = shape.expanded ? parts.literals.map(sealVariables) : parts.literals;
  // Only the values in joined text are escaped, so the whole of it must not be escaped again.
  const resultShape = shape.expanded && !isWhole ? { ...shape, expanded: false } : shape;

  function join(scope: Scope): string {
    let joined = literals[0]!;
    programs.forEach((program, at) => {
      const value = asText(program.evaluate(scope));
      joined += (shape.expanded ? escapeVariables(value) : value) + literals[at + 1]!;
    });
    return joined;
  }

  function check(result: Json): Json | undefined {
    if (result === null && optional && shape.reading !== "text") return undefined;
    try {
      return conformResult(result, resultShape);
    } catch (error) {
      throw error instanceof Problem
        ? new Problem(`the result of \`${shorten(text.trim(), 200)}\`: ${error.message}`, error.path)
        : error;
    }
  }

  return {
    readsScope: programs.some((program) => program.variables.length > 0),
    render: (scope) => within(path, () => check(isWhole ? programs[0]!.evaluate(scope) : join(scope))),
  };
}
