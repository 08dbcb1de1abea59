import { posix } from "node:path";
import { asText } from "../../spec/checking/conform.js";
import { REFERENCE_PREFIX, type Collected, type StagePlan } from "../../spec/files.js";
import { stringifyJson, type Json, type JsonObject } from "../../spec/json.js";
import { Problem, quote, within } from "../../spec/problem.js";
import type { Settings } from "../settings.js";
import { readGiven } from "../values/given.js";
import { placeOf } from "../values/to-literal.js";
import { kindOf, withoutNone, type FlyteType, type Types } from "../values/types.js";

/* A raw container has a file for each input, and writes one for each output, as it does under Flyte's co-pilot. */

type Raw = NonNullable<Settings["raw"]>;

export function isStored(type: FlyteType): boolean {
  return ["file", "directory"].includes(kindOf(withoutNone(type)));
}

/** `values` has what the command's `{{.inputs.NAME}}` stands for. */
export function stageRaw(
  raw: Raw,
  { inputs: types, outputs }: Settings,
  inputs: JsonObject,
  packed: Uint8Array,
): Pick<StagePlan, "documents" | "in" | "out"> & { values: JsonObject } {
  const plan = {
    documents: {} as StagePlan["documents"],
    in: {} as StagePlan["in"],
    values: { ...inputs },
    out: outputPaths(raw.outputs, outputs),
  };
  if (raw.inputs === "") return plan;
  for (const [name, value] of Object.entries(inputs)) {
    const path = posix.join(raw.inputs, name);
    const place = isStored(types[name]!) ? placeOf(value) : undefined;
    if (place === undefined) plan.documents[`FLYTE_INPUT_${name}`] = { name: path, content: asText(value) };
    else if (place.startsWith(REFERENCE_PREFIX)) [plan.in[path], plan.values[name]] = [place, path];
    else throw new Problem(`a raw container gets only files of the data store, not ${quote(place)}; upload it`, [name]);
  }
  // JSON is YAML too.
  const content = raw.format === "pb" ? packed : stringifyJson(plan.values);
  plan.documents.FLYTE_INPUTS = { name: posix.join(raw.inputs, `inputs.${raw.format}`), content };
  return plan;
}

export function outputPaths(directory: string, outputs: Types): Record<string, string> {
  return directory === ""
    ? {}
    : Object.fromEntries(Object.keys(outputs).map((name) => [name, posix.join(directory, name)]));
}

export function readRaw(
  directory: string,
  outputs: Types,
  { references }: Collected,
  contentOf: (name: string) => Uint8Array | undefined,
): JsonObject {
  const read = (name: string, type: FlyteType): Json => {
    const path = posix.join(directory, name);
    const found = isStored(type) ? references[name] : contentOf(path);
    if (found === undefined) throw new Problem(`the container did not write ${path}`);
    return typeof found === "string" ? found : readGiven(Buffer.from(found).toString().trim(), type, (place) => place);
  };
  return Object.fromEntries(
    Object.entries(outputs).map(([name, type]) => [name, within([name], () => read(name, type))]),
  );
}
