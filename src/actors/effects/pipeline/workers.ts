import { isApplied } from "../../../machines/pipeline/health.js";
import type { PipelineContext, PipelineEvent } from "../../../machines/pipeline/types.js";
import { judgeDeployment, judgeWorker, mostTelling, type WorkerVerdict } from "../../../plugins/pod/worker.js";
import type { Pod, Resource } from "../../../spec/kubernetes.js";
import type { WorkerProblem } from "../../../spec/verdict.js";
import type { Hint } from "../../ports/hints.js";
import type { Execution } from "../../run/execution.js";

interface SeenPod {
  version: number;
  revision: number;
  notedAt: number;
  /** Absent once it is going or gone. It is kept for a while, so that a late hint does not bring it back. */
  verdict?: WorkerVerdict;
}

interface SeenDeployment {
  revision: number;
  uid: string;
  generation: number;
  isGoing: boolean;
  problem?: WorkerProblem;
}

const tables = new WeakMap<Execution, Workers>();

export function workersOf(pipeline: Execution<"pipeline">): Workers {
  return tables.getOrInsertComputed(pipeline, () => new Workers(pipeline.context.applied === undefined));
}

/** A list and a watch run side by side, so the later hint may be the older one. */
const revisionOf = ({ metadata }: Resource): number => Number(metadata.resourceVersion);

/** What has been seen of one pipeline's pods and Deployment. Only what it adds up to is logged. */
export class Workers {
  private readonly pods = new Map<string, SeenPod>();
  private deployment: SeenDeployment | undefined;

  /** After a restart it is not whole until a list has ended, and says nothing until then. */
  constructor(private isWhole: boolean) {}

  notePod({ resource, gone }: Hint, version: number, now: number): void {
    const revision = revisionOf(resource);
    if (!gone && revision < (this.pods.get(resource.metadata.uid!)?.revision ?? 0)) return;
    const verdict = gone ? undefined : judgeWorker(resource as Pod);
    this.pods.set(resource.metadata.uid!, { version, revision: gone ? Infinity : revision, notedAt: now, verdict });
  }

  /** A list that began then has ended, and those are the pods that were seen since. */
  noteList(beganAt: number, seen: ReadonlySet<string>): void {
    for (const [uid, { notedAt }] of this.pods) if (notedAt < beganAt && !seen.has(uid)) this.pods.delete(uid);
    this.isWhole = true;
  }

  noteDeployment({ resource, gone }: Hint): void {
    const { uid, generation, deletionTimestamp } = resource.metadata;
    const revision = revisionOf(resource);
    if (revision < (this.deployment?.revision ?? 0)) return;
    const isGoing = gone === true || deletionTimestamp !== undefined;
    this.deployment = { revision, uid: uid!, generation: generation!, isGoing, problem: judgeDeployment(resource) };
  }

  /** Only a live read can make sure. */
  suspectsDrift(context: PipelineContext): boolean {
    const [seen, written] = [this.deployment, context.applied?.deployment];
    if (!seen || !written || !isApplied(context)) return false;
    return seen.isGoing || seen.uid !== written.uid || seen.generation !== written.generation;
  }

  report(context: PipelineContext): PipelineEvent | undefined {
    if (!this.isWhole) return undefined;
    const { version, replicas, problem: known } = context;
    let ready = 0;
    const problems: WorkerProblem[] = [];
    for (const { version: its, verdict } of this.pods.values()) {
      if (its !== version || !verdict) continue;
      ready += Number(verdict.ready);
      // The one that is in the log goes first, so that many pods with one problem make one record.
      if (verdict.problem) problems[verdict.problem.pod === known?.pod ? "unshift" : "push"](verdict.problem);
    }
    const isShort = ready < replicas && isApplied(context);
    const problem = mostTelling([...problems, isShort ? this.deployment?.problem : undefined]);
    return { type: "workersSeen", version, ready, problem };
  }
}
