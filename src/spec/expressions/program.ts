import { LRUCache } from "lru-cache";
import type { Json } from "../json.js";
import { LIMITS } from "../limits.js";
import { Problem, shorten } from "../problem.js";
import { spendOnResult } from "./budget.js";
import { environment } from "./environment.js";
import { boundTypes, meter } from "./meter.js";
import { celNameOf, escapeReserved, referencesIn } from "./syntax.js";
import { fromCel, sizeOf, toCel } from "./values.js";

/** The values of the variables. They must not change afterwards: large ones are remembered by identity. */
export type Scope = Record<string, Json>;

export interface Program {
  /** As `referencesIn` gives them. */
  references: string[][];
  variables: string[];
  /** The CEL type of the result, or `dyn`. */
  type: string;
  /** Spends from the current budget. */
  evaluate(scope: Scope): Json;
}

const programs = new LRUCache<string, Program>({
  max: 5000,
  maxSize: 500_000,
  sizeCalculation: (_, source) => source.length + 1,
});

/** Throws a `Problem`, as does the program. */
export function compile(source: string): Program {
  let program = programs.get(source);
  if (program) return program;
  try {
    program = build(source);
  } catch (error) {
    throw expressionProblem(source, error);
  }
  programs.set(source, program);
  return program;
}

export function expressionProblem(source: string, cause: unknown): Problem {
  // The library's `message` goes on to draw the source over several lines.
  const reason = cause instanceof Error ? ((cause as { summary?: string }).summary ?? cause.message) : String(cause);
  return new Problem(`in \`${shorten(source, 200).replace(/\s+/g, " ")}\`: ${reason}`);
}

function build(source: string): Program {
  if (source.trim() === "") throw new Error("the expression is empty");
  if (source.length > LIMITS.expressionCharacters) {
    throw new Error(`an expression may have at most ${LIMITS.expressionCharacters} characters`);
  }
  const run = environment.parse(escapeReserved(source));
  boundTypes(run.ast);
  const { error, type = "dyn" } = run.check();
  if (error) throw error;
  meter(run.ast);
  const references = referencesIn(run.ast);
  const variables = [...new Set(references.map((path) => path[0]!))];

  function evaluate(scope: Scope): Json {
    try {
      const context = new Map<string, unknown>();
      for (const name of variables) if (Object.hasOwn(scope, name)) context.set(celNameOf(name), toCel(scope[name]!));
      const result: unknown = run(context);
      spendOnResult(sizeOf(result));
      return fromCel(result);
    } catch (cause) {
      throw expressionProblem(source, cause);
    }
  }

  return { references, variables, type, evaluate };
}
