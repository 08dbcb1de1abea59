import { graphIn } from "../../machines/workflow/changes.js";
import { phaseOfEnd } from "../../machines/workflow/summary.js";
import { GENERATOR } from "../../machines/workflow/types.js";
import { referencesOf } from "../../spec/expressions/check.js";
import { parseJson, stringifyJson, type Json, type JsonObject } from "../../spec/json.js";
import { renderArray, renderInputs, type Scope } from "../../spec/render.js";
import type { ArrayFields, TaskTemplate } from "../../spec/task.js";
import { bindInputs } from "../../spec/workflow/bind.js";
import { outerParts } from "../../spec/workflow/graph.js";
import type { Execution } from "../run/execution.js";
import type { Run } from "../run/run.js";
import { mapsNode } from "../run/unit.js";
import type { Values } from "../values.js";
import { itemPartKey } from "./identity.js";

/** What an array runs over. */
export interface Items {
  fields: ArrayFields;
  count: number;
  /** The `item` of a shard: one item, or a batch of them. */
  of(shard: number): Json;
}

/** What expressions see of a node that has ended. */
export interface NodeResult extends JsonObject {
  phase: string;
  outputs: JsonObject;
}

/** What the expressions of a run's executions see. It reads only what has ended, and so gives the same every time. */
export class Scopes {
  private readonly base: Scope;

  constructor(
    private readonly values: Values,
    private readonly run: Run,
  ) {
    this.base = { run: run.variables };
  }

  /** Where the execution's node is written, with the item of the node's own array. */
  async outer(execution: Execution): Promise<Scope> {
    const { parent, unit, key } = execution;
    if (!parent) return this.base;
    if (key === GENERATOR || unit.sharded) return this.outer(parent);
    if (!parent.is("workflow")) return { ...(await this.outer(parent)), ...(await this.shard(execution)) };
    return execution.remember("outer", () =>
      this.within(parent, outerParts(unit.node), graphIn(parent.context).get(key)!.isFinal),
    );
  }

  /** For a part of a workflow. Only the nodes that it names are read, since outputs may be large. */
  async within(workflow: Execution<"workflow">, template: unknown, isFinal: boolean): Promise<Scope> {
    const { plan, outcome } = workflow.context;
    const wanted = new Map<string, string[][]>();
    for (const [variable, name, ...fields] of referencesOf(template)) {
      if (variable === "nodes" && !wanted.get(name!)?.push(fields)) wanted.set(name!, [fields]);
    }
    const nodes: [string, Json][] = [];
    for (const [name, selections] of wanted) nodes.push([name, await this.selectedResult(workflow, name, selections)]);
    const failure = outcome?.phase === "Failed" ? asJson(outcome.failure) : null;
    const run = isFinal ? { ...this.run.variables, phase: outcome!.phase, failure } : this.base.run!;
    return { run, inputs: await this.values.readOutputs(plan!.inputs), nodes: Object.fromEntries(nodes) };
  }

  async result(workflow: Execution<"workflow">, name: string, withOutputs = true): Promise<NodeResult> {
    const { progress, plan, faults } = workflow.context;
    const child = this.run.childOf(workflow, name);
    const end = progress.ended.get(name)!;
    if (!child && end === "Succeeded") return (await this.values.readOutputs(plan!.kept!.results))[name] as NodeResult;
    const outcome = child?.status.outcome;
    const failure = outcome?.phase === "Failed" ? outcome.failure : faults.get(name);
    const result = {
      phase: phaseOfEnd(end),
      outputs: withOutputs && outcome?.phase === "Succeeded" ? await this.values.readOutputs(outcome.outputs) : {},
      failure: failure ? asJson(failure) : null,
      failedIndexes: child?.is("array") ? child.failedChildren!.map((shard) => shard.index!).sort((a, b) => a - b) : [],
    };
    return child?.is("array") && child.context.succeeded === 0
      ? { ...result, emptyShards: child.context.plan.size }
      : result;
  }

  /** The inputs of a workflow or a definition: what its node gives, over its defaults. */
  inputs(execution: Execution): Promise<JsonObject> {
    if (execution.unit.sharded) return this.inputs(execution.parent!);
    return execution.remember("inputs", async () => {
      const { node, definition } = execution.unit;
      const outer = await this.outer(execution);
      const workflow = execution.is("workflow") ? execution.context.workflow : undefined;
      return bindInputs(definition?.spec ?? workflow!, renderInputs(node, outer), node.workflow ? outer : this.base);
    });
  }

  /** What a task's expressions see, but for `attempt`, and the inputs that are its own to be given as a file. */
  async task(execution: Execution): Promise<{ scope: Scope; inputs: JsonObject | undefined }> {
    const { task, sharded, definition } = execution.unit;
    const outer = { ...(await this.around(execution)), ...(sharded ? await this.shard(execution) : {}) };
    const own = task!.inputs === undefined ? undefined : renderInputs(task!, outer);
    const all = merged(outer.inputs as JsonObject | undefined, own);
    return { scope: { ...outer, inputs: all }, inputs: definition && Object.keys(all).length > 0 ? all : own };
  }

  /** What the fields of an array as a whole see. */
  async array(array: Execution): Promise<Scope> {
    if (mapsNode(array.unit)) return this.outer(array);
    const outer = await this.around(array);
    return {
      ...outer,
      inputs: merged(outer.inputs as JsonObject | undefined, renderInputs(array.unit.task!, outer, { shared: true })),
    };
  }

  items(array: Execution): Promise<Items> {
    return array.remember("items", async () => {
      const template: TaskTemplate = mapsNode(array.unit) ? array.unit.node : array.unit.task!;
      const fields = renderArray(template, await this.array(array));
      const parts: Json[][] = [];
      for (const part of fields.storedItems ?? []) {
        parts.push((await this.values.readJson({ key: itemPartKey(this.run.id.namespace, part) })) as Json[]);
      }
      return itemsOf(fields, fields.storedItems ? parts.flat() : fields.items);
    });
  }

  /** A definition's task sees its inputs, and nothing of where it is called from. */
  private async around(execution: Execution): Promise<Scope> {
    return execution.unit.definition ? { ...this.base, inputs: await this.inputs(execution) } : this.outer(execution);
  }

  private async shard({ parent, index }: Execution): Promise<Scope> {
    return { index: index!, item: (await this.items(parent!)).of(index!) };
  }

  /** An array in which no shard succeeded has no output names, so any that is asked for is a list of nulls, or empty. */
  private async selectedResult(
    workflow: Execution<"workflow">,
    name: string,
    selections: string[][],
  ): Promise<JsonObject> {
    const withOutputs = selections.some(([field = "outputs"]) => field === "outputs");
    const { emptyShards, ...result } = await this.result(workflow, name, withOutputs);
    if (typeof emptyShards !== "number" || result.phase !== "Succeeded") return result;
    const names = selections.flatMap(([field, output]) =>
      field === "outputs" && output !== undefined ? [output] : [],
    );
    return {
      ...result,
      outputs: Object.fromEntries(names.map((output) => [output, new Array<Json>(emptyShards).fill(null)])),
    };
  }
}

function itemsOf(fields: ArrayFields, items: Json[] | undefined): Items {
  const { batchSize } = fields;
  const count = items?.length ?? fields.size!;
  const itemAt = (position: number): Json => (items ? items[position]! : position);
  if (batchSize === undefined) return { fields, count, of: itemAt };
  const of = (shard: number): Json[] =>
    Array.from({ length: Math.min(batchSize, count - shard * batchSize) }, (_, offset) =>
      itemAt(shard * batchSize + offset),
    );
  return { fields, count, of };
}

/** Either one as it is where it can be, since CEL remembers a large value by its identity. */
function merged(enclosing: JsonObject | undefined, own: JsonObject | undefined): JsonObject {
  return enclosing && own ? { ...enclosing, ...own } : (enclosing ?? own ?? {});
}

function asJson(value: object): Json {
  return parseJson(stringifyJson(value));
}

export function scopesOf({ services, run }: { services: { values: Values }; run: Run }): Scopes {
  return new Scopes(services.values, run);
}
