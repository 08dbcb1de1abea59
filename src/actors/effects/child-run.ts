import type { Outcome } from "../../machines/execution.js";
import { inline } from "../../machines/execution.js";
import { API_VERSION, RECOVERS_ANNOTATION, type Document } from "../../spec/document.js";
import { PermanentError } from "../../spec/failure.js";
import type { JsonObject } from "../../spec/json.js";
import { asLiteral, renderInputs } from "../../spec/render.js";
import type { RunId, Summary } from "../../spec/summary.js";
import { definitionsUsedBy } from "../../spec/workflow/definition.js";
import type { Job } from "../host/job.js";
import { CommitTooLarge } from "../host/run-host.js";
import { digestOf } from "../intake/naming.js";
import type { Accepted, ExecutionEvent } from "../run/records.js";
import { nameWithin } from "./identity.js";
import { counterpartsOf } from "./recovery.js";
import { failureOfError } from "./refusal.js";
import { scopesOf } from "./scope.js";
import { endOf, findSpawned, spawn, spawnedUid } from "./spawn.js";

type ChildRunJob = Job<"childRun">;

/** It follows from the parent and the node, so that starting it again finds the same run. */
function childOf({ run, execution }: ChildRunJob): RunId {
  const { path } = execution;
  return { namespace: run.id.namespace, name: nameWithin(run.id, path), uid: spawnedUid(run.id, path) };
}

export async function startChildRun(job: ChildRunJob): Promise<void> {
  const child = childOf(job);
  try {
    const holder = await spawn(job, await acceptanceOf(job, child));
    if (holder && holder.uid !== child.uid) {
      throw new PermanentError("NameConflict", `the run ${child.name} exists and is not this node's`, "system");
    }
    await job.send({ type: "childRunStarted", name: child.name, uid: child.uid });
  } catch (thrown) {
    const error =
      thrown instanceof CommitTooLarge
        ? new PermanentError(
            "InputTooLarge",
            "a child run's inputs must fit in its document; pass a file, or run it inline",
          )
        : thrown;
    if (!(error instanceof PermanentError)) throw error;
    await job.send({ type: "childRunEnded", outcome: { phase: "Failed", failure: failureOfError(error) } });
  }
}

async function acceptanceOf(job: ChildRunJob, child: RunId): Promise<Accepted> {
  const { run, execution } = job;
  const { node, definitions, workflow } = execution.unit;
  const { document: parent, settings } = run.accepted;
  const scopes = scopesOf(job);
  // Inputs that do not fit fail this node, rather than a run made for nothing.
  await scopes.inputs(execution);
  const inputs = asLiteral(renderInputs(node, await scopes.outer(execution))) as JsonObject;
  const earlier = (await counterpartsOf(job))?.before.execution.context.child;
  const { [RECOVERS_ANNOTATION]: _own, ...annotations } = parent.metadata.annotations ?? {};
  if (earlier) annotations[RECOVERS_ANNOTATION] = `${earlier.name}/${earlier.uid}`;
  const document: Document = {
    apiVersion: API_VERSION,
    kind: workflow ? "Workflow" : "Task",
    metadata: { name: child.name, labels: parent.metadata.labels, annotations },
    spec: { ref: node.ref!, inputs },
  };
  return {
    type: "accepted",
    ...child,
    document,
    digest: digestOf(document),
    settings,
    definitions: definitionsUsedBy(node, definitions),
    parent: { name: run.id.name, uid: run.id.uid, node: execution.path, depth: run.depthOf(execution) + 1 },
  };
}

/** Passes on the abort or pause that the node's state calls for, and waits for the child's end. */
export async function followChildRun(job: ChildRunJob, round: number): Promise<void> {
  const child = childOf(job);
  const known = await findSpawned(job, child.name);
  if (known?.uid !== child.uid) return job.send({ type: "childRunEnded", outcome: gone(child) });
  const summary = await endOf(job, child.name, round > 0 ? () => directiveOf(job) : undefined);
  if (summary) await job.send({ type: "childRunEnded", outcome: outcomeOf(summary) });
}

function directiveOf({ run, execution }: ChildRunJob): ExecutionEvent {
  const { aborted, forced, paused } = execution.context;
  if (aborted)
    return { type: "abortRequested", reason: `its parent ${run.id.name} stopped it`, force: forced || undefined };
  return { type: paused ? "paused" : "resumed" };
}

function outcomeOf({ name, phase, outputs, storedOutputs, failure }: Summary): Outcome {
  if (phase === "Succeeded") return { phase, outputs: storedOutputs ?? inline(outputs) };
  if (!failure)
    return {
      phase: "Failed",
      failure: { code: "ChildRunAborted", blame: "user", message: `the child run ${name} was aborted` },
    };
  const { code, blame, message, node } = failure;
  return {
    phase: "Failed",
    failure: { code, blame, message: `the child run ${name} failed${node ? ` at ${node}` : ""}: ${message}` },
  };
}

function gone({ name }: RunId): Outcome {
  return { phase: "Failed", failure: { code: "Lost", blame: "system", message: `the child run ${name} is gone` } };
}
