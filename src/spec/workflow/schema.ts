import * as z from "zod";
import { duration, jsonObject, jsonValue, positiveDuration, withTraits } from "../fields.js";
import { isJsonObject, type JsonObject } from "../json.js";
import { Unquoted } from "../reading/scalars.js";
import { arraySchema, cacheSchema, taskSchema, type Templated, type TaskTemplate } from "../task.js";
import { isDeclaration, VALUE_TYPES, type DeclaredInputs } from "./inputs.js";

const literal = <Schema extends z.ZodType>(schema: Schema): Schema => withTraits(schema, { expressions: false });
const templated = <Schema extends z.ZodType>(schema: Schema): Schema => withTraits(schema, { expressions: true });

/** A path joins these with slashes, and names that start with `@` are Sortie's own. */
export const nodeName = z
  .string()
  .regex(
    /^[^@/\s\p{Cc}]([^/\p{Cc}]{0,126}[^/\s\p{Cc}])?$/u,
    'must be at most 128 characters, with no "/", no "@" at its start and no space at either end',
  );

export const definitionRef = literal(
  z
    .string()
    .regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(@[1-9]\d{0,8})?$/, "must be a definition's NAME, or NAME@VERSION"),
);

export const declarationSchema = z
  .strictObject({
    type: literal(z.enum(VALUE_TYPES)).describe("What its value must be. Default: anything."),
    default: withTraits(jsonValue, { keepsNull: true }).describe(
      "Without one, the input is required. Null makes it optional.",
    ),
    description: literal(z.string()).describe("For whoever gives it a value."),
  })
  .partial();

const textDeclaration = declarationSchema.extend({ default: z.string().optional() });

/** A default is kept as typed, such as `1.10`, where the declaration says that it is text. */
const declaredInput = withTraits(jsonValue, {
  variant(written) {
    if (written instanceof Unquoted || !isDeclaration(written)) return jsonValue;
    const { type, default: value } = written as { type?: unknown; default?: unknown };
    const isText = (type instanceof Unquoted ? type.written : type) === "string";
    const isNull = value === null || (value instanceof Unquoted && value.written === "null");
    return isText && !isNull ? textDeclaration : declarationSchema;
  },
});

const declaredInputs = templated(z.record(z.string().min(1), declaredInput));

const gateSchema = z
  .strictObject({
    sleep: duration.describe("Waits this long."),
    approve: z.string().describe("Waits for an approval. The text is the question to answer."),
    value: literal(z.enum(VALUE_TYPES)).describe("Waits for a value of this type, which becomes the output `value`."),
    fail: z.string().describe("Fails at once, with this message. `when` says in which case."),
    prompt: z.string().describe("With `value`: what to ask for."),
    timeout: positiveDuration.describe("Fails the gate if it has waited this long. Default: never."),
  })
  .partial();

const RUN_IF = ["allSucceeded", "anySucceeded", "always"] as const;

const callFields = {
  inputs: templated(jsonObject).describe("Values for the inputs of `workflow` or `ref`."),
  array: templated(arraySchema).describe(
    "Runs `workflow`, `ref` or `dynamic` once for each item. `inputs` sees `item` and `index`.",
  ),
};

export const nodeSchema: z.ZodObject = withTraits(
  z
    .strictObject({
      use: z.string().describe("One of the workflow's `templates` to start from."),
      after: withTraits(z.array(nodeName), { example: "[NODE]" }).describe(
        "Nodes to wait for. An expression that names a node implies it.",
      ),
      runIf: z.enum(RUN_IF).describe("How the nodes it waits for must have ended. Default `allSucceeded`."),
      when: withTraits(z.boolean(), { expressions: true, example: "${{ CONDITION }}" }).describe(
        "The node is skipped where this is false.",
      ),
      task: taskSchema.describe("Runs a task, or an array of them."),
      workflow: z.lazy(() => workflowSchema).describe("Runs a workflow, which sees only its own inputs and nodes."),
      ref: definitionRef.describe("Runs a definition: `NAME`, or `NAME@VERSION`."),
      childRun: z.boolean().describe("With `ref`: runs it as a run of its own."),
      dynamic: taskSchema.describe("Runs a task whose output is a workflow, and then that workflow."),
      gate: templated(gateSchema).describe("Waits for a time, an approval or a value, with no pod."),
      ...callFields,
    })
    .partial(),
  { misplaced: (key) => (key in taskSchema.shape ? "it belongs under task" : undefined) },
);

/** The fields that the workflow machine acts on. Their expressions see the workflow's inputs. */
export const workflowSettingsSchema = z
  .strictObject({
    parallelism: templated(z.int().min(1)).describe(
      "The most nodes in progress at once, not counting gates. Default 100.",
    ),
    deadline: templated(positiveDuration).describe("For all of `nodes`, from when the workflow was admitted."),
    failFast: templated(z.boolean()).describe("Stop the other nodes when one fails. Default true."),
    cache: templated(cacheSchema).describe("Reuses the outputs of an equal workflow with equal inputs."),
  })
  .partial();

const nodes = withTraits(z.record(nodeName, nodeSchema), { example: "{ NAME: { task: … } }" });

export const workflowSchema: z.ZodObject = withTraits(
  z.strictObject({
    inputs: declaredInputs.optional().describe("Each is a default, or has `type`, `default` and `description`."),
    nodes: nodes.describe("The steps, by name."),
    finally: nodes.optional().describe("Steps that run at the end, however the others ended."),
    templates: nodes.optional().describe("Parts of nodes, by name, for the nodes of this workflow to `use`."),
    outputs: templated(jsonObject).optional().describe("The workflow's outputs."),
    ...workflowSettingsSchema.shape,
  }),
  { expressions: false, misplaced: (key) => (key in taskSchema.shape ? "it belongs in a node's task" : undefined) },
);

export const definitionSchema = z
  .strictObject({
    description: z.string().describe("What it is for."),
    task: taskSchema.describe("The task to store."),
    workflow: workflowSchema.describe("The workflow to store."),
    inputs: declaredInputs.describe("Declares a task's inputs, or gives a workflow's other defaults."),
    fixedInputs: templated(jsonObject).describe("Values that no caller can change."),
  })
  .partial();

/** The spec of a document that runs a definition. */
export const referenceSchema = z.strictObject({
  ref: definitionRef.describe("The definition to run: `NAME`, or `NAME@VERSION`."),
  inputs: templated(jsonObject).optional().describe("Values for its inputs."),
});

export type Gate = z.infer<typeof gateSchema>;
export type WorkflowSettings = z.infer<typeof workflowSettingsSchema>;
export type RunIf = (typeof RUN_IF)[number];

export interface NodeTemplate {
  use?: string;
  after?: string[];
  runIf?: RunIf;
  when?: Templated<boolean>;
  task?: TaskTemplate;
  workflow?: WorkflowTemplate;
  ref?: string;
  childRun?: boolean;
  dynamic?: TaskTemplate;
  gate?: { [Key in keyof Gate]: Key extends "value" ? Gate[Key] : Templated<Gate[Key]> };
  inputs?: TaskTemplate["inputs"];
  array?: TaskTemplate["array"];
}

export type WorkflowTemplate = { [Key in keyof WorkflowSettings]: Templated<WorkflowSettings[Key]> } & {
  inputs?: DeclaredInputs;
  nodes: Record<string, NodeTemplate>;
  finally?: Record<string, NodeTemplate>;
  templates?: Record<string, NodeTemplate>;
  outputs?: Templated<JsonObject>;
};

export interface DefinitionSpec {
  description?: string;
  task?: TaskTemplate;
  workflow?: WorkflowTemplate;
  inputs?: DeclaredInputs;
  fixedInputs?: JsonObject;
}

export interface Reference {
  ref: string;
  inputs?: JsonObject;
}

export function isReference(spec: unknown): spec is Reference {
  return isJsonObject(spec) && Object.hasOwn(spec, "ref");
}
