import * as z from "zod";
import { DURATION_PATTERN, durationMs } from "./duration.js";
import type { Json, JsonObject } from "./json.js";
import { parseQuantity, QUANTITY_PATTERN } from "./quantity.js";

/** What reading and rendering must know about a field, and zod has no word for. */
export interface Traits {
  /** How errors describe a good value. */
  expected?: string;
  /** Shown to whoever writes a value of another form. */
  example?: string;
  /** Whether `${{ }}` is evaluated from here down. */
  expressions?: boolean;
  /** Kubernetes expands `$(VAR)` in it. */
  expanded?: boolean;
  /** A null here is a value, where in any other named field it leaves the field out. */
  keepsNull?: boolean;
  /** Passed on to Kubernetes, so it may have fields that we have never heard of. */
  kubernetes?: "pod" | "manifest" | "part";
  /** Advice for fields that people write here, but that belong elsewhere. */
  misplaced?: (key: string) => string | undefined;
  /** Picks the schema by what is written, where a value has several forms that are all maps. */
  variant?: (written: unknown) => object;
}

export const traits = z.registry<Traits>();

export function withTraits<Schema extends z.ZodType>(schema: Schema, added: Traits): Schema {
  const copy = schema.clone();
  traits.add(copy, added);
  return copy;
}

export const DNS_LABEL = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;

export const dnsLabel = z
  .string()
  .regex(DNS_LABEL, "must be at most 63 lower-case letters, digits and dashes, with no dash at either end");

const A_DURATION = "a duration such as 90s, 10m or 1h30m";
const LONGEST_DURATION = "3650d";

function durationFrom(leastMs: number): z.ZodType<string | number, string | number> {
  const inRange = [
    z.refine<string | number>(
      (value) => durationMs(value) >= leastMs,
      leastMs ? "must be more than zero" : "must be zero or more",
    ),
    z.refine<string | number>(
      (value) => durationMs(value) <= durationMs(LONGEST_DURATION),
      `must be at most ${LONGEST_DURATION}`,
    ),
  ];
  const text = z.string().regex(DURATION_PATTERN, { error: `must be ${A_DURATION}`, abort: true });
  return withTraits(z.union([text.check(...inRange), z.number().check(...inRange)]), { expected: A_DURATION });
}

export const duration = durationFrom(0);
export const positiveDuration = durationFrom(1);

export const instant = z.iso.datetime({ offset: true, error: "must be a time such as 2027-01-31T12:00:00Z" });

const A_QUANTITY = "a quantity such as 2, 500m or 4Gi";
const isQuantity = z.refine<string | number>((value) => parseQuantity(value) !== undefined, `must be ${A_QUANTITY}`);

export const quantity = withTraits(
  z.union([z.string().check(isQuantity).meta({ pattern: QUANTITY_PATTERN.source }), z.number().check(isQuantity)]),
  {
    expected: A_QUANTITY,
  },
);

export const textMap = z.record(z.string(), z.string());
export const expandedText = withTraits(z.string(), { expanded: true });
export const jsonValue = z.unknown() as z.ZodType<Json, Json>;
export const jsonObject = z.record(z.string(), jsonValue);

export function kubernetesObject(kind: Traits["kubernetes"] = "part"): z.ZodType<JsonObject, JsonObject> {
  return withTraits(jsonObject, { kubernetes: kind });
}

const LABEL_WORD = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
const LABEL_RULE = 'at most 63 letters, digits, "-", "_" and ".", with a letter or digit at each end';

export const qualifiedName = z
  .string()
  .regex(
    new RegExp(`^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?${LABEL_WORD}$`),
    `must be ${LABEL_RULE}, after an optional prefix such as "example.com/"`,
  );

export const RESERVED_MESSAGE = 'must be outside "sortie.dev/", which Sortie keeps for itself';

export function isReserved(key: string): boolean {
  return key.startsWith("sortie.dev/");
}

const unreservedName = qualifiedName.refine((key) => !isReserved(key), RESERVED_MESSAGE);
const labelValue = z.string().regex(new RegExp(`^(${LABEL_WORD})?$`), `must be ${LABEL_RULE}`);

/** A value that Kubernetes would refuse is made safe when the pod is built. */
export const labels = z.record(unreservedName, z.string());
export const annotations = z.record(unreservedName, z.string());
export const nodeSelector = z.record(qualifiedName, labelValue);

export const variableName = z.string().regex(/^[ -<>-~]+$/, 'must be a variable name: printable ASCII with no "="');

export const env = z.union([
  z.record(variableName, expandedText),
  z.array(
    withTraits(
      z.strictObject({
        name: variableName.describe("The variable's name."),
        value: expandedText.optional().describe("Its value."),
        valueFrom: kubernetesObject().optional().describe("Where Kubernetes takes its value from."),
      }),
      { example: "{ name: NAME, value: VALUE }" },
    ),
  ),
]);

export const quantities = z.record(qualifiedName, quantity);

export const resources = z.strictObject({
  requests: quantities.optional().describe("What the scheduler sets aside."),
  limits: quantities.optional().describe("The most that the container may use."),
  claims: z.array(kubernetesObject()).optional().describe("Resource claims of the pod that the container uses."),
});

export const tolerations = z.array(kubernetesObject());
