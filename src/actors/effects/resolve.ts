import { planOf } from "../../machines/array/plan.js";
import { cachePolicyOf } from "../../machines/cache.js";
import { graphIn } from "../../machines/workflow/changes.js";
import { GENERATOR } from "../../machines/workflow/types.js";
import { optionalMs, type Duration } from "../../spec/duration.js";
import { PermanentError, type Failure } from "../../spec/failure.js";
import { stringifyJson, type JsonObject } from "../../spec/json.js";
import { LIMITS } from "../../spec/limits.js";
import { checkGenerated } from "../../spec/read.js";
import { renderField, renderPolicy } from "../../spec/render.js";
import { taskSchema } from "../../spec/task.js";
import { clip } from "../../spec/text.js";
import {
  nodeSchema,
  workflowSchema,
  workflowSettingsSchema,
  type Gate,
  type WorkflowSettings,
} from "../../spec/workflow/schema.js";
import type { Job } from "../host/job.js";
import { taskPolicy } from "../run/births.js";
import type { ExecutionEvent } from "../run/records.js";
import { mapsNode } from "../run/unit.js";
import { executionKey } from "./identity.js";
import { keepNodes, keepShards } from "./recovery.js";
import { failureOfError } from "./refusal.js";
import { scopesOf } from "./scope.js";

/* Machines evaluate nothing. They are told the results, which the log then holds. */

const DECISIONS_AT_ONCE = 250;

/** Sends what `evaluate` gives, or an event of that type with its failure. */
export async function resolve(
  job: Job,
  evaluate: () => Promise<ExecutionEvent>,
  type: "unresolvable" | "gatherFailed" = "unresolvable",
): Promise<void> {
  await job.send(await evaluate().catch((error: unknown) => ({ type, failure: failureOrThrow(error) })));
}

function failureOrThrow(error: unknown): Failure {
  if (error instanceof PermanentError) return failureOfError(error);
  throw error;
}

export function resolvePolicy(job: Job<"task">): Promise<void> {
  return resolve(job, async () => {
    const template = job.execution.unit.task!;
    const fields = renderPolicy(template, (await scopesOf(job).task(job.execution)).scope);
    return { type: "policyResolved", policy: taskPolicy(template, fields, job.run.accepted.settings.limits) };
  });
}

export function resolveArray(job: Job<"array">): Promise<void> {
  return resolve(job, async () => {
    const { run, execution } = job;
    const scopes = scopesOf(job);
    const items = await scopes.items(execution);
    const plan = planOf(items.fields, items.count, run.accepted.settings.limits);
    checkRoom(job, plan.size);
    const template = mapsNode(execution.unit) ? {} : execution.unit.task!;
    const deadline = renderField(template, taskSchema, "deadline", await scopes.array(execution)) as
      Duration | undefined;
    return {
      type: "planned",
      plan: { ...plan, deadlineMs: optionalMs(deadline), kept: await keepShards(job, plan.size) },
    };
  });
}

export function resolveGate(job: Job<"gate">): Promise<void> {
  return resolve(job, async () => {
    const gate = renderField(
      job.execution.unit.node,
      nodeSchema,
      "gate",
      await scopesOf(job).outer(job.execution),
    ) as Gate;
    if (gate.fail !== undefined) throw new PermanentError("GateFailed", gate.fail);
    const prompt = gate.approve ?? gate.prompt;
    const plan = {
      sleepMs: optionalMs(gate.sleep),
      type: gate.value,
      prompt: prompt && clip(prompt),
      timeoutMs: optionalMs(gate.timeout),
    };
    if (plan.sleepMs === undefined && job.execution.unit.node.gate!.sleep !== undefined) {
      throw new PermanentError("ExpressionError", "gate.sleep: must be a duration, not null");
    }
    return { type: "opened", plan };
  });
}

/** Checks what a dynamic step's task gave as any submitted workflow is checked. */
export function expand(job: Job<"workflow">): Promise<void> {
  return resolve(job, async () => {
    const { services, run, execution } = job;
    const { outcome } = run.childOf(execution, GENERATOR)!.status;
    if (outcome?.phase !== "Succeeded") throw new Error("the task of a dynamic step has not succeeded");
    const workflow = checkGenerated(await services.values.readOutputs(outcome.outputs));
    // What the run has pinned already stays pinned.
    const definitions = await services.definitions.pin(run.id.namespace, { workflow }, execution.unit.definitions);
    if (Buffer.byteLength(stringifyJson([workflow, definitions])) > LIMITS.pinnedBytes) {
      throw new PermanentError(
        "WorkflowInvalid",
        `with its definitions, the workflow is larger than ${LIMITS.pinnedBytes / 1024} KiB`,
      );
    }
    return { type: "expanded", workflow, definitions };
  });
}

export function bind(job: Job<"workflow">): Promise<void> {
  return resolve(job, async () => {
    const { services, run, execution } = job;
    const workflow = execution.context.workflow!;
    checkRoom(job, graphIn(execution.context).size);
    const inputs = await scopesOf(job).inputs(execution);
    const scope = { run: run.variables, inputs };
    const settings = Object.fromEntries(
      workflowSettingsSchema
        .keyof()
        .options.map((field) => [field, renderField(workflow, workflowSchema, field, scope)]),
    ) as WorkflowSettings;
    const plan = {
      inputs: await services.values.keepOutputs(`${executionKey(run.id, execution.path)}/inputs.json`, inputs),
      parallelism: settings.parallelism ?? run.accepted.settings.limits.parallelism,
      failFast: settings.failFast ?? true,
      deadlineMs: optionalMs(settings.deadline),
      cache: cachePolicyOf(settings.cache),
      kept: await keepNodes(job),
    };
    return { type: "bound", plan };
  });
}

/** A failure ends the batch, so that the record stays small. */
export async function decide(job: Job<"workflow">, round: number): Promise<void> {
  const { execution } = job;
  const scopes = scopesOf(job);
  const results: (boolean | Failure)[] = [];
  for (const name of execution.context.progress.undecided.take(DECISIONS_AT_ONCE)) {
    const { template, isFinal } = graphIn(execution.context).get(name)!;
    const evaluate = async (): Promise<boolean> =>
      renderField(
        template,
        nodeSchema,
        "when",
        await scopes.within(execution, template.when, isFinal),
        true,
      ) as boolean;
    results.push(await evaluate().catch(failureOrThrow));
    if (typeof results.at(-1) !== "boolean") break;
  }
  await job.send({ type: "decided", round, results });
}

export function evaluateOutputs(job: Job<"workflow">): Promise<void> {
  const { services, run, execution } = job;
  const workflow = execution.context.workflow!;
  const evaluate = async (): Promise<ExecutionEvent> => {
    const scope = await scopesOf(job).within(execution, workflow.outputs, false);
    const outputs = (renderField(workflow, workflowSchema, "outputs", scope) ?? {}) as JsonObject;
    return {
      type: "gathered",
      outputs: await services.values.keepOutputs(`${executionKey(run.id, execution.path)}/outputs.json`, outputs),
    };
  };
  return resolve(job, evaluate, "gatherFailed");
}

/** Dynamic steps can make each other, so nothing but this bounds a run. */
function checkRoom({ run, execution }: Job, children: number): void {
  if (run.depthOf(execution) >= LIMITS.executionDepth) {
    throw new PermanentError(
      "TooDeep",
      `workflows and arrays may be nested ${LIMITS.executionDepth} deep, across child runs too`,
    );
  }
  if (run.size + children > LIMITS.executions) {
    throw new PermanentError(
      "TooManyExecutions",
      `a run may have ${LIMITS.executions} executions; use batchSize, or child runs`,
    );
  }
}
