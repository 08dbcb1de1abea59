import { checkExpressions, namesOf, referencesOf, type Variables } from "../expressions/check.js";
import { containsExpression, eachTemplate } from "../expressions/template.js";
import { isJsonObject, type JsonObject } from "../json.js";
import { LIMITS } from "../limits.js";
import { Problem, quote, shorten, suggest, within } from "../problem.js";
import { callableOf } from "../workflow/definition.js";
import { cycleIn, graphOf, outerParts } from "../workflow/graph.js";
import {
  asDeclared,
  checkGivenNames,
  declarationsOf,
  type DeclaredInputs,
  type InputDeclaration,
} from "../workflow/inputs.js";
import {
  workflowSettingsSchema,
  type DefinitionSpec,
  type NodeTemplate,
  type WorkflowTemplate,
} from "../workflow/schema.js";
import { borrowedBytes, partsOf, templateOf } from "../workflow/templates.js";
import { checkArrayRules, exactlyOne } from "./rules.js";
import { checkTask, RUN_VARIABLES, SHARD_VARIABLES } from "./task.js";

/* Each takes a value that already fits its schema. */

const NODE_FIELDS: Variables = { outputs: true, phase: true, failure: true, failedIndexes: true };
const FINAL_RUN: Variables = { run: { ...(RUN_VARIABLES.run as Variables), phase: true, failure: true } };

/** `enclosing` is what the defaults of its inputs see. Nothing else of it sees beyond the workflow. */
export function checkWorkflow(workflow: WorkflowTemplate, enclosing: Variables = RUN_VARIABLES): void {
  refuseWhole(workflow, ["inputs"]);
  checkTemplates(workflow);
  const { inputs } = workflow;
  const { nodes, finally: final } = partsOf(workflow);
  within(["inputs"], () => checkDeclarations(inputs, enclosing));
  const own = { ...RUN_VARIABLES, inputs: namesOf(Object.keys(inputs ?? {})) };
  for (const field of workflowSettingsSchema.keyof().options)
    within([field], () => checkExpressions(workflow[field], own));
  checkIgnoredInputs(workflow.cache, Object.keys(inputs ?? {}));

  const twice = Object.keys(final).find((name) => Object.hasOwn(nodes, name));
  if (twice !== undefined) throw new Problem("is also the name of one of nodes", ["finally", twice]);
  const main = { ...own, nodes: nodeVariables(nodes) };
  const last = { ...own, ...FINAL_RUN, nodes: { ...main.nodes, ...nodeVariables(final) } };
  for (const [name, node] of Object.entries(nodes)) within(["nodes", name], () => checkNode(node, main));
  for (const [name, node] of Object.entries(final)) within(["finally", name], () => checkNode(node, last));
  within(["outputs"], () => checkNamed(workflow.outputs, main));

  const cycle = cycleIn(graphOf(workflow));
  if (cycle) {
    const path = [Object.hasOwn(nodes, cycle[0]!) ? "nodes" : "finally", cycle[0]!];
    throw new Problem(`is on a cycle, in which each waits for the next: ${shorten(cycle.join(" -> "), 600)}`, path);
  }
}

function checkTemplates(workflow: WorkflowTemplate): void {
  const names = Object.keys(workflow.templates ?? {});
  for (const part of ["templates", "nodes", "finally"] as const) {
    for (const [name, node] of Object.entries(workflow[part] ?? {})) {
      if (node.use === undefined) continue;
      if (part === "templates") throw new Problem("a template cannot use another", [part, name, "use"]);
      if (templateOf(workflow, node)) continue;
      const cure = names.length > 0 ? suggest(node.use, names) : "add it to this workflow's templates";
      throw new Problem(`there is no template ${quote(node.use)}; ${cure}`, [part, name, "use"]);
    }
  }
  if (borrowedBytes(workflow) > LIMITS.borrowedBytes) {
    const limit = `${LIMITS.borrowedBytes / 2 ** 20} MiB`;
    throw new Problem(`written out for each node, its templates pass the limit of ${limit}; use an array`);
  }
}

export function checkDefinition(spec: DefinitionSpec): void {
  exactlyOne(spec as JsonObject, ["task", "workflow"], []);
  refuseWhole(spec, ["task", "inputs", "fixedInputs"]);
  const { declared, fixed, task } = callableOf(spec);
  within(["inputs"], () => checkDeclarations(spec.inputs, RUN_VARIABLES));
  within(["fixedInputs"], () => checkExpressions(fixed, RUN_VARIABLES));
  if (task)
    within(["task"], () => checkTask(task as JsonObject, { ...RUN_VARIABLES, inputs: namesOf(Object.keys(declared)) }));
  if (spec.workflow) within(["workflow"], () => checkWorkflow(spec.workflow!));
  const known = spec.workflow && Object.keys(spec.workflow.inputs ?? {});
  for (const field of ["inputs", "fixedInputs"] as const) {
    const unknown = known && Object.keys(spec[field] ?? {}).find((name) => !known.includes(name));
    if (unknown !== undefined)
      throw new Problem(`the workflow has no such input${known!.length > 0 ? `; ${suggest(unknown, known!)}` : ""}`, [
        field,
        unknown,
      ]);
  }
  within(["inputs"], () => checkDeclarations(declared, RUN_VARIABLES));
  within(["fixedInputs"], () => checkLiteralValues(fixed, declared));
}

/** Checks what a caller gives, as far as that is known before it runs. Problems have paths from the caller. */
export function checkCall(given: unknown, declared: Record<string, InputDeclaration>, fixed?: JsonObject): void {
  if (typeof given === "string") return;
  within(["inputs"], () => {
    checkGivenNames(Object.keys(given ?? {}), declared, fixed);
    checkLiteralValues((given ?? {}) as JsonObject, declared);
  });
}

function checkLiteralValues(values: JsonObject, declared: Record<string, InputDeclaration>): void {
  for (const [name, value] of Object.entries(values)) {
    if (!containsExpression(value)) within([name], () => asDeclared(value, declared[name]!));
  }
}

function checkDeclarations(inputs: DeclaredInputs | undefined, variables: Variables): void {
  for (const [name, declaration] of Object.entries(declarationsOf(inputs))) {
    const value = declaration.default;
    if (value === undefined) continue;
    within([name], () =>
      containsExpression(value) ? checkExpressions(value, variables) : asDeclared(value, declaration),
    );
  }
}

function checkIgnoredInputs(cache: WorkflowTemplate["cache"], inputs: string[]): void {
  const ignored = isJsonObject(cache) && Array.isArray(cache.ignoreInputs) ? (cache.ignoreInputs as string[]) : [];
  const unknown = ignored.findIndex((name) => !inputs.includes(name) && !containsExpression(name));
  if (unknown >= 0) throw new Problem("is not one of the inputs", ["cache", "ignoreInputs", unknown]);
}

/** An inline workflow's outputs are known by name. A task's are not, until it has run. */
function nodeVariables(nodes: Record<string, NodeTemplate>): Variables {
  return Object.fromEntries(
    Object.entries(nodes).map(([name, { workflow }]) => {
      const isKnown = workflow && typeof workflow.outputs !== "string";
      return [name, isKnown ? { ...NODE_FIELDS, outputs: namesOf(Object.keys(workflow.outputs ?? {})) } : NODE_FIELDS];
    }),
  );
}

function checkNode(node: NodeTemplate, variables: Variables & { nodes: Variables }): void {
  const kind = exactlyOne(node as JsonObject, ["task", "workflow", "ref", "dynamic", "gate"], []);
  refuseWhole(node, ["task", "dynamic", "gate"]);
  const refuse = (field: keyof NodeTemplate, allowedWith: string[], message: string): void => {
    if (node[field] !== undefined && !allowedWith.includes(kind)) throw new Problem(message, [field]);
  };
  refuse("inputs", ["workflow", "ref"], `is for workflow and ref${kind === "gate" ? "" : `; put it under ${kind}`}`);
  refuse(
    "array",
    ["workflow", "ref", "dynamic"],
    `is for workflow, ref and dynamic${kind === "task" ? "; put it under task" : ""}`,
  );
  refuse("childRun", ["ref"], "needs ref, since a child run starts from a definition");
  if (node.dynamic?.array !== undefined)
    throw new Problem("cannot make one workflow; put array beside dynamic", ["dynamic", "array"]);

  node.after?.forEach((name, index) => {
    if (Object.hasOwn(variables.nodes, name)) return;
    throw new Problem(`there is no node ${quote(name)} to wait for; ${suggest(name, Object.keys(variables.nodes))}`, [
      "after",
      index,
    ]);
  });
  refuseComputedNames(outerParts(node));
  for (const field of ["when", "array", "gate"] as const)
    within([field], () => checkExpressions(node[field], variables));
  if (isJsonObject(node.array)) checkArrayRules(node.array as JsonObject);
  if (isJsonObject(node.gate)) checkGate(node.gate as JsonObject);

  const call = node.array === undefined ? variables : { ...variables, ...SHARD_VARIABLES };
  within(["inputs"], () => checkExpressions(node.inputs, call));
  for (const field of ["task", "dynamic"] as const) {
    if (node[field]) within([field], () => checkTask(node[field] as JsonObject, call));
  }
  if (!node.workflow) return;
  within(["workflow"], () => checkWorkflow(node.workflow!, call));
  checkCall(node.inputs, declarationsOf(node.workflow.inputs));
}

/** What a workflow is made of is checked before it runs, so only the values in these can be expressions. */
export function refuseWhole(value: object, fields: string[]): void {
  const field = fields.find((each) => typeof (value as JsonObject)[each] === "string");
  if (field !== undefined) throw new Problem("must be a map; its values may be expressions", [field]);
}

function checkGate(gate: JsonObject): void {
  const kind = exactlyOne(gate, ["sleep", "approve", "value", "fail"], ["gate"]);
  if (gate.prompt !== undefined && kind !== "value")
    throw new Problem("is for a gate that waits for a value", ["gate", "prompt"]);
}

function checkNamed(value: unknown, variables: Variables): void {
  refuseComputedNames(value);
  checkExpressions(value, variables);
}

/** The order of the nodes comes from the names in their expressions, so those must be plain to see. */
function refuseComputedNames(value: unknown): void {
  eachTemplate(value, (text, path) => {
    if (referencesOf(text).some(([variable, name]) => variable === "nodes" && name === undefined)) {
      throw new Problem('a node must be named outright, as in nodes.train or nodes["train-model"]', [...path]);
    }
  });
}
