import { listed, quote, suggest, within } from "../problem.js";
import { compile, expressionProblem } from "./program.js";
import { eachTemplate, splitTemplate } from "./template.js";

/** The names that an expression can see. Each has the names of its own fields, or `true` where those are not known. */
export interface Variables {
  readonly [name: string]: Variables | true;
}

export function namesOf(names: readonly string[]): Variables {
  return Object.fromEntries(names.map((name) => [name, true]));
}

/** Why a variable that exists elsewhere is not visible here. */
const OUT_OF_SIGHT = new Map([
  ["item", "only the shards of an array have an item"],
  ["index", "only the shards of an array have an index"],
  ["attempt", "this field is settled before the first attempt"],
  ["inputs", "no inputs are in scope here"],
  ["nodes", "only a workflow's nodes and outputs see the nodes"],
  ["object", "only the conditions and outputs of a resource see it, and they are written without ${{ }}"],
]);

/** Checks the syntax, types and names of every expression in a value. */
export function checkExpressions(value: unknown, variables: Variables): void {
  eachTemplate(value, (text, path) =>
    within(path, () => splitTemplate(text).sources.forEach((source) => checkNames(source, variables))),
  );
}

/** Checks a resource's bare CEL. */
export function checkCondition(source: string, type?: "bool"): void {
  checkNames(source, { object: true });
  const found = compile(source).type;
  if (type && found !== type && found !== "dyn") throw expressionProblem(source, `must give a ${type}, not ${found}`);
}

/** The paths that a value's expressions read. What does not compile reads none: its own check reports it. */
export function referencesOf(value: unknown): string[][] {
  const references: string[][] = [];
  try {
    eachTemplate(value, (text) =>
      splitTemplate(text).sources.forEach((source) => references.push(...compile(source).references)),
    );
  } catch {
    return [];
  }
  return references;
}

function checkNames(source: string, variables: Variables): void {
  for (const path of compile(source).references) {
    let known: Variables | true = variables;
    for (const [depth, name] of path.entries()) {
      if (known === true) break;
      if (!Object.hasOwn(known, name))
        throw expressionProblem(source, unknownName(source, path.slice(0, depth), name, Object.keys(known)));
      known = known[name]!;
    }
  }
}

function unknownName(source: string, parents: string[], name: string, known: string[]): string {
  if (parents.length === 0) {
    const advice = OUT_OF_SIGHT.has(name)
      ? `${OUT_OF_SIGHT.get(name)}, so use ${listed(known, "or")}`
      : suggest(name, known);
    return `unknown name ${quote(name)}; ${advice}`;
  }
  const parent = parents.join(".");
  const dashed = known.find((each) => each.startsWith(`${name}-`) && source.includes(`.${each}`));
  if (dashed) return `a dash means subtraction; write ${parent}[${quote(dashed)}]`;
  return `${parent} has no ${quote(name)} here; ${known.length > 0 ? suggest(name, known) : `declare it under ${parent}`}`;
}
