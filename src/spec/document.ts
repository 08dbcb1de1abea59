import { z } from "zod";
import { dnsLabel, textMap } from "./fields.js";
import { taskSchema, type TaskTemplate } from "./task.js";

export const API_VERSION = "sortie.dev/v1";

/** Names the finished run, as `NAME/UID`, whose successes this run keeps. */
export const RECOVERS_ANNOTATION = "sortie.dev/recovers";

export const metadataSchema = z
  .strictObject({
    name: dnsLabel.describe("Submitting the same document under the same name again gives the same run."),
    generateName: z
      .string()
      .regex(/^[a-z0-9][-a-z0-9]{0,54}$/, "must be at most 55 lower-case letters, digits and dashes")
      .describe("A prefix, for a fresh name at each submission."),
    namespace: dnsLabel.describe("Where the pods run."),
    labels: textMap.describe("For `list` and `abort` to select by. Pods get them too."),
    annotations: textMap.describe("Free text about the run."),
  })
  .partial();

export const documentSchema = z.strictObject({
  apiVersion: z.literal(API_VERSION),
  kind: z.literal("Task"),
  metadata: metadataSchema,
  spec: taskSchema,
});

export interface Document {
  apiVersion: typeof API_VERSION;
  kind: "Task";
  metadata: z.infer<typeof metadataSchema>;
  spec: TaskTemplate;
}
