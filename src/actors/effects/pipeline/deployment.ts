import type { PipelineContext, Written } from "../../../machines/pipeline/types.js";
import { buildPod } from "../../../plugins/pod/build.js";
import { WORKING_DIRECTORY_ANNOTATION } from "../../../spec/document.js";
import { PermanentError } from "../../../spec/failure.js";
import { DEPLOYMENT, INSTALLATION_LABEL, POD, VERSION_LABEL, type Deployment } from "../../../spec/kubernetes.js";
import { workerOf, type PipelineSpec } from "../../../spec/pipeline.js";
import { renderTask } from "../../../spec/render.js";
import { clip } from "../../../spec/text.js";
import { backoff } from "../../backoff.js";
import type { Job } from "../../host/job.js";
import { sleep } from "../../ports/clock.js";
import { ClusterError, type ResourceRef } from "../../ports/cluster.js";
import type { Accepted } from "../../run/records.js";
import type { Run } from "../../run/run.js";
import type { Services } from "../../services.js";
import { checkServiceAccounts, podTemplateOf } from "../build.js";
import { nameWithin, runLabels } from "../identity.js";
import { refusalOf } from "../refusal.js";
import { workersOf } from "./workers.js";
import { checkStoreAccess } from "../store-guard.js";

type PipelineJob = Job<"pipeline">;

/** One committed state. */
interface Wanted {
  accepted: Accepted;
  context: PipelineContext;
  paused: boolean;
}

const DEFAULT_GRACE_MS = 30_000;
/** Its controller writes its status all the time, so a conflict is no news. */
const QUIET_CONFLICTS = 5;
/** Past the workers' grace period. What is left after it is the cluster's to finish, and the sweep's. */
const REMOVAL_MS = 60_000;
/** With a surge, a rollout would wait for ever where no GPU or quota is spare. */
const STRATEGY = { type: "RollingUpdate", rollingUpdate: { maxSurge: 0, maxUnavailable: "25%" } };

export function deploymentRef({ id }: Run): ResourceRef {
  return { ...DEPLOYMENT, namespace: id.namespace, name: nameWithin(id, "") };
}

export function watchWorkers({ watcher }: Services, { id }: Run): void {
  for (const kind of [POD, DEPLOYMENT]) watcher.watch(kind, id.namespace);
}

/** Makes the Deployment what this round wants, however long the cluster takes to accept it. */
export async function applyWorkers(job: PipelineJob, round: number): Promise<void> {
  const { services, run, execution, signal } = job;
  const workers = workersOf(execution);
  const wanted = await job.read(() => ({
    accepted: run.accepted,
    context: execution.context,
    paused: execution.status.paused!,
  }));
  if (wanted.context.round !== round) return;
  watchWorkers(services, run);
  for (let failures = 0; !signal.aborted; failures++) {
    const result = await services.api
      .run("launch", run.id.uid, signal, () => write(job, wanted))
      .then(
        (resource) => ({ resource }),
        (error: unknown) => ({ error }),
      );
    if ("resource" in result) {
      const { resource } = result;
      if (resource) workers.noteDeployment({ resource });
      return job.update((send) => {
        send({ type: "applied", round, deployment: resource && describe(resource) });
        // Its hints may have been faster than the answer.
        const seen = workers.report(execution.context);
        if (seen) send(seen);
        if (workers.suspectsDrift(execution.context)) send({ type: "drifted", round });
      });
    }
    if (signal.aborted) return;
    const refusal = refusalOf(result.error);
    if (refusal.reason === "Permanent")
      return job.send({
        type: "applyFailed",
        round,
        failure: { ...refusal.failure, message: clip(refusal.failure.message) },
      });
    const isConflict = result.error instanceof ClusterError && result.error.status === 409;
    if (!isConflict || failures >= QUIET_CONFLICTS)
      await job.send({ type: "applyDelayed", round, reason: refusal.reason, message: clip(refusal.message) });
    await sleep(services.clock, backoff(failures, 50, 5000), signal);
  }
}

/** Waits for the workers to have gone too, which a deletion in the foreground tells. */
export async function removeWorkers(job: PipelineJob): Promise<void> {
  const { services, run, execution, signal } = job;
  const { api, cluster, clock } = services;
  const { applied, deletedAt } = execution.context;
  const ref = deploymentRef(run);
  const removeOnce = async (): Promise<boolean> => {
    const live = await cluster.read(ref).catch((error: unknown) => {
      // What cannot be read was never created. If it was after all, it is a stray and goes on sight.
      if (applied?.deployment || refusalOf(error).reason === "ApiUnavailable") throw error;
    });
    if (!live || isForeign(live as Deployment, services)) return true;
    if (!live.metadata.deletionTimestamp) return !(await cluster.delete({ ...ref, uid: live.metadata.uid! }));
    return clock.now() > deletedAt! + (applied?.deployment?.graceMs ?? DEFAULT_GRACE_MS) + REMOVAL_MS;
  };
  for (let looks = 0; !(await api.run("urgent", run.id.uid, signal, removeOnce)); looks++)
    await sleep(clock, backoff(looks, 50, 1000), signal);
  await job.send({ type: "workersRemoved" });
}

/** Writing what is there already changes nothing, so nothing has to be compared. */
async function write(job: PipelineJob, wanted: Wanted): Promise<Deployment | undefined> {
  const { services, run, signal } = job;
  const { cluster } = services;
  const built = wanted.context.failure ? undefined : await build(job, wanted);
  const live = (await cluster.read(deploymentRef(run))) as Deployment | undefined;
  signal.throwIfAborted();
  if (!live) return built && ((await cluster.create(built)) as Deployment);
  const { name, deletionTimestamp } = live.metadata;
  if (isForeign(live, services)) {
    if (!built) return undefined;
    throw new PermanentError("NameConflict", `Deployment ${name} is another installation's`, "system");
  }
  if (deletionTimestamp)
    throw new ClusterError(409, `Deployment ${name} is being deleted, and is made again once it has gone`);
  const metadata = { ...live.metadata, labels: { ...live.metadata.labels, ...built?.metadata.labels } };
  // A version that has failed cannot be built, so its pause only stops the workers that are there.
  return (await cluster.replace({
    ...DEPLOYMENT,
    metadata,
    spec: built?.spec ?? { ...live.spec, replicas: 0 },
  })) as Deployment;
}

async function build(
  job: PipelineJob,
  { accepted: { document, settings }, context, paused }: Wanted,
): Promise<Deployment> {
  const { services, run } = job;
  const task = renderTask(workerOf(document.spec as PipelineSpec), { run: run.variables }, "Always");
  const { metadata, spec } = buildPod({
    task,
    run: { ...run.id, labels: document.metadata.labels ?? {} },
    defaults: settings.defaults ?? {},
    podTemplate: await podTemplateOf(job, task, `${run.id.uid}/${context.version}`),
  }).pod;
  checkServiceAccounts(spec, run.id.namespace, services.config);
  checkStoreAccess(spec, services.config);
  const matchLabels = runLabels(run.id, services.installation);
  const labels = { ...metadata.labels, ...matchLabels, [VERSION_LABEL]: String(context.version) };
  const directory = document.metadata.annotations?.[WORKING_DIRECTORY_ANNOTATION];
  const annotations = { ...metadata.annotations, ...(directory && { [WORKING_DIRECTORY_ANNOTATION]: directory }) };
  const { namespace, name } = deploymentRef(run);
  return {
    ...DEPLOYMENT,
    metadata: { namespace, name, labels },
    spec: {
      replicas: paused ? 0 : context.replicas,
      selector: { matchLabels },
      strategy: STRATEGY,
      revisionHistoryLimit: 0,
      template: { metadata: { labels, annotations }, spec },
    },
  };
}

/** Its name holds a hash of the run's uid, so it is ours even where somebody has taken our labels off. */
function isForeign({ metadata }: Deployment, { installation }: Services): boolean {
  return (metadata.labels?.[INSTALLATION_LABEL] ?? installation) !== installation;
}

function describe({ metadata, spec }: Deployment): Written {
  const seconds = spec.template.spec.terminationGracePeriodSeconds;
  return {
    name: metadata.name!,
    uid: metadata.uid!,
    generation: metadata.generation!,
    graceMs: seconds === undefined ? DEFAULT_GRACE_MS : seconds * 1000,
  };
}
