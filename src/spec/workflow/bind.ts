import { PermanentError } from "../failure.js";
import type { JsonObject } from "../json.js";
import { Problem, within } from "../problem.js";
import { renderInputs, type Scope } from "../render.js";
import { callableOf, type Callable } from "./definition.js";
import { asDeclared, checkGivenNames, declarationsOf, defaultsOf } from "./inputs.js";
import type { DefinitionSpec, WorkflowTemplate } from "./schema.js";

/** `presets` is a template of the defaults and the fixed inputs, which is compiled once. */
const signatures = new WeakMap<object, Callable & { presets: { inputs: JsonObject } }>();

/** Every input's value: the one given, or else its default as `scope` makes it, of its declared type. */
export function bindInputs(callee: DefinitionSpec | WorkflowTemplate, given: JsonObject, scope: Scope): JsonObject {
  if (!signatures.has(callee)) {
    const callable = "nodes" in callee ? { declared: declarationsOf(callee.inputs), fixed: {} } : callableOf(callee);
    signatures.set(callee, {
      ...callable,
      presets: { inputs: { ...defaultsOf(callable.declared), ...callable.fixed } },
    });
  }
  const { declared, fixed, presets } = signatures.get(callee)!;
  const values = Object.entries({ ...renderInputs(presets, scope), ...given });
  try {
    return within(["inputs"], () => {
      checkGivenNames(Object.keys(given), declared, fixed);
      return Object.fromEntries(
        values.map(([name, value]) => [name, within([name], () => asDeclared(value, declared[name]!))]),
      );
    });
  } catch (error) {
    throw error instanceof Problem ? new PermanentError("InputInvalid", error.describe()) : error;
  }
}
