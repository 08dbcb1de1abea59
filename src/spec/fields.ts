import { z } from "zod";
import { DURATION_PATTERN } from "./duration.js";
import type { Json } from "./json.js";

export const dnsLabel = z
  .string()
  .regex(
    /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/,
    "must be at most 63 lower-case letters, digits and dashes, with no dash at either end",
  );

export const duration = z.union([
  z.string().regex(DURATION_PATTERN, "must be a duration such as 90s, 10m or 1h30m"),
  z.number().nonnegative(),
]);

export const quantity = z.union([z.string(), z.number()]);
export const textMap = z.record(z.string(), z.string());
export const jsonValue = z.unknown() as z.ZodType<Json, Json>;
export const jsonObject = z.record(z.string(), jsonValue);

export const env = z.union([
  textMap,
  z.array(z.strictObject({ name: z.string(), value: z.string().optional(), valueFrom: jsonObject.optional() })),
]);

export const resources = z.strictObject({
  requests: z.record(z.string(), quantity).optional(),
  limits: z.record(z.string(), quantity).optional(),
  claims: z.array(jsonObject).optional(),
});

export const tolerations = z.array(jsonObject);
