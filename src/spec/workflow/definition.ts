import { containsExpression } from "../expressions/template.js";
import { isJsonObject, type JsonObject } from "../json.js";
import type { Path } from "../problem.js";
import type { TaskTemplate } from "../task.js";
import { declarationsOf, type InputDeclaration } from "./inputs.js";
import type { DefinitionSpec, NodeTemplate } from "./schema.js";
import { partsOf } from "./templates.js";

/** One version of a definition. A run's log holds a copy of each that it uses. */
export interface Definition {
  name: string;
  version: number;
  spec: DefinitionSpec;
}

/** By `ref` as it is written. */
export type Pinned = Record<string, Definition>;

/** What a caller sees of a definition, and the task that is left once its plain inputs have become parameters. */
export interface Callable {
  declared: Record<string, InputDeclaration>;
  fixed: JsonObject;
  task?: TaskTemplate;
}

const callables = new WeakMap<DefinitionSpec, Callable>();

export function callableOf(spec: DefinitionSpec): Callable {
  const known = callables.get(spec);
  if (known) return known;
  const own = isJsonObject(spec.task?.inputs) ? Object.entries(spec.task.inputs as JsonObject) : [];
  const plain = own.filter(([, value]) => !containsExpression(value));
  const computed = Object.fromEntries(own.filter(([, value]) => containsExpression(value)));
  const base = spec.workflow
    ? declarationsOf(spec.workflow.inputs)
    : Object.fromEntries(plain.map(([name, value]) => [name, { default: value }]));
  const overrides = Object.entries(declarationsOf(spec.inputs)).map(([name, input]) => [
    name,
    { ...base[name], ...input },
  ]);
  const fixed = spec.fixedInputs ?? {};
  const callable = {
    declared: {
      ...Object.fromEntries(Object.keys(fixed).map((name) => [name, {}])),
      ...base,
      ...Object.fromEntries(overrides),
    },
    fixed,
    task: spec.task && (plain.length > 0 ? { ...spec.task, inputs: computed } : spec.task),
  };
  callables.set(spec, callable);
  return callable;
}

export function parseRef(ref: string): { name: string; version?: number } {
  const [name, version] = ref.split("@");
  return { name: name!, version: version === undefined ? undefined : Number(version) };
}

/** Each use of a definition by a node or within its inline workflows, with its path from the node. */
export function* callsIn(node: NodeTemplate, path: Path = []): Generator<{ ref: string; inputs: unknown; path: Path }> {
  if (node.ref !== undefined) yield { ref: node.ref, inputs: node.inputs, path };
  for (const part of ["nodes", "finally"] as const) {
    for (const [name, inner] of Object.entries(node.workflow ? partsOf(node.workflow)[part] : {}))
      yield* callsIn(inner, [...path, "workflow", part, name]);
  }
}

/** Those of the pinned definitions that a node uses, at any depth. */
export function definitionsUsedBy(node: NodeTemplate, pinned: Pinned): Pinned {
  const used = new Set([...callsIn(node)].map((call) => call.ref));
  for (const ref of used) for (const call of callsIn({ workflow: pinned[ref]!.spec.workflow })) used.add(call.ref);
  return Object.fromEntries([...used].map((ref) => [ref, pinned[ref]!]));
}
