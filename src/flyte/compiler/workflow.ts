import { asLiteral } from "../../spec/expressions/template.js";
import { isJsonObject, type JsonObject } from "../../spec/json.js";
import { Problem, quote } from "../../spec/problem.js";
import { nodesNamedIn, outerParts } from "../../spec/workflow/graph.js";
import type { NodeTemplate, WorkflowTemplate as Workflow } from "../../spec/workflow/schema.js";
import type { LaunchPlanSpec } from "../idl/admin/launch_plan_pb.js";
import type { Binding } from "../idl/core/literals_pb.js";
import {
  WorkflowMetadata_OnFailurePolicy as Policy,
  type Node,
  type WorkflowNode,
  type WorkflowTemplate,
} from "../idl/core/workflow_pb.js";
import type { Inherited } from "../settings.js";
import type { Relocate } from "../values/dicts.js";
import { fromLiteral, fromLiterals } from "../values/from-literal.js";
import { positiveSeconds } from "../values/times.js";
import { inPlace } from "../values/to-literal.js";
import { byName, describeType, mayHold, typesOf, type Types } from "../values/types.js";
import { bindAll, expression, select, type Scope } from "./bindings.js";
import { nameOf } from "./library.js";
import { labelOf, Names, nodeNameOf } from "./names.js";
import { compileNode, type Callee, type Compiled, type Site } from "./node.js";
import type { Context } from "./task.js";
import { withTemplates } from "./templates.js";

/** What a workflow and a dynamic task's result have in common. */
export interface Graph {
  nodes: Node[];
  outputs: Binding[];
  failureNode?: Node;
  types: { inputs: Types; outputs: Types };
}

/** Turns Flyte's workflows into ours. Every method throws a `Problem`. */
export class Compiler {
  /** By a workflow's name and what it inherits. Null while it is being compiled. */
  private readonly known = new Map<string, Workflow | null>();

  constructor(
    private readonly context: Context,
    private readonly relocate: Relocate = inPlace,
  ) {}

  /** A launch plan's workflow, whose inputs have no defaults, with the values that the plan has for them. */
  plan(
    plan: LaunchPlanSpec,
    inherited = this.context.inherited,
  ): { workflow: Workflow; defaults: JsonObject; fixed: JsonObject } {
    const template = this.context.library.workflowOf(plan);
    const types = typesOf(template.interface?.inputs);
    const defaults = byName(plan.defaultInputs?.parameters ?? {}).flatMap(([name, { behavior }]) =>
      behavior.case === "default" ? [[name, fromLiteral(behavior.value, types[name], inPlace)] as const] : [],
    );
    const workflow = this.workflow(template, inheritedFrom(plan, inherited));
    return {
      workflow: plan.maxParallelism > 0 ? { ...workflow, parallelism: plan.maxParallelism } : workflow,
      defaults: asLiteral(Object.fromEntries(defaults)) as JsonObject,
      fixed: asLiteral(fromLiterals(plan.fixedInputs?.literals ?? {}, (name) => types[name], inPlace)) as JsonObject,
    };
  }

  graph({ nodes, outputs, failureNode, types }: Graph, inherited = this.context.inherited): Workflow {
    const names = new Names();
    const byId = new Map(nodes.map((node) => [node.id, { node, name: names.claim(nodeNameOf(node)) }]));
    const compiled = new Map<string, Compiled>();
    const scope: Scope = {
      resolve(nodeId, name) {
        if (nodeId === "" || nodeId === "start-node") return { cel: select("inputs", name), type: types.inputs[name] };
        if (!compiled.has(nodeId))
          throw new Problem(`a node reads the output of ${quote(nodeId)}, which does not come before it`);
        return compiled.get(nodeId)!.output(name);
      },
      nodeOf: (id) => byId.get(id)?.node,
      relocate: this.relocate,
    };
    const site = {
      names,
      scope,
      context: { ...this.context, inherited },
      calleeOf: (node: WorkflowNode, caller: Node) => this.callee(node, caller, inherited),
    };

    const written: Record<string, NodeTemplate> = {};
    for (const { node, name } of byId.values()) {
      const result = compileNode(node, { ...site, name });
      compiled.set(node.id, result);
      const upstream = [...node.upstreamNodeIds, ...(result.upstream ?? [])].flatMap((id) => byId.get(id)?.name ?? []);
      for (const [each, template] of Object.entries({ [name]: result.node, ...result.beside }))
        written[each] = after(template, upstream);
    }
    const results = bindAll(outputs, types.outputs, scope);
    const nodeIds = Object.fromEntries([...byId].map(([id, { name }]) => [name, id]));
    return {
      ...withTemplates(written),
      ...(failureNode && {
        finally: handlerOf(failureNode, { ...site, name: names.claim(nodeNameOf(failureNode)), nodeIds }, this.context),
      }),
      outputs: results,
    };
  }

  private workflow(template: WorkflowTemplate, above: Inherited): Workflow {
    const inherited = template.metadataDefaults?.interruptible ? { ...above, interruptible: true } : above;
    const key = JSON.stringify([nameOf(template.id), inherited]);
    const known = this.known.get(key);
    if (known === null)
      throw new Problem(`the workflow ${quote(nameOf(template.id))} calls itself; recursion needs a @dynamic task`);
    if (known) return known;
    this.known.set(key, null);
    const types = { inputs: typesOf(template.interface?.inputs, true), outputs: typesOf(template.interface?.outputs) };
    const workflow = {
      inputs: Object.fromEntries(
        Object.entries(types.inputs).map(([name, type]) => [name, { description: describeType(type) }]),
      ),
      ...(template.metadata?.onFailure === Policy.FAIL_AFTER_EXECUTABLE_NODES_COMPLETE && { failFast: false }),
      ...this.graph({ ...template, types }, inherited),
    };
    this.known.set(key, workflow);
    return workflow;
  }

  /** What is not in the package is a Definition: so is any launch plan to a dynamic task, whose result has none. */
  private callee({ reference }: WorkflowNode, { metadata }: Node, inherited: Inherited): Callee {
    const { library } = this.context;
    const name = nameOf(reference.value);
    const plan = reference.case === "launchplanRef" ? library.plans.get(name) : undefined;
    const template = plan
      ? library.workflowOf(plan)
      : reference.case === "subWorkflowRef"
        ? library.workflows.get(name)
        : undefined;
    if (!template) return { node: { ref: labelOf(name) } };
    const { workflow, defaults, fixed } = plan
      ? this.plan(plan, inherited)
      : { workflow: this.workflow(template, inherited) };
    const deadline = positiveSeconds(metadata?.timeout);
    return {
      node: { workflow: deadline === undefined ? workflow : { ...workflow, deadline } },
      signature: template.interface,
      presets: { ...defaults, ...fixed },
    };
  }
}

function inheritedFrom(plan: LaunchPlanSpec, above: Inherited): Inherited {
  const marks = (field: "labels" | "annotations"): Record<string, string> | undefined => {
    const entries = byName({ ...above[field], ...plan[field]?.values });
    return entries.length > 0 ? Object.fromEntries(entries) : undefined;
  };
  return {
    ...above,
    interruptible: plan.interruptible ?? above.interruptible,
    serviceAccountName:
      plan.securityContext?.runAs?.k8sServiceAccount ||
      plan.authRole?.kubernetesServiceAccount ||
      above.serviceAccountName,
    labels: marks("labels"),
    annotations: marks("annotations"),
    ignoreCache: plan.overwriteCache || above.ignoreCache,
  };
}

/** An expression that names a node implies the rest. */
function after(node: NodeTemplate, upstream: string[]): NodeTemplate {
  const named = new Set(nodesNamedIn(outerParts(node)));
  const others = [...new Set(upstream)].filter((name) => !named.has(name)).sort();
  return others.length > 0 ? { after: others, ...node } : node;
}

function handlerOf(failureNode: Node, site: Site, { library }: Context): Record<string, NodeTemplate> {
  const { node } = compileNode(failureNode, { ...site, when: 'run.phase == "Failed"' });
  const { target } = failureNode;
  const signature =
    target.case === "taskNode"
      ? library.task(target.value.reference.value).interface
      : target.case === "workflowNode"
        ? site.calleeOf(target.value, failureNode).signature
        : undefined;
  const { inputs } = node.task ?? node.dynamic ?? node;
  const error = {
    message: expression("run.failure.message"),
    failed_node_id: expression('run.failure.?node.orValue("")'),
  };
  for (const [name, type] of Object.entries(typesOf(signature?.inputs)))
    if (isJsonObject(inputs) && mayHold(type, ["error"])) inputs[name] = error;
  return { [site.name]: node };
}
