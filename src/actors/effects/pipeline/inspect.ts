import { isApplied } from "../../../machines/pipeline/health.js";
import { POD, type Pod, type Resource } from "../../../spec/kubernetes.js";
import type { RunId } from "../../../spec/summary.js";
import type { Job } from "../../host/job.js";
import { sleep } from "../../ports/clock.js";
import { listAll } from "../../ports/cluster.js";
import type { Services } from "../../services.js";
import { pipelineOf, runLabels } from "../identity.js";
import { deploymentRef } from "./deployment.js";
import { workersOf } from "./workers.js";

/** Another controller that wants the Deployment otherwise is answered at this pace, not in a tight loop. */
const RESTORE_SPACING_MS = 1000;

/** A live read, which is the only thing that can say that the Deployment was changed or has gone. */
export async function inspectDeployment({ services, run, execution, signal, ...job }: Job<"pipeline">): Promise<void> {
  const { api, cluster, clock, installation } = services;
  const context = await job.read(() => execution.context);
  const written = context.applied?.deployment;
  if (!written || !isApplied(context)) return;
  await sleep(clock, context.applied!.at + RESTORE_SPACING_MS - clock.now(), signal);
  const live = await api.run("urgent", run.id.uid, signal, () => cluster.read(deploymentRef(run)));
  if (live) workersOf(execution).noteDeployment({ resource: live });
  const isIntact = ({ metadata }: Resource): boolean =>
    metadata.uid === written.uid && metadata.generation === written.generation && !metadata.deletionTimestamp;
  if (!live || !isIntact(live) || pipelineOf(live, installation)?.uid !== run.id.uid)
    await job.send({ type: "drifted", round: context.round });
}

/** Before a deadline, since the hints may be behind. */
export async function inspectWorkers({ services, run, execution, signal, ...job }: Job<"pipeline">): Promise<void> {
  const { api, clock } = services;
  const workers = workersOf(execution);
  const beganAt = clock.now();
  const pods = await api.run("urgent", run.id.uid, signal, () => listWorkers(services, run.id));
  for (const { pod, version } of pods) workers.notePod({ resource: pod }, version, clock.now());
  workers.noteList(beganAt, new Set());
  await job.update((send) => void send(workers.report(execution.context)!));
}

export async function listWorkers(
  { cluster, installation }: Services,
  id: RunId,
): Promise<{ pod: Pod; version: number }[]> {
  const workers = [];
  for await (const pod of listAll(cluster, { ...POD, namespace: id.namespace, labels: runLabels(id, installation) }))
    workers.push({ pod: pod as Pod, version: pipelineOf(pod, installation)?.version ?? 0 });
  return workers;
}
