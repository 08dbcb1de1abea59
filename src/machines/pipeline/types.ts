import type { Failure } from "../../spec/failure.js";
import type { PipelineSpec } from "../../spec/pipeline.js";
import type { WorkerProblem } from "../../spec/verdict.js";
import type { Outcome } from "../execution.js";
import type { StandingEvent } from "../standing.js";

export interface Scaling {
  stream: string;
  consumer: string;
  min: number;
  max: number;
  messagesPerWorker: number;
  idleAfterMs: number;
}

export interface Trouble {
  reason: string;
  message: string;
}

/** The Deployment as we last wrote it. Any other generation is somebody's edit. */
export interface Written {
  name: string;
  uid: string;
  generation: number;
  graceMs: number;
}

export interface PipelineContext {
  createdAt: number;
  startedAt?: number;
  deletedAt?: number;
  finishedAt?: number;
  /** Its workers carry it, so that those of an earlier one are told apart. */
  version: number;
  scaling?: Scaling;
  /** What it wants while it is not paused. */
  replicas: number;
  /** With `scaling`: the backlog has been read since the last update. */
  measured: boolean;
  /** Counts the changes that the Deployment has to follow, so that each is an effect of its own. */
  round: number;
  applied?: { round: number; at: number; deployment?: Written };
  /** Why the cluster has not taken this round's Deployment yet. */
  refusal?: Trouble;
  unreadable?: Trouble;
  ready: number;
  problem?: WorkerProblem;
  /** Since when it has had this problem, or with none, has had ready workers. */
  since?: number;
  /** That has lasted for long enough to count. */
  lasted: boolean;
  /** What made it crash. It stays until the workers are healthy again. */
  crash?: Trouble;
  failure?: Failure;
  outcome?: Outcome;
}

export type PipelineEvent =
  | StandingEvent<PipelineSpec>
  | { type: "applied"; round: number; deployment?: Written }
  | ({ type: "applyDelayed"; round: number } & Trouble)
  | { type: "applyFailed"; round: number; failure: Failure }
  /** A live read has shown the Deployment of that round to be changed or gone. */
  | { type: "drifted"; round: number }
  | { type: "workersSeen"; version: number; ready: number; problem?: WorkerProblem }
  | { type: "autoscaled"; version: number; replicas: number; backlog: number }
  | { type: "backlogUnreadable"; version: number; message: string }
  | { type: "scaled"; parallelism: number }
  | { type: "workersRemoved" };
