import { z } from "zod";
import { dnsLabel, isReserved, labels, qualifiedName, RESERVED_MESSAGE } from "./fields.js";
import { taskSchema, type TaskTemplate } from "./task.js";

export const API_VERSION = "sortie.dev/v1";

/** Names the finished run, as `NAME/UID`, whose successes this run keeps. */
export const RECOVERS_ANNOTATION = "sortie.dev/recovers";

/** Where the local backend starts the task. It is no part of what makes two documents the same. */
export const WORKING_DIRECTORY_ANNOTATION = "sortie.dev/working-directory";

const runAnnotationKey = qualifiedName.refine(
  (key) => key === RECOVERS_ANNOTATION || key === WORKING_DIRECTORY_ANNOTATION || !isReserved(key),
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

export const documentSchema = z.strictObject({
  apiVersion: z.literal(API_VERSION).describe("The version of the format."),
  kind: z.literal("Task").describe("What the document describes."),
  metadata: metadataSchema.describe("It has one of `name` and `generateName`."),
  spec: taskSchema.describe("The task."),
});

export interface Document {
  apiVersion: typeof API_VERSION;
  kind: "Task";
  metadata: z.infer<typeof metadataSchema>;
  spec: TaskTemplate;
}
