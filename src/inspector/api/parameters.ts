import * as z from "zod";
import { dnsLabel } from "../../spec/fields.js";

export const RUN = "/api/runs/{namespace}/{name}";

export const inNamespace = z.object({ namespace: dnsLabel });
export const named = inNamespace.extend({ name: dnsLabel });

export const whole = z.coerce.number().int().min(0);
export const flag = z.enum(["true", "false"]).transform((text) => text === "true");

export const atPath = z.strictObject({
  path: z
    .string()
    .max(4096)
    .default("")
    .describe("Node names and shard indexes joined by slashes, such as `score/12`. Default: the run's own execution."),
});

export function commaList<Item>(item: z.ZodType<Item, string>): z.ZodType<Item[], string> {
  return z
    .string()
    .transform((text) => text.split(","))
    .pipe(z.array(item));
}
