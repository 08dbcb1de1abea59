import { z } from "zod";
import { LIMITS } from "./limits.js";

/** With `uid`, a command cannot reach a later run of the same name. */
const target = { uid: z.string().max(64).optional() };

export const commandSchema = z.discriminatedUnion("type", [
  z.strictObject({ type: z.literal("abort"), reason: z.string().max(LIMITS.messageCharacters).optional(), ...target }),
  z.strictObject({ type: z.literal("pause"), ...target }),
  z.strictObject({ type: z.literal("resume"), ...target }),
  z.strictObject({ type: z.literal("scale"), parallelism: z.int().min(1), ...target }),
]);

export type Command = z.infer<typeof commandSchema>;
