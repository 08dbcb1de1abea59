import { createHash } from "node:crypto";
import { shapeOf } from "../../spec/checking/schema-shapes.js";
import type { Shape } from "../../spec/checking/shape.js";
import {
  documentSchemas,
  RESOURCE_ANNOTATION,
  WORKING_DIRECTORY_ANNOTATION,
  type Document,
} from "../../spec/document.js";
import type { Rejection } from "../../spec/events.js";
import { referencesIn } from "../../spec/expansion.js";
import { canonicalJson, isJsonObject, stringifyJson, type Json, type JsonObject } from "../../spec/json.js";
import type { Resource } from "../../spec/kubernetes.js";
import { LIMITS } from "../../spec/limits.js";
import { listed, Problem, quote, type Path } from "../../spec/problem.js";
import { checkDocument, DocumentError } from "../../spec/read.js";
import { isStanding } from "../../spec/summary.js";
import { definitionRef, isReference } from "../../spec/workflow/schema.js";

const LAST_APPLIED_ANNOTATION = "kubectl.kubernetes.io/last-applied-configuration";
const NAME_CHARACTERS = 63;
const SUFFIX_CHARACTERS = 6;

const hashOf = (text: string): string => createHash("sha256").update(text).digest("hex");

/** Of what an edit must change to count. The labels of a pipeline or a schedule go on to its later pods. */
export function specDigestOf(resource: Resource): string {
  const labels = isStanding(resource) ? resource.metadata.labels : undefined;
  return hashOf(canonicalJson({ spec: resource.spec, labels })).slice(0, 16);
}

/** What its run may be called: as it is itself, or where another run has that name, after its uid too. */
export function runNamesOf({ metadata }: Resource): string[] {
  const stem = metadata.name!.slice(0, NAME_CHARACTERS - SUFFIX_CHARACTERS - 1);
  return [metadata.name!, `${stem}-${hashOf(metadata.uid!).slice(0, SUFFIX_CHARACTERS)}`];
}

/** The document that the resource's author wrote, or why that cannot be run or is no longer known. */
export function documentOf(resource: Resource): Document | Rejection {
  const { metadata, status: _status, ...rest } = resource;
  const { name, namespace, uid, labels } = metadata;
  const {
    [LAST_APPLIED_ANNOTATION]: _applied,
    [WORKING_DIRECTORY_ANNOTATION]: _directory,
    ...own
  } = metadata.annotations ?? {};
  const annotations = { ...own, [RESOURCE_ANNOTATION]: `${uid}/${specDigestOf(resource)}` };
  const written = { ...rest, metadata: { name, namespace, labels, annotations } };
  try {
    refuseBooleanKeys(written, []);
    const document = checkDocument(written);
    const schemas = documentSchemas[document.kind];
    const schema = (isReference(document.spec) && schemas.reference) || schemas.own;
    const spec = restore(document.spec as Json, resource.spec as Json, shapeOf(schema.shape.spec), ["spec"]);
    return { ...document, spec } as Document;
  } catch (error) {
    if (!(error instanceof Problem || error instanceof DocumentError)) throw error;
    return { code: "InvalidDocument", message: error instanceof Problem ? error.describe() : error.message };
  }
}

/** The definitions that a spec may use. A `ref` in the user's own data is among them. */
export function definitionsIn(value: unknown, names = new Set<string>(), depth = 0): Set<string> {
  if (typeof value !== "object" || value === null || depth > LIMITS.documentDepth) return names;
  const { data: ref } = definitionRef.safeParse((value as JsonObject).ref);
  if (ref !== undefined) names.add(ref.split("@")[0]!);
  for (const inner of Object.values(value)) definitionsIn(inner, names, depth + 1);
  return names;
}

/** First, because other errors would only be its consequences. */
function refuseBooleanKeys(value: unknown, path: Path): void {
  if (typeof value !== "object" || value === null || path.length > LIMITS.documentDepth) return;
  for (const [key, inner] of Object.entries(value)) {
    if (key === "true" || key === "false") {
      const words = key === "true" ? "y, Y, yes and on" : "n, N, no and off";
      throw new Problem(`has the key ${key}, which is what kubectl makes of ${words}; put that key in quotes`, path);
    }
    refuseBooleanKeys(inner, [...path, Array.isArray(value) ? Number(key) : key]);
  }
}

/** Puts back what kubectl's YAML has lost of a checked value, and refuses it where that cannot be done. */
function restore(checked: Json, written: Json | undefined, general: Shape, path: Path): Json {
  const shape = general.variant?.(written) ?? general;
  if (Array.isArray(checked))
    return checked.map((item, index) => restore(item, (written as Json[])[index], shape.items!, [...path, index]));
  if (isJsonObject(checked)) {
    const keys = Object.keys(checked);
    const isEnv = keys.length > 1 && keys.every((key) => shape.fields!.shapeOf(key).expanded);
    return Object.fromEntries(
      (isEnv ? inOrderOfUse(checked as Record<string, string>, path) : keys).map((key) => [
        key,
        restore(checked[key]!, (written as JsonObject | null)?.[key], shape.fields!.shapeOf(key), [...path, key]),
      ]),
    );
  }
  if (typeof checked !== "string" || typeof written === "string" || written === null) return checked;
  const example = typeof written === "boolean" ? "yes into true and no into false" : "1.10 into 1.1 and 010 into 8";
  throw new Problem(`must be text, not ${stringifyJson(written)}; put it in quotes, as kubectl turns ${example}`, path);
}

/** kubectl sorts a map's keys, and `$(VAR)` sees only what comes before it. */
function inOrderOfUse(env: Record<string, string>, path: Path): string[] {
  const names = Object.keys(env);
  const needs = new Map(names.map((name) => [name, 0]));
  const users = new Map<string, string[]>(names.map((name) => [name, []]));
  for (const name of names) {
    for (const used of new Set(referencesIn(env[name]!))) {
      if (used !== name && users.get(used)?.push(name)) needs.set(name, needs.get(name)! + 1);
    }
  }
  const order = names.filter((name) => needs.get(name) === 0);
  for (const name of order) {
    for (const user of users.get(name)!) if (needs.set(user, needs.get(user)! - 1).get(user) === 0) order.push(user);
  }
  if (order.length === names.length) return order;
  const stuck = names.filter((name) => needs.get(name)! > 0);
  const culprits = listed(stuck.slice(0, 5).map(quote), "and");
  throw new Problem(`the order of ${culprits} matters, and kubectl has lost it; write env as a list`, path);
}
