import type { PodDefaults } from "../spec/config.js";
import type { Failure } from "../spec/failure.js";
import type { Collected, CollectPlan, StagePlan, StoreView } from "../spec/files.js";
import type { PodTemplate, Resource } from "../spec/kubernetes.js";
import type { RunId } from "../spec/summary.js";
import type { Task } from "../spec/task.js";
import type { Evidence, Failed, Success, Verdict } from "../spec/verdict.js";

export interface BuildContext {
  /** With its expressions evaluated. A plugin's own settings are in `with`. */
  task: Task;
  run: RunId & { labels: Record<string, string> };
  /** The name that the resource will have. */
  name: string;
  /** From 0, counting both kinds of retry. */
  attempt: number;
  /** In an array. */
  index?: number;
  /** Of the earlier attempts, oldest first. */
  failures: Failure[];
  /** The system has failed this task before, and no system retry is left after this attempt. */
  lastSystemRetry: boolean;
  /** Those in force when the run was accepted. */
  defaults: PodDefaults;
  /** The one that the task names, or else the default one if the namespace has it. */
  podTemplate?: PodTemplate;
  /** Whether there is a data store, without which no files can be staged. */
  hasStore: boolean;
  /** With a data store. It is for paths that go into a document, where `$(SORTIE_FILES)` would not be expanded. */
  view?: StoreView;
}

export interface Built<State> {
  /** The host sets its name and namespace, and adds its own labels, annotations and finalizer. */
  resource: Resource;
  state: State;
  /** Only for a pod. */
  files?: StagePlan;
}

export interface Judgement<State> {
  verdict: Verdict;
  /** Whether something of it runs, or may yet. A retry and a token's release wait until nothing does. */
  active: boolean;
  evidence?: Evidence;
  /** Where it has changed. */
  state?: State;
}

/**
 * Maps a task to a Kubernetes resource, and that resource to a verdict. Every method is pure: the host does the I/O.
 * `State` is JSON, at most 16 KiB. It belongs to one attempt, and the log keeps it with `stateVersion`.
 */
export interface Plugin<State = unknown> {
  id: string;
  stateVersion: number;
  /** By the version that each one starts from: `1` turns a state of version 1 into one of version 2. */
  migrations?: Record<number, (state: never) => unknown>;

  /** Throwing fails the task for good, with the code of a `PermanentError` or else `BuildFailed`. */
  build(context: BuildContext): Built<State>;

  /** Called for every sighting, which may be late or repeated. `now` is in epoch milliseconds. */
  judge(resource: Resource, state: State, now: number): Judgement<State>;

  /** Turns files into the outcome, after a `succeeded` verdict that has no outputs. */
  collect?: {
    plan(state: State): CollectPlan;
    read(files: Collected, state: State): Required<Success> | Failed;
  };
}

export function definePlugin<State>(plugin: Plugin<State>): Plugin<State> {
  return plugin;
}
