import * as z from "zod";
import { duration, withTraits } from "./fields.js";
import { LIMITS } from "./limits.js";
import { misplacedInPod, podFields, taskSchema, type TaskTemplate } from "./task.js";

/** It becomes a part of a subject. */
export const jetStreamName = z
  .string()
  .regex(/^[^\s.*>/\\\p{Cc}]{1,255}$/u, 'must be a JetStream name, with no space, ".", "*", ">" or slash');

const workerCount = z.int().min(0).max(LIMITS.workers);

const autoscaleSchema = z.strictObject({
  stream: jetStreamName.describe("A stream that the configuration's `streams` gives this namespace."),
  consumer: jetStreamName.describe("The durable consumer that the workers read from."),
  min: workerCount.optional().describe("The fewest workers. Default 0."),
  max: workerCount.min(1).optional().describe("The most workers. Default: `min`, or 1."),
  messagesPerWorker: z.int().min(1).optional().describe("One worker for this much backlog. Default 1."),
  idleAfter: duration.optional().describe("How long workers must have been spare before they go. Default 1m."),
});

const { onOOM: _onOOM, permanentExitCodes: _permanentExitCodes, ...workerFields } = podFields;

function misplaced(key: string): string | undefined {
  return key in taskSchema.shape ? "it is for a task, and a pipeline's workers never end" : misplacedInPod(key);
}

export const pipelineSchema = withTraits(
  z
    .strictObject({
      ...workerFields,
      primaryContainer: z.string().describe("The container of `pod` that is the worker. Needed if it has several."),
      interruptible: z.boolean().describe("Run on the configured spot nodes."),
      replicas: withTraits(workerCount, { expressions: false }).describe("How many workers to keep. Default 1."),
      autoscale: withTraits(autoscaleSchema, { expressions: false }).describe(
        "Follows the backlog of a JetStream consumer, in place of `replicas`.",
      ),
    })
    .partial(),
  { expressions: true, misplaced },
);

export type Autoscale = z.infer<typeof autoscaleSchema>;

export type PipelineSpec = Pick<TaskTemplate, keyof typeof workerFields> & { replicas?: number; autoscale?: Autoscale };

export function workerOf({ replicas: _replicas, autoscale: _autoscale, ...worker }: PipelineSpec): TaskTemplate {
  return worker;
}
