import * as z from "zod";
import { dnsLabel, isReserved, labels, qualifiedName, RESERVED_MESSAGE } from "./fields.js";
import { pipelineSchema, type PipelineSpec } from "./pipeline.js";
import { scheduleSchema, type ScheduleSpec } from "./schedule.js";
import { taskSchema, type TaskTemplate } from "./task.js";
import {
  definitionSchema,
  referenceSchema,
  workflowSchema,
  type DefinitionSpec,
  type Reference,
  type WorkflowTemplate,
} from "./workflow/schema.js";

export const GROUP = "sortie.dev";
export const API_VERSION = `${GROUP}/v1` as const;

export function pluralOf(kind: string): string {
  return `${kind.toLowerCase()}s`;
}

/** Names the finished run, as `NAME/UID`, whose successes this run keeps. */
export const RECOVERS_ANNOTATION = "sortie.dev/recovers";

/** Where the local backend starts the task. It is no part of what makes two documents the same. */
export const WORKING_DIRECTORY_ANNOTATION = "sortie.dev/working-directory";

/** The time that a schedule started the run for. Its child runs and its recoveries have it too. */
export const SCHEDULED_TIME_ANNOTATION = "sortie.dev/scheduled-time";

/** Names the custom resource that it was submitted for, as `UID/DIGEST`. The digest is of that resource's spec. */
export const RESOURCE_ANNOTATION = "sortie.dev/resource";

const OUR_ANNOTATIONS = [
  RESOURCE_ANNOTATION,
  RECOVERS_ANNOTATION,
  WORKING_DIRECTORY_ANNOTATION,
  SCHEDULED_TIME_ANNOTATION,
];

const runAnnotationKey = qualifiedName.refine(
  (key) => OUR_ANNOTATIONS.includes(key) || !isReserved(key),
  RESERVED_MESSAGE,
);

export const metadataSchema = z
  .strictObject({
    name: dnsLabel.describe("Submitting the same document under the same name again gives the same run."),
    generateName: z
      .string()
      .regex(/^[a-z0-9][-a-z0-9]{0,54}$/, "must be at most 55 lower-case letters, digits and dashes")
      .describe("A prefix, for a fresh name at each submission."),
    namespace: dnsLabel.describe("Where the pods run."),
    labels: labels.describe("For `list` and `abort` to select by. Pods get them too."),
    annotations: z.record(runAnnotationKey, z.string()).describe("Free text about the run."),
  })
  .partial();

const SPECS = {
  Task: taskSchema,
  Workflow: workflowSchema,
  Pipeline: pipelineSchema,
  Schedule: scheduleSchema,
  Definition: definitionSchema,
};

export type Kind = keyof typeof SPECS;
export const KINDS = Object.keys(SPECS) as Kind[];

function documentSchemaOf(kind: Kind, spec: z.ZodType): z.ZodObject {
  return z.strictObject({
    apiVersion: z.literal(API_VERSION).describe("The version of the format."),
    kind: z.literal(kind).describe("What the document describes."),
    metadata: metadataSchema.describe("It has one of `name` and `generateName`."),
    spec: spec.describe("What to run, or to store."),
  });
}

/** By kind. A Task or a Workflow may instead have the `reference` form, which runs a definition of either kind. */
export const documentSchemas = Object.fromEntries(
  KINDS.map((kind) => [
    kind,
    {
      own: documentSchemaOf(kind, SPECS[kind]),
      reference: kind === "Task" || kind === "Workflow" ? documentSchemaOf(kind, referenceSchema) : undefined,
    },
  ]),
) as Record<Kind, { own: z.ZodObject; reference?: z.ZodObject }>;

export type Metadata = z.infer<typeof metadataSchema>;

interface DocumentOf<Of extends Kind, Spec> {
  apiVersion: typeof API_VERSION;
  kind: Of;
  metadata: Metadata;
  spec: Spec;
}

export type TaskDocument = DocumentOf<"Task", TaskTemplate>;
export type WorkflowDocument = DocumentOf<"Workflow", WorkflowTemplate>;
export type ReferenceDocument = DocumentOf<"Task" | "Workflow", Reference>;
export type PipelineDocument = DocumentOf<"Pipeline", PipelineSpec>;
export type ScheduleDocument = DocumentOf<"Schedule", ScheduleSpec>;
export type DefinitionDocument = DocumentOf<"Definition", DefinitionSpec>;

/** One whose run goes on until it is deleted, and takes updates. */
export type StandingDocument = PipelineDocument | ScheduleDocument;
/** One that becomes a run. */
export type RunDocument = TaskDocument | WorkflowDocument | ReferenceDocument | StandingDocument;
export type Document = RunDocument | DefinitionDocument;
