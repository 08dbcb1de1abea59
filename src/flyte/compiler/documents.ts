import { API_VERSION, type DefinitionDocument, type WorkflowDocument } from "../../spec/document.js";
import { asLiteral, splitTemplate } from "../../spec/expressions/template.js";
import { isJsonObject, type Json, type JsonObject } from "../../spec/json.js";
import { Problem, quote, within } from "../../spec/problem.js";
import { asType, checkGivenNames, declarationsOf, type InputDeclaration } from "../../spec/workflow/inputs.js";
import type { WorkflowTemplate } from "../../spec/workflow/schema.js";
import { EXACT } from "../values/dicts.js";
import { readGiven, type Locate } from "../values/given.js";
import { describeType, is, mayHold, typesOf, type FlyteType, type Types } from "../values/types.js";
import { expression } from "./bindings.js";
import { valueTypeOf } from "./gate.js";
import type { Library } from "./library.js";
import { labelOf, lastName } from "./names.js";
import type { Context } from "./task.js";
import { Compiler } from "./workflow.js";

const PLAN_ANNOTATION = "flyte.org/launch-plan";
const PREFIX_CHARACTERS = 40;

/** A workflow's name is also that of its default launch plan. The end of a name will do, where no other has it. */
export function findPlan({ plans }: Library, wanted: string | undefined): string {
  const names = [...plans.keys()].sort();
  const matches = plans.has(wanted!)
    ? [wanted!]
    : names.filter((name) => wanted === undefined || name.endsWith(`.${wanted}`));
  if (matches.length === 1) return matches[0]!;
  const cause =
    wanted === undefined
      ? "say which workflow to run, with --workflow"
      : `it has ${matches.length > 0 ? "several workflows named" : "no workflow"} ${quote(wanted)}`;
  throw new Problem([`${cause}. These can be run:`, ...(matches.length > 0 ? matches : names)].join("\n  "));
}

/** `given` has each `--input` as it was typed. */
export function runOf(name: string, given: [string, string][], locate: Locate, context: Context): WorkflowDocument {
  const { workflow, fixed, types } = rootOf(name, context);
  const declared = declarationsOf(workflow.inputs);
  const values = within(["--input"], () => {
    const frozen = given.find(([input]) => Object.hasOwn(fixed, input));
    if (frozen) throw new Problem(`is fixed by the launch plan ${name}`, [frozen[0]]);
    checkGivenNames(
      given.map(([input]) => input),
      declared,
      fixed,
    );
    return given.map(
      ([input, text]) => [input, asLiteral(within([input], () => readGiven(text, types[input]!, locate)))] as const,
    );
  });
  for (const [input, value] of [...Object.entries(fixed), ...values])
    declared[input] = declarationOf(types[input]!, value);
  return {
    apiVersion: API_VERSION,
    kind: "Workflow",
    metadata: {
      generateName: `${labelOf(lastName(name), PREFIX_CHARACTERS)}-`,
      annotations: { [PLAN_ANNOTATION]: name },
    },
    spec: { ...workflow, inputs: declared },
  };
}

export function definitionOf(name: string, description: string | undefined, context: Context): DefinitionDocument {
  const { workflow, fixed, types } = rootOf(name, context);
  const declared = declarationsOf(workflow.inputs);
  for (const [input, value] of Object.entries(fixed)) declared[input] = declarationOf(types[input]!, value);
  return {
    apiVersion: API_VERSION,
    kind: "Definition",
    metadata: { name: labelOf(name), annotations: { [PLAN_ANNOTATION]: name } },
    spec: {
      description: description ? `${name}: ${description}` : name,
      workflow: { ...workflow, inputs: declared },
      ...(Object.keys(fixed).length > 0 && { fixedInputs: fixed }),
    },
  };
}

/** A launch plan as a user sees it: with typed inputs, and with outputs that are plain JSON alone. */
function rootOf(name: string, context: Context): { workflow: WorkflowTemplate; fixed: JsonObject; types: Types } {
  const plan = context.library.plans.get(name)!;
  const signature = context.library.workflowOf(plan).interface;
  const { workflow, defaults, fixed } = new Compiler(context).plan(plan);
  const types = typesOf(signature?.inputs, true);
  const inputs = Object.entries(types).map(([input, type]) => {
    const isOptional = is(type, "union") && type.union.some(([, each]) => each === "none");
    return [
      input,
      declarationOf(type, Object.hasOwn(defaults, input) ? defaults[input] : isOptional ? null : undefined),
    ] as const;
  });
  const outputs = Object.entries(typesOf(signature?.outputs)).map(([output, type]) => {
    const value = (workflow.outputs as JsonObject)[output] ?? null;
    return [output, mayHold(type, ["dict", "struct", "map"]) ? plainly(value) : value] as const;
  });
  return {
    workflow: { ...workflow, inputs: Object.fromEntries(inputs), outputs: Object.fromEntries(outputs) },
    fixed,
    types,
  };
}

function declarationOf(type: FlyteType, value: Json | undefined): InputDeclaration {
  const declaration = { description: describeType(type), ...(value !== undefined && { default: value }) };
  // A declared type lets null through only where that is the default, and a float is text where it is not finite.
  const checked = is(type, "union") && value !== null ? undefined : valueTypeOf(type);
  return checked && fits(value, checked) ? { type: checked, ...declaration } : declaration;
}

function fits(value: Json | undefined, type: InputDeclaration["type"]): boolean {
  try {
    return value == null || asType(value, type) !== undefined;
  } catch {
    return false;
  }
}

function plainly(value: Json): Json {
  if (Array.isArray(value)) return value.map(plainly);
  if (isJsonObject(value))
    return Object.fromEntries(
      Object.entries(value).flatMap(([key, each]) => (key === EXACT ? [] : [[key, plainly(each)]])),
    );
  if (typeof value !== "string") return value;
  const { literals, sources } = splitTemplate(value);
  return sources.length === 1 && literals.join("") === "" ? expression(`omit(${sources[0]}, "${EXACT}")`) : value;
}
