import type { Metadata, WorkflowDocument } from "../spec/document.js";
import type { Failure } from "../spec/failure.js";
import type { Json, JsonObject } from "../spec/json.js";
import type { NodePhase } from "../spec/summary.js";
import type { Expression } from "../spec/task.js";
import type { InputDeclaration, ValueType } from "../spec/workflow/inputs.js";
import type { NodeTemplate, WorkflowTemplate } from "../spec/workflow/schema.js";
import { SortieError } from "./errors.js";

declare const gives: unique symbol;

/** The text of an expression. So it fits any field of a document, and a template literal. */
export type Ref<Value = unknown> = Expression & { readonly [gives]: Value };

interface Values {
  string: string;
  int: number;
  float: number;
  bool: boolean;
  list: Json[];
  map: JsonObject;
  file: string;
}

type Inputs = Record<string, InputDeclaration & { type: ValueType }>;
type OutputTypes = Record<string, ValueType>;
type Refs = Record<string, Ref>;
type None = Record<never, never>;
type RefsTo<Types extends OutputTypes> = { [Name in keyof Types]: Ref<Values[Types[Name]]> };
type Given<Input extends Inputs[string]> = Values[Input["type"]] | Ref<Values[Input["type"]]>;

/** An input with no default is required. */
type Arguments<Of extends Inputs> = { [Name in keyof Of]?: Given<Of[Name]> } & {
  [Name in keyof Of as Of[Name] extends { default: unknown } ? never : Name]: Given<Of[Name]>;
};

export interface NodeRef<Outputs = unknown> {
  name: string;
  outputs: Outputs;
  phase: Ref<NodePhase>;
  failure: Ref<Failure | null>;
  failedIndexes: Ref<number[]>;
}

export interface NodeOptions extends Omit<NodeTemplate, "after" | "when"> {
  after?: NodeRef[];
  when?: boolean | Ref<boolean>;
}

export interface BuiltWorkflow<Of extends Inputs, Outputs extends Refs> {
  spec: WorkflowTemplate;
  inputs: Of;
  outputs: Outputs;
  document(metadata: Metadata): WorkflowDocument;
}

type Settings = Omit<WorkflowTemplate, "inputs" | "nodes" | "finally" | "outputs">;

const RESERVED =
  /^(true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return|var|void|while)$/;

function refTo<Value>(variable: string, ...names: string[]): Ref<Value> {
  const steps = names.map((name) =>
    /^[a-z]\w*$/i.test(name) && !RESERVED.test(name) ? `.${name}` : `[${JSON.stringify(name)}]`,
  );
  return `\${{ ${variable}${steps.join("")} }}` as Ref<Value>;
}

function refsTo(named: object, variable: string, ...path: string[]): never {
  return Object.fromEntries(Object.keys(named).map((name) => [name, refTo(variable, ...path, name)])) as never;
}

/** An expression over references: cel`${count.outputs.rows} > 2`. Its type is the one that its place asks for. */
export function cel<Value = never>(source: TemplateStringsArray, ...parts: (Ref | number | boolean)[]): Ref<Value> {
  const terms = parts.map((part) => {
    if (typeof part !== "string") return part;
    const inner = /^\$\{\{ ([^]*) \}\}$/.exec(part)?.[1];
    if (inner === undefined)
      throw new SortieError("Invalid", "cel takes references, not text. Make the text an input.");
    return /^[\w.]+$/.test(inner) ? inner : `(${inner})`;
  });
  return `\${{ ${String.raw(source, ...terms)} }}` as Ref<Value>;
}

/** Collects the nodes of a workflow. A node can refer only to earlier ones, so there is never a cycle. */
export class WorkflowBuilder<const Of extends Inputs = None> {
  readonly inputs: { [Name in keyof Of]: Ref<Values[Of[Name]["type"]]> };
  /** `phase` and `failure` are for `finally` nodes. */
  readonly run: Record<"name" | "namespace" | "uid" | "scheduledTime" | "phase", Ref<string>> & {
    failure: Ref<Failure | null>;
  } = {
    name: refTo("run", "name"),
    namespace: refTo("run", "namespace"),
    uid: refTo("run", "uid"),
    scheduledTime: refTo("run", "scheduledTime"),
    phase: refTo("run", "phase"),
    failure: refTo("run", "failure"),
  };
  private readonly parts = { nodes: new Map<string, NodeTemplate>(), finally: new Map<string, NodeTemplate>() };

  constructor(private readonly declared: Of = {} as Of) {
    this.inputs = refsTo(declared, "inputs");
  }

  /** `outputs` says what the node gives. It is for the compiler, and no part of the document. */
  node<const Types extends OutputTypes = None>(
    name: string,
    node: NodeOptions,
    outputs?: Types,
  ): NodeRef<RefsTo<Types>> {
    return this.add("nodes", name, node, outputs);
  }

  finally<const Types extends OutputTypes = None>(
    name: string,
    node: NodeOptions,
    outputs?: Types,
  ): NodeRef<RefsTo<Types>> {
    return this.add("finally", name, node, outputs);
  }

  /** A node that runs another built workflow, with that one's inputs and outputs. */
  call<Its extends Inputs, Outputs extends Refs>(
    name: string,
    callee: BuiltWorkflow<Its, Outputs>,
    inputs: NoInfer<Arguments<Its>>,
    options: Pick<NodeOptions, "after" | "when" | "runIf"> = {},
  ): NodeRef<Outputs> {
    return this.add("nodes", name, { ...options, workflow: callee.spec, inputs: inputs as JsonObject }, callee.outputs);
  }

  build<Outputs extends Refs = None>(rest: Settings & { outputs?: Outputs } = {}): BuiltWorkflow<Of, Outputs> {
    const spec: WorkflowTemplate = {
      ...(Object.keys(this.declared).length > 0 && { inputs: this.declared }),
      nodes: Object.fromEntries(this.parts.nodes),
      ...(this.parts.finally.size > 0 && { finally: Object.fromEntries(this.parts.finally) }),
      ...rest,
    };
    return {
      spec,
      inputs: this.declared,
      outputs: rest.outputs ?? ({} as Outputs),
      document: (metadata) => ({ apiVersion: "sortie.dev/v1", kind: "Workflow", metadata, spec }),
    };
  }

  private add(
    part: "nodes" | "finally",
    name: string,
    { after, ...node }: NodeOptions,
    outputs: object = {},
  ): NodeRef<never> {
    if (this.parts.nodes.has(name) || this.parts.finally.has(name))
      throw new SortieError("Invalid", `The workflow has a node ${JSON.stringify(name)} already.`);
    this.parts[part].set(name, { ...(after && { after: after.map((each) => each.name) }), ...node });
    return {
      name,
      outputs: refsTo(outputs, "nodes", name, "outputs"),
      phase: refTo("nodes", name, "phase"),
      failure: refTo("nodes", name, "failure"),
      failedIndexes: refTo("nodes", name, "failedIndexes"),
    };
  }
}
