import { referencesOf } from "../../spec/expressions/check.js";
import type { JsonObject } from "../../spec/json.js";
import { Problem, quote } from "../../spec/problem.js";
import type { CacheFields, TaskTemplate as Task } from "../../spec/task.js";
import type { NodeTemplate } from "../../spec/workflow/schema.js";
import type { TypedInterface } from "../idl/core/interface_pb.js";
import type { TaskTemplate } from "../idl/core/tasks_pb.js";
import type { ArrayNode, Node, WorkflowNode } from "../idl/core/workflow_pb.js";
import { typesOf, type Types } from "../values/types.js";
import { bindAll, expression, select, valueOf, type Scope, type Value } from "./bindings.js";
import { compileBranch } from "./branch.js";
import { compileGate } from "./gate.js";
import { mappingOf, type Mapping } from "./map.js";
import type { Names } from "./names.js";
import { compileTask, type Context, type Use } from "./task.js";

/** A workflow or a launch plan, as a node calls it. */
export interface Callee {
  node: Pick<NodeTemplate, "workflow" | "ref">;
  /** Absent for one that is not in the package. */
  signature?: TypedInterface;
  /** The inputs that a launch plan gives where the node does not. */
  presets?: JsonObject;
}

/** Where a node stands. */
export interface Site {
  name: string;
  names: Names;
  scope: Scope;
  context: Context;
  calleeOf(node: WorkflowNode, caller: Node): Callee;
  /** CEL. */
  when?: string;
  nodeIds?: Use["nodeIds"];
}

export interface Compiled {
  node: NodeTemplate;
  /** Further nodes that it needs, by name. */
  beside?: Record<string, NodeTemplate>;
  /** The ids of nodes that it waits for, beyond its own upstream ones. */
  upstream?: string[];
  output(name: string): Value;
}

export function compileNode(node: Node, site: Site): Compiled {
  const compiled = compileTarget(node, site);
  if (site.when) compiled.node = { when: expression(site.when), ...compiled.node };
  const aliases = new Map(node.outputAliases.map((each) => [each.alias, each.var]));
  return { ...compiled, output: (name) => compiled.output(aliases.get(name) ?? name) };
}

function compileTarget(node: Node, site: Site): Compiled {
  const { target, inputs: bindings, metadata } = node;
  const { scope, context, nodeIds } = site;
  switch (target.case) {
    case "taskNode": {
      const template = context.library.task(target.value.reference.value);
      if (template.type === "echo") return compileEcho(node, site);
      const { task, isDynamic } = compileTask(
        template,
        { metadata, overrides: target.value.overrides, nodeIds },
        context,
      );
      const inputs = bindAll(bindings, typesOf(template.interface?.inputs), scope);
      return withOutputs(
        { [isDynamic ? "dynamic" : "task"]: { ...task, inputs } },
        outputsOf(template.interface),
        site,
      );
    }
    case "workflowNode": {
      const callee = site.calleeOf(target.value, node);
      const inputs = { ...callee.presets, ...bindAll(bindings, typesOf(callee.signature?.inputs), scope) };
      return withOutputs({ ...callee.node, inputs }, outputsOf(callee.signature), site);
    }
    case "arrayNode":
      return compileArray(target.value, node, site);
    case "branchNode":
      return compileBranch(target.value, node, site, compileNode);
    case "gateNode":
      return compileGate(target.value, node, site);
    default:
      throw new Problem(`the node ${quote(site.name)} is of a kind that this version of Sortie does not know`);
  }
}

function outputsOf(signature: TypedInterface | undefined): Types {
  return typesOf(signature?.outputs, true);
}

function withOutputs(node: NodeTemplate, types: Types, { name }: Site): Compiled {
  return {
    node,
    output: (output) => ({ cel: select(`${select("nodes", name)}.outputs`, output), type: types[output] }),
  };
}

/** It needs no pod. Its output is its input. */
function compileEcho({ inputs }: Node, { scope, name }: Site): Compiled {
  if (inputs.length > 1)
    throw new Problem(`the Echo task ${quote(name)} has several inputs, whose order the package does not keep`);
  return { node: { workflow: { nodes: {} } }, output: () => valueOf(inputs[0]?.binding, scope) };
}

function compileArray(array: ArrayNode, { inputs: bindings }: Node, site: Site): Compiled {
  const mapped = bindings
    .map((each) => each.var)
    .filter((name) => !array.boundInputs.includes(name))
    .sort();
  const inner = array.node?.target;
  const asLists = (types: Types, names: string[]): Types =>
    Object.fromEntries(
      Object.entries(types).map(([name, type]) => [name, names.includes(name) ? { list: type } : type]),
    );
  let mapping: Mapping;
  let compiled: Compiled;
  if (inner?.case === "taskNode") {
    const template = site.context.library.task(inner.value.reference.value);
    mapping = mappingOf(array, bindings, mapped, typesOf(template.interface?.inputs), site.scope);
    const use = { metadata: array.node!.metadata, overrides: inner.value.overrides, mapped };
    compiled = withOutputs(
      { task: mappedTask(template, use, mapping, site.context) },
      outputsOf(template.interface),
      site,
    );
  } else if (inner?.case === "workflowNode") {
    const { node, signature, presets } = site.calleeOf(inner.value, array.node!);
    mapping = mappingOf(array, bindings, mapped, asLists(typesOf(signature?.inputs), mapped), site.scope);
    const outputs = outputsOf(signature);
    const fields = { array: mapping.array, inputs: { ...presets, ...mapping.inputs } };
    compiled = withOutputs({ ...node, ...fields }, asLists(outputs, Object.keys(outputs)), site);
  } else throw new Problem(`the node ${quote(site.name)} maps over something that is neither a task nor a launch plan`);

  if (!mapping.lengths) return compiled;
  const { agree, message } = mapping.lengths;
  const when = (cel: string): NodeTemplate["when"] => expression(site.when ? `${site.when} && ${cel}` : cel);
  const check = { when: when(`!(${agree})`), gate: { fail: message } };
  return {
    ...compiled,
    node: { when: when(agree), ...compiled.node },
    beside: { [site.names.claim(`${site.name}-lengths`)]: check },
  };
}

/** An input that no Python parameter can be named. */
const ITEMS = "@items";

function mappedTask(template: TaskTemplate, use: Use, { array, inputs }: Mapping, context: Context): Task {
  const { task } = compileTask(template, use, context);
  // To `array`, a task's own inputs hide the workflow's, so a list that one of them would hide comes in as one more.
  const isHidden = referencesOf(array.items).some(
    ([variable, name]) => variable === "inputs" && Object.hasOwn(inputs, name!) && !use.mapped!.includes(name!),
  );
  if (!isHidden) return { ...task, inputs, array };
  const own = task.cache as CacheFields | undefined;
  const cache = own && { cache: { ...own, ignoreInputs: [...(own.ignoreInputs ?? []), ITEMS] } };
  return {
    ...task,
    ...cache,
    inputs: { ...inputs, [ITEMS]: array.items! },
    array: { ...array, items: expression(select("inputs", ITEMS)) },
  };
}
