// What the inspector draws. Import only types from here where zod is not wanted.
import * as z from "zod";
import { jsonObject, jsonValue } from "./fields.js";
import { briefSummarySchema, executionSummarySchema, nodePhaseSchema } from "./summary-schema.js";

const text = z.string();
const count = z.int().min(0);
const epochMs = z.number().describe("Milliseconds since 1970.");
const recordNumber = count.describe("A position in the run's log.");

const span = z.object({
  kind: z.enum(["waiting", "starting", "running"]),
  from: epochMs,
  to: epochMs.optional().describe("Absent while it lasts."),
  failed: z.boolean().optional(),
});

const lane = z
  .object({ path: text, label: text, depth: count, phase: nodePhaseSchema, spans: z.array(span) })
  .meta({ id: "Lane" });

const grid = z.object({
  cells: text.describe(
    "A character for each child: `.` not admitted, `w` waiting, `s` starting, `r` running, `f` failed, `a` aborted, " +
      "`-` skipped, `k` kept by a recovery, and `0` to `3` succeeded, from quick to slow.",
  ),
  names: z.array(text).optional().describe("Of a workflow's nodes."),
  medianMs: z.number().optional().describe("How long a success ran."),
  stragglers: z.array(z.object({ key: text, ms: z.number(), running: z.boolean() })),
});

export const sceneSchema = z.object({
  run: briefSummarySchema,
  records: count.optional().describe("How many the run's log had."),
  path: text,
  machine: text.optional().describe("The id of its statechart, where that is known."),
  isShard: z.boolean().optional(),
  execution: executionSummarySchema.optional().describe("Absent where it has not been admitted."),
  phase: nodePhaseSchema.optional().describe("Also of a node or a shard that has no execution."),
  plugin: z.object({ id: text, version: count, state: jsonValue }).optional(),
  containers: z.array(text).optional().describe("Those that have logs, the primary first."),
  grid: grid.optional().describe("Of an array, and of a workflow too large for a graph."),
  timeline: z.array(lane),
  omittedLanes: count.optional(),
});

const step = z
  .object({
    n: recordNumber,
    at: epochMs,
    path: text,
    type: text,
    from: text.optional(),
    to: text,
    failed: z.boolean().optional(),
  })
  .meta({ id: "Step" });

const transitions = z
  .array(z.object({ from: text, to: text, event: text }))
  .describe("The root state's name is empty, and so is the event of a transition that needs none.");

export const travelSchema = z.object({
  last: recordNumber,
  stops: z.array(recordNumber).describe("The records that concern the execution, or an even sample of them."),
  marks: z.array(step).describe("Its failures and the commands that it got, or an even sample of them."),
  steps: z.array(step).describe("Its records around the moment."),
  visited: z.array(text).describe("The states that it has been in."),
  taken: transitions,
  latest: transitions.describe("Those that led to its state."),
  moment: step
    .extend({
      event: jsonObject,
      changes: z.array(z.object({ field: text, before: jsonValue.optional(), after: jsonValue.optional() })),
      effects: z.array(text),
      deadline: z.object({ name: text, at: epochMs }).optional(),
    })
    .optional()
    .describe("The record asked for with `at`."),
});

export const viewSchema = sceneSchema
  .extend({
    why: z.object({ cause: text, evidence: z.array(text), next: z.array(text) }).optional(),
    travel: travelSchema.optional().describe("Absent until the log has been read."),
    reading: count.optional().describe("While the log is being read: how many records have been."),
    faults: z.array(text).optional().describe("Damage to the log, and where its replay diverges or stops."),
  })
  .meta({ id: "View" });

export const givenSchema = z.object({
  inputs: jsonObject.optional(),
  item: jsonValue.optional().describe("Of a shard."),
  written: jsonValue.optional().describe("The task or the gate as its document has it."),
  unknown: text.optional().describe("Why the inputs cannot be given."),
});

export const submittedSchema = z.object({
  source: z.enum(["live", "rebuilt"]).describe("Read from the cluster, or built again from the document."),
  resource: jsonObject,
});

export type Span = z.infer<typeof span>;
export type Lane = z.infer<typeof lane>;
export type Grid = z.infer<typeof grid>;
export type Scene = z.infer<typeof sceneSchema>;
export type Step = z.infer<typeof step>;
export type Travel = z.infer<typeof travelSchema>;
export type Moment = NonNullable<Travel["moment"]>;
export type View = z.infer<typeof viewSchema>;
export type Given = z.infer<typeof givenSchema>;
export type Submitted = z.infer<typeof submittedSchema>;
