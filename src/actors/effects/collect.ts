import { PermanentError } from "../../spec/failure.js";
import type { Pod, Resource } from "../../spec/kubernetes.js";
import type { Failed, Verdict } from "../../spec/verdict.js";
import type { Job } from "../host/job.js";
import { attemptIdOf, placeOf, refOf } from "./identity.js";
import { failureOfError } from "./refusal.js";
import { asRunFault, failureOf, judge, pluginOf } from "./sighting.js";

/** Reads the outputs of an attempt that has succeeded, and stores them first where they are too large for the log. */
export async function collect(job: Job<"task">, attempt: number): Promise<void> {
  const place = placeOf(attemptIdOf(job, attempt));
  const verdict = await readOutcome(job, attempt).catch((error: unknown): Failed => {
    if (error instanceof PermanentError) return { phase: "permanent-failure", ...failureOfError(error) };
    throw error;
  });
  if (verdict.phase === "succeeded") {
    const outputs = await job.services.values.keepOutputs(
      `${place.execution}/outputs-${attempt}.json`,
      verdict.outputs ?? {},
    );
    await job.send({ type: "collected", attempt, outputs });
  } else {
    const failed = "code" in verdict ? verdict : lost("the resource changed before its outputs were read");
    await job.send({ type: "collectFailed", attempt, ...failureOf(failed) });
  }
}

async function readOutcome(job: Job<"task">, number: number): Promise<Verdict> {
  const { services, run, execution, signal } = job;
  const logged = execution.context.plugin!;
  const attempt = execution.context.attempts[number]!;
  const ref = refOf(run.id.namespace, attempt.resource!);
  const readLive = async (): Promise<Resource | undefined> => {
    const found = await services.api.run("urgent", run.id.uid, signal, () => services.cluster.read(ref));
    return found?.metadata.uid === ref.uid ? found : undefined;
  };
  if (attempt.outputsIn === "resource") {
    const resource = await readLive();
    return resource
      ? judge(services, logged, resource).verdict
      : lost(`${ref.name} vanished before its outputs were read`);
  }
  const { dataStore } = services;
  const collector = pluginOf(services, logged).collect;
  if (!dataStore || !collector)
    return lost("the data store or the plugin that its outputs need has left the configuration");
  const plan = asRunFault(logged, () => collector.plan(logged.state));
  const readPod = readLive as () => Promise<Pod | undefined>;
  const files = await dataStore.collect(placeOf(attemptIdOf(job, number)), plan, { readPod, signal });
  return "lost" in files ? lost(files.lost) : asRunFault(logged, () => collector.read(files, logged.state));
}

function lost(message: string): Failed {
  return { phase: "retryable-failure", code: "Lost", blame: "system", message };
}
