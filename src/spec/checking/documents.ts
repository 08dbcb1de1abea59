import type { z } from "zod";
import { commandSchema, type Command } from "../command.js";
import { configSchema, type Config } from "../config.js";
import { API_VERSION, documentSchema, RECOVERS_ANNOTATION, type Document } from "../document.js";
import { checkExpressions, namesOf } from "../expressions/check.js";
import { dnsLabel } from "../fields.js";
import { isJsonObject, stringifyJson, type Json, type JsonObject } from "../json.js";
import { LIMITS } from "../limits.js";
import { describeValue, listed, Problem, quote, within } from "../problem.js";
import { Unquoted } from "../reading/scalars.js";
import { exceedsBytes, tooLarge } from "../reading/source.js";
import { conform } from "./conform.js";
import { exactlyOne } from "./rules.js";
import { shapeOf } from "./schema-shapes.js";
import { DATA } from "./shape.js";
import { checkTask, RUN_VARIABLES } from "./task.js";

/* Each takes a value as written, and gives it checked or throws a `Problem`. */

const HEADER = `"apiVersion: ${API_VERSION}" and "kind: Task"`;

export function checkDocumentValue(written: unknown, itemsFollow = false): Document {
  checkHeader(written);
  const value = conform(written, shapeOf(documentSchema)) as { metadata: JsonObject; spec: JsonObject };
  if (exceedsBytes(stringifyJson(value), LIMITS.documentBytes)) throw tooLarge("as JSON, the document");
  exactlyOne(value.metadata, ["name", "generateName"], ["metadata"]);
  const document = value as unknown as Document;
  checkRecovers(document.metadata.annotations?.[RECOVERS_ANNOTATION]);
  if (itemsFollow) {
    const { size: _size, storedItems: _stored, ...array } = isJsonObject(value.spec.array) ? value.spec.array : {};
    value.spec.array = { ...array, items: [] };
  }
  within(["spec"], () => checkTask(value.spec, RUN_VARIABLES));
  return document;
}

/** First, because the fields of some other kind of file are not worth a complaint each. */
function checkHeader(written: unknown): void {
  if (!isMap(written)) throw new Problem(`a document is a map that starts with ${HEADER}`);
  const [apiVersion, kind] = [textAt(written, "apiVersion"), textAt(written, "kind")];
  if (!apiVersion || !kind) return;
  if (kind === "Task" && !apiVersion.startsWith("tekton.dev/")) return;
  if (apiVersion.startsWith("sortie.dev/")) throw new Problem(`must be "Task", not ${quote(kind)}`, ["kind"]);
  throw new Problem(`${adviceFor(apiVersion, kind)} of a document with ${HEADER}`, ["kind"]);
}

function adviceFor(apiVersion: string, kind: string): string {
  if (kind === "Pod") return "this is a plain Pod; put its spec under spec.pod";
  if (apiVersion.startsWith("argoproj.io/")) return "this is for Argo; put a template's image and command in the spec";
  return `this is a Kubernetes ${quote(kind)}; put it under spec.resource.manifest`;
}

function checkRecovers(value: string | undefined): void {
  if (value === undefined) return;
  const name = /^([^/]*)\/[\w-]{1,64}$/.exec(value)?.[1];
  if (dnsLabel.safeParse(name).success) return;
  throw new Problem(`must be a run's NAME/UID, not ${quote(value)}`, ["metadata", "annotations", RECOVERS_ANNOTATION]);
}

const LOG_LINK_VARIABLES = namesOf([
  "namespace",
  "run",
  "uid",
  "pod",
  "node",
  "attempt",
  "index",
  "startedAt",
  "finishedAt",
  "startedAtMs",
  "finishedAtMs",
]);

export function checkConfig(written: unknown): Config {
  const value = conform(written, shapeOf(configSchema)) as JsonObject;
  if (isJsonObject(value.store)) exactlyOne(value.store, ["directory", "s3"], ["store"]);
  const config = value as Config;
  config.logLinks?.forEach(({ url }, index) =>
    within(["logLinks", index, "url"], () => checkExpressions(url, LOG_LINK_VARIABLES)),
  );
  return config;
}

const COMMANDS = new Map<string, z.ZodType>(commandSchema.options.map((option) => [option.shape.type.value, option]));

export function checkCommand(written: unknown): Command {
  if (!isMap(written)) throw new Problem('a command is a map, such as {"type": "abort"}');
  const type = textAt(written, "type");
  const schema = COMMANDS.get(type ?? "");
  if (schema) return conform(written, shapeOf(schema)) as Command;
  const expected = `must be ${listed([...COMMANDS.keys()].map(quote), "or")}`;
  throw new Problem(type === undefined ? expected : `${expected}, not ${describeValue(type)}`, ["type"]);
}

export function checkValue(written: unknown): Json {
  return conform(written, DATA);
}

function isMap(written: unknown): written is Record<string, unknown> {
  return isJsonObject(written) && !(written instanceof Unquoted);
}

function textAt(written: Record<string, unknown>, key: string): string | undefined {
  const value = written[key];
  return value instanceof Unquoted ? value.written : typeof value === "string" ? value : undefined;
}
