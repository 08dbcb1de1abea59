import { createHash } from "node:crypto";
import type { CachePolicy } from "../../machines/cache.js";
import { WORKING_DIRECTORY_ANNOTATION } from "../../spec/document.js";
import { referencesOf } from "../../spec/expressions/check.js";
import { PermanentError } from "../../spec/failure.js";
import { canonicalJson, type JsonObject } from "../../spec/json.js";
import { renderTask } from "../../spec/render.js";
import { definitionsUsedBy } from "../../spec/workflow/definition.js";
import { podTemplateOf } from "../effects/build.js";
import { scopesOf } from "../effects/scope.js";
import { cachedIndex, substanceOf, valuesRead } from "../effects/substance.js";
import type { Job } from "../host/job.js";

/** A hash of all that the execution's result follows from. */
export async function cacheKey(job: Job, policy: CachePolicy): Promise<string> {
  const { document, settings, namespace } = job.run.accepted;
  const matter = job.execution.is("task")
    ? await taskMatter(job as Job<"task">, policy)
    : await workflowMatter(job as Job<"workflow">, policy);
  // On the local backend, the directory decides what `python train.py` is.
  const surroundings = [settings.defaults?.env, document.metadata.annotations?.[WORKING_DIRECTORY_ANNOTATION]];
  return createHash("sha256")
    .update(canonicalJson([namespace, policy.version, matter, ...surroundings.map((each) => each ?? null)]))
    .digest("hex")
    .slice(0, 32);
}

async function taskMatter(job: Job<"task">, { ignoreInputs }: CachePolicy): Promise<unknown> {
  const { execution } = job;
  const template = execution.unit.task!;
  const { scope, inputs = {} } = await scopesOf(job).task(execution);
  const task = renderTask(template, { ...scope, attempt: 0 });
  const { inputs: _inputs, ...written } = substanceOf(template);
  const seen = without(scope.inputs as JsonObject, ignoreInputs);
  // An ignored input may be spliced into any field, so there the key has the text and the other values that it reads.
  const substance =
    ignoreInputs.length === 0
      ? substanceOf(task)
      : [written, valuesRead(written, { ...scope, inputs: seen }, () => false)];
  return {
    substance,
    inputs: Object.fromEntries(Object.entries(inputs).filter(([name]) => !ignoreInputs.includes(name))),
    podTemplate: (await podTemplateOf(job, task))?.template?.spec,
    index: cachedIndex(execution, task),
  };
}

async function workflowMatter(
  { services, run, execution }: Job<"workflow">,
  { ignoreInputs }: CachePolicy,
): Promise<unknown> {
  const { workflow, plan, definitions = execution.unit.definitions } = execution.context;
  const { nodes, finally: final, templates, outputs } = workflow!;
  const written = {
    workflow: { nodes, final, templates, outputs },
    definitions: Object.entries(definitionsUsedBy({ workflow }, definitions)).map(([ref, { spec }]) => [ref, spec]),
  };
  const readsTime = referencesOf(written).some(
    ([name, field = "scheduledTime"]) => name === "run" && field === "scheduledTime",
  );
  return {
    ...written,
    scheduledTime: readsTime ? run.variables.scheduledTime : undefined,
    inputs: without(await services.values.readOutputs(plan!.inputs), ignoreInputs),
  };
}

function without(inputs: JsonObject, ignored: string[]): JsonObject {
  const unknown = ignored.find((name) => !Object.hasOwn(inputs, name));
  if (unknown !== undefined)
    throw new PermanentError("InputInvalid", `cache.ignoreInputs: there is no input "${unknown}"`);
  return Object.fromEntries(Object.entries(inputs).filter(([name]) => !ignored.includes(name)));
}
