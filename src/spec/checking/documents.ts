import type { z } from "zod";
import { commandSchema, type Command } from "../command.js";
import { configSchema, type Config } from "../config.js";
import {
  API_VERSION,
  documentSchemas,
  KINDS,
  RECOVERS_ANNOTATION,
  SCHEDULED_TIME_ANNOTATION,
  type Document,
  type Kind,
} from "../document.js";
import { checkExpressions, namesOf } from "../expressions/check.js";
import { dnsLabel, instant } from "../fields.js";
import { isJsonObject, stringifyJson, type Json, type JsonObject } from "../json.js";
import { LIMITS } from "../limits.js";
import { describeValue, listed, Problem, quote, within } from "../problem.js";
import { Unquoted } from "../reading/scalars.js";
import { exceedsBytes, tooLarge } from "../reading/source.js";
import { isStanding } from "../summary.js";
import { isReference, workflowSchema, type WorkflowTemplate } from "../workflow/schema.js";
import { conform } from "./conform.js";
import { exactlyOne } from "./rules.js";
import { shapeOf } from "./schema-shapes.js";
import { DATA } from "./shape.js";
import { checkPipeline, checkSchedule } from "./standing.js";
import { checkTask, RUN_VARIABLES } from "./task.js";
import { checkDefinition, checkWorkflow, refuseWhole } from "./workflow.js";

/* Each takes a value as written, and gives it checked or throws a `Problem`. */

const HEADER = `"apiVersion: ${API_VERSION}" and "kind: Task"`;

export function checkDocumentValue(written: unknown, itemsFollow = false): Document {
  const { own, reference = own } = documentSchemas[kindOf(written)];
  const value = conform(written, shapeOf(isReference((written as JsonObject).spec) ? reference : own)) as {
    metadata: JsonObject;
    spec: JsonObject;
  };
  if (exceedsBytes(stringifyJson(value), LIMITS.documentBytes)) throw tooLarge("as JSON, the document");
  exactlyOne(value.metadata, ["name", "generateName"], ["metadata"]);
  refuseWhole(value, ["spec"]);
  const document = value as unknown as Document;
  checkRecovers(document.metadata.annotations?.[RECOVERS_ANNOTATION]);
  checkScheduledTime(document.metadata.annotations?.[SCHEDULED_TIME_ANNOTATION]);
  if (isStanding(document) && document.metadata.annotations?.[RECOVERS_ANNOTATION] !== undefined)
    throw new Problem(`a ${document.kind} recovers no run`, ["metadata", "annotations", RECOVERS_ANNOTATION]);
  if (itemsFollow) {
    if (document.kind !== "Task" || isReference(document.spec))
      throw new Problem("--items is for a task; give a workflow its items as an input", ["kind"]);
    const { size: _size, storedItems: _stored, ...array } = isJsonObject(value.spec.array) ? value.spec.array : {};
    value.spec.array = { ...array, items: [] };
  }
  if (document.kind === "Definition" && document.metadata.name === undefined) {
    throw new Problem("a definition is found by its name, so it needs name", ["metadata", "generateName"]);
  }
  within(["spec"], () => checkSpec(document));
  return document;
}

function checkSpec({ kind, spec }: Document): void {
  if (kind === "Definition") checkDefinition(spec);
  else if (kind === "Pipeline") checkPipeline(spec);
  else if (kind === "Schedule") checkSchedule(spec);
  else if (isReference(spec)) within(["inputs"], () => checkExpressions(spec.inputs, RUN_VARIABLES));
  else if (kind === "Workflow") checkWorkflow(spec as WorkflowTemplate);
  else checkTask(spec as JsonObject, RUN_VARIABLES);
}

/** What a dynamic step's task gave: a workflow's spec, or a whole document. */
export function checkGeneratedValue(outputs: JsonObject): WorkflowTemplate {
  const isDocument = outputs.kind === "Workflow" && isJsonObject(outputs.spec);
  if (exceedsBytes(stringifyJson(outputs), LIMITS.documentBytes)) throw tooLarge("as JSON, the workflow");
  const workflow = conform(isDocument ? outputs.spec : outputs, shapeOf(workflowSchema)) as unknown as WorkflowTemplate;
  checkWorkflow(workflow);
  return workflow;
}

/** First, because the fields of some other kind of file are not worth a complaint each. */
function kindOf(written: unknown): Kind {
  if (!isMap(written) || (written.apiVersion ?? written.kind) === undefined)
    throw new Problem(`a document is a map that starts with ${HEADER}`);
  const [apiVersion, kind = "Task"] = [textAt(written, "apiVersion"), textAt(written, "kind")];
  const known = KINDS.find((each) => each === kind);
  if (known && Object.keys(written).every((key) => !/^api/i.test(key)))
    throw new Problem(`is required; add "apiVersion: ${API_VERSION}"`, ["apiVersion"]);
  if (known && !/^(tekton\.dev|argoproj\.io)\//.test(apiVersion ?? "")) return known;
  if (!apiVersion || apiVersion.startsWith("sortie.dev/")) {
    throw new Problem(`must be ${listed(KINDS.map(quote), "or")}, not ${quote(kind)}`, ["kind"]);
  }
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

function checkScheduledTime(value: string | undefined): void {
  const issue = value === undefined ? undefined : instant.safeParse(value).error?.issues[0];
  if (issue) throw new Problem(issue.message, ["metadata", "annotations", SCHEDULED_TIME_ANNOTATION]);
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
  if (isMap(written) && written.apiVersion !== undefined)
    throw new Problem("this is a document, which `sortie run` takes, and not an engine's configuration");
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
  if (schema) {
    const command = conform(written, shapeOf(schema)) as JsonObject;
    if (type === "signal") exactlyOne(command, ["approve", "value"], []);
    return command as Command;
  }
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
