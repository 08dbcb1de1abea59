import * as z from "zod";
import { instant, jsonValue } from "./fields.js";
import { LIMITS } from "./limits.js";

/** With `uid`, a command cannot reach a later run of the same name. */
const target = { uid: z.string().max(64).optional() };

const reason = z.string().max(LIMITS.messageCharacters).optional();

/** It has one of `approve` and `value`. `by` is the sender's own word, which nothing verifies. */
const signalSchema = z.strictObject({
  approve: z.boolean().optional(),
  value: jsonValue.optional(),
  by: z.string().max(200).optional(),
  reason,
});

export type Signal = z.infer<typeof signalSchema>;

export const commandSchema = z.discriminatedUnion("type", [
  // With `force`, a workflow's `finally` nodes are stopped too.
  z.strictObject({ type: z.literal("abort"), reason, force: z.boolean().optional(), ...target }),
  z.strictObject({ type: z.literal("signal"), node: z.string().min(1).max(4096), ...signalSchema.shape, ...target }),
  z.strictObject({ type: z.literal("delete"), ...target }),
  // A definition and a run may have the same name.
  z.strictObject({ type: z.literal("deleteDefinition") }),
  z.strictObject({
    type: z.literal("backfill"),
    from: instant,
    to: instant,
    parallelism: z.int().min(1).max(LIMITS.backfillParallelism).optional(),
    ...target,
  }),
  z.strictObject({ type: z.literal("cancelBackfill"), ...target }),
  z.strictObject({ type: z.literal("pause"), ...target }),
  z.strictObject({ type: z.literal("resume"), ...target }),
  z.strictObject({ type: z.literal("scale"), parallelism: z.int().min(1), ...target }),
]);

export type Command = z.infer<typeof commandSchema>;
