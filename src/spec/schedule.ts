import * as z from "zod";
import { jsonObject, positiveDuration, withTraits } from "./fields.js";
import { taskSchema } from "./task.js";
import { definitionRef, workflowSchema, type NodeTemplate } from "./workflow/schema.js";

const OVERLAPS = ["Skip", "Queue", "Replace", "Allow"] as const;
export type Overlap = (typeof OVERLAPS)[number];

const ruleSchema = z.strictObject({
  cron: z.string().max(200).describe("Five fields, or six with the seconds first, or a name such as `@daily`."),
  timeZone: z.string().max(100).optional().describe("An IANA name, such as `Europe/Berlin`. Default UTC."),
  overlap: z
    .enum(OVERLAPS)
    .optional()
    .describe("What a time does while a run is in progress: `Skip` (the default), `Queue`, `Replace` or `Allow`."),
  catchUp: z
    .union([z.boolean(), positiveDuration])
    .optional()
    .describe("Which times to run after an outage: all (`true`, the default), none, or those no older than this."),
  paused: z.boolean().optional().describe("Starts no run at its times. Default false."),
});

export const scheduleSchema = withTraits(
  z.strictObject({
    ...ruleSchema.shape,
    task: taskSchema.optional().describe("The task to run."),
    workflow: workflowSchema.optional().describe("The workflow to run."),
    ref: definitionRef.optional().describe("The definition to run: `NAME`, or `NAME@VERSION`."),
    inputs: withTraits(jsonObject, { expressions: true }).optional().describe("Values for the inputs of `ref`."),
  }),
  {
    expressions: false,
    misplaced: (key) =>
      key in taskSchema.shape
        ? "it belongs under task"
        : key in workflowSchema.shape
          ? "it belongs under workflow"
          : undefined,
  },
);

export type ScheduleSpec = z.infer<typeof ruleSchema> & Pick<NodeTemplate, "task" | "workflow" | "ref" | "inputs">;
