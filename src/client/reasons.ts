import type { CacheSummary } from "../spec/summary.js";

export interface Reason {
  meaning: string;
  next: string;
}

const CHECK_IMAGE = "Check the image's name and tag, and the pod's `imagePullSecrets`.";

/** Every failure code. docs/failures.md is made from this table and the next. */
export const FAILURES = table({
  Error: [
    "The command exited with a code other than 0.",
    "Fix the command, or set `retries` if it fails only at times.",
  ],
  StartError: [
    "The command could not be started.",
    "Check that the program in `command` exists and is executable, that each argument is an item of its own, and that `workingDir` exists.",
  ],
  ContainerCannotRun: [
    "The container runtime could not run the command.",
    "Check that the program in `command` is in the image and is executable.",
  ],
  OOMKilled: [
    "A container passed its memory limit.",
    "Raise `resources.limits.memory`, or let retries grow it with `onOOM: { max: 32Gi }` and `retries`.",
  ],
  Evicted: [
    "The pod passed its own limit on local storage.",
    "Raise `resources.limits.ephemeral-storage`, or the `sizeLimit` of its `emptyDir`.",
  ],
  TimedOut: ["An attempt ran for longer than `timeout`.", "Raise `timeout`, or look in the logs for where it hung."],
  QueueTimeout: [
    "An attempt did not start running within `queueTimeout`.",
    "Remove what it waited for, or raise `queueTimeout`.",
  ],
  DeadlineExceeded: [
    "The task or workflow passed its `deadline`, or the pod its `activeDeadlineSeconds`.",
    "Raise the deadline. `deadline` counts waiting and retries too.",
  ],
  Interrupted: [
    "The pod was preempted, evicted, deleted or killed, or its node went away.",
    "Raise `systemRetries`, and use `checkpoint: true` so that an attempt can go on from the last.",
  ],
  Lost: [
    "The pod vanished before its outcome was known.",
    "Find what removes pods by force, or raise `systemRetries`.",
  ],

  InvalidImageName: ["The image reference is malformed.", "Correct `image`."],
  ImagePullBackOff: [
    "The image could not be pulled. It is a wait at first, and a failure after 3 minutes.",
    CHECK_IMAGE,
  ],
  ErrImageNeverPull: [
    "The node lacks the image, and the pull policy is `Never`.",
    "Load the image onto the nodes, or change `imagePullPolicy`.",
  ],
  CreateContainerConfigError: [
    "The container's settings cannot be met. It is a wait at first, and a failure after 3 minutes.",
    "Create the Secret, ConfigMap or key that the message names, or correct the reference.",
  ],
  CreateContainerError: [
    "The runtime cannot create the container. It is a wait at first, and a failure after 3 minutes.",
    "Correct what the message names. An image with no entry point needs a `command`.",
  ],
  PrimaryContainerNotFound: [
    "The pod has no container of the primary's name, or has several and names none.",
    "Set `primaryContainer` to one of the pod's containers.",
  ],
  InvalidPod: ["The pod that the task describes is malformed.", "Correct the field that the message names."],
  MemoryNotSet: ["`onOOM` has no memory to multiply.", "Set `resources.limits.memory`."],
  PodTemplateNotFound: [
    "The namespace has no PodTemplate of that name.",
    "Create it in the run's namespace, or correct `podTemplate`.",
  ],

  InvalidResource: [
    "The API server found the pod or resource invalid or too large, or the local backend cannot honour it.",
    "Correct what the message names.",
  ],
  CreateRefused: [
    "The API server refuses to create the pod. It is a wait at first, and a failure after 30 seconds.",
    "Check that the namespace exists, and the engine's permissions and the admission policies there.",
  ],
  QuotaTooSmall: [
    "The pod asks for more than the namespace's whole quota.",
    "Lower `resources`, or have the ResourceQuota raised.",
  ],
  NameConflict: [
    "Something that is not this attempt's has the pod's name.",
    "Delete that object, or submit the task as a new run.",
  ],
  NotAllowed: [
    "The configuration does not allow the pod's service account, its reach into the store, or the kind of a `resource`.",
    "Use one of `serviceAccounts` or `resourceKinds` in the engine's configuration, or have it added. Pass files with `files.in`.",
  ],
  UnknownPool: [
    "The configuration has no pool of that name.",
    "Choose one that `sortie pools` shows, or add it to `pools` in the configuration.",
  ],
  PoolTooSmall: [
    "The task asks for more tokens than it can ever get.",
    "Ask for fewer `pool.tokens`, or grow the pool with `sortie pools POOL --size N`.",
  ],

  ExpressionError: [
    "An expression failed, or gave a value that its field does not take.",
    "Correct the expression that the message names, or its inputs.",
  ],
  UnknownPlugin: [
    "The engine has no plugin with that id.",
    "Correct `plugin`, or add its module to `plugins` in the configuration.",
  ],
  BuildFailed: [
    "The plugin threw while it built the resource.",
    "Check the task's `with` against what the plugin expects.",
  ],
  ResourceFailed: [
    "The `failureWhen` condition of a `resource` task came true.",
    "Look at the events and the pods of that object.",
  ],

  OutputInvalid: [
    "`$SORTIE_OUTPUT` is not one JSON object, or a file output cannot be kept.",
    'Write a JSON object such as `{"result": 1}` there, or nothing.',
  ],
  OutputTooLarge: [
    "The outputs pass 64 MiB, or 4 KiB where there is no data store.",
    "Write large results as files and name them in `files.out`, which needs a `store` in the configuration.",
  ],
  OutputMissing: [
    "The task did not write a file that `files.out` names.",
    "Write it under `$SORTIE_FILES`, or take it out of `files.out`.",
  ],
  InputMissing: [
    "A file in `files.in`, or something else that the run builds on, is no longer stored.",
    "Run the task that makes the file, and use the reference from its outputs.",
  ],
  InputTooLarge: [
    "`inputs` is too large to reach the pod without a data store.",
    "Set `store` in the configuration, or pass less.",
  ],
  InvalidReference: [
    "A value in `files.in` is no file reference of the run's namespace.",
    "Use a reference from the outputs of a run in the same namespace.",
  ],
  InvalidFiles: [
    "A path in `files` cannot be used.",
    "Correct the path. One that is relative to `$SORTIE_FILES` works on every backend.",
  ],
  StoreRequired: [
    "The task uses files or a checkpoint, and the engine has no data store.",
    "Set `store` in the engine's configuration.",
  ],
  StoreNotMounted: [
    "The pod had another volume than the one that holds the engine's store directory.",
    "Make `store.directory.volume` the same storage on every node and in every namespace, then recover the run.",
  ],

  TooManyShards: ["The array has more than 1,000,000 shards.", "Set `array.batchSize`, or split it into several runs."],
  TooFewShards: [
    "`array.minSuccesses` is more than the array has shards.",
    "Lower `array.minSuccesses`, or use `array.minSuccessRatio`.",
  ],

  InputInvalid: [
    "An input of a workflow or a definition is missing, unknown, fixed or of another type.",
    "Correct the input that the message names. `sortie definitions NAME` shows a definition's inputs.",
  ],
  DefinitionNotFound: [
    "A dynamic step's workflow names a definition that the namespace does not have.",
    "Correct `ref`, or store the definition. `sortie definitions` lists them.",
  ],
  WorkflowInvalid: [
    "A dynamic step's output is no valid workflow, or is too large.",
    "Correct what the step writes to `$SORTIE_OUTPUT`. `sortie get RUN --node NODE/@generate` shows it.",
  ],
  TooDeep: [
    "Workflows and arrays are nested more than 32 deep.",
    "Look for a dynamic step that makes itself without end.",
  ],
  TooManyExecutions: [
    "The run would have more than 2,000,000 executions.",
    "Set `array.batchSize`, or move parts into runs of their own with `childRun`.",
  ],
  Rejected: ["Someone rejected a gate.", "Deal with their reason. A recovery asks again."],
  GateFailed: ["The workflow reached a gate with `fail`.", "Change the inputs or the outputs that led there."],
  GateTimeout: ["A gate was still closed after its `timeout`.", "Raise `gate.timeout`, or answer sooner."],
  SignalInvalid: [
    "A signal that came before its dynamic step had a workflow does not fit the gate.",
    "Send what the message says that the gate waits for.",
  ],
  ChildRunAborted: ["Someone aborted a node's child run.", "The child run's summary has their reason."],
});

/** Every reason for waiting. A wait that turns into a failure is with the failures. */
export const WAITS = table({
  Token: [
    "Its pool has no tokens free for it.",
    "See the queue with `sortie pools POOL`, and grow the pool with `--size N`.",
  ],
  Backoff: [
    "An attempt failed, and the next starts after a pause.",
    "Nothing, or abort it if every attempt will fail alike.",
  ],
  Quota: [
    "The namespace's ResourceQuota is full.",
    "Wait for other pods to end, or have the quota raised. Waiting costs no retry.",
  ],
  NoEngine: [
    "Only a temporary engine is up, and it starts no task for a command that reads.",
    "Start an engine with `sortie up`, or follow the run with `sortie wait`.",
  ],
  ApiUnavailable: [
    "The API server does not answer, or asks for less traffic.",
    "Check the cluster. The engine keeps trying, at no cost in retries.",
  ],
  StoreUnavailable: [
    "The data store does not answer.",
    "Check the store and the engine's credentials for it. The engine keeps trying.",
  ],
  Paused: ["Someone paused the run.", "Let it go on with `sortie resume RUN`."],
  Parked: [
    "The engine cannot read or apply the run's log, and leaves its pods untouched.",
    "Start an engine with the version and the plugins that wrote the log. `sortie replay RUN` shows where it stops.",
  ],
  Pending: [
    "No node has started the pod yet.",
    "If it lasts, check that the scheduler and the pod's node are healthy.",
  ],
  Unschedulable: [
    "No node fits the pod.",
    "Lower `resources`, correct `nodeSelector` and `tolerations`, or add nodes. `queueTimeout` bounds the wait.",
  ],
  SchedulingGated: [
    "The pod has a scheduling gate, as a queueing system sets it.",
    "Look at the controller that owns the gate.",
  ],
  ContainerCreating: [
    "The node is pulling the image and mounting volumes.",
    "If it lasts, look in Kubernetes' warnings for a volume or a Secret that is missing.",
  ],
  PodInitializing: ["An init container has not finished.", "Read its output with `sortie logs RUN --container NAME`."],
  ErrImagePull: ["A pull of the image failed, and the node will try again.", CHECK_IMAGE],
  CrashLoopBackOff: [
    "A container that restarts keeps failing.",
    "Read its output with `sortie logs RUN --container NAME`.",
  ],
  FailedCreate: [
    "Kubernetes refuses to create a pipeline's workers, as under a full quota.",
    "Do what the message says. The workers start by themselves once they may.",
  ],
  ProgressDeadlineExceeded: [
    "A pipeline's workers have not become ready in ten minutes.",
    "Look for a volume that cannot be mounted or a readiness probe that fails, and read `sortie logs RUN`.",
  ],
  BacklogUnreadable: [
    "A pipeline cannot read its consumer, so it keeps the workers that it has.",
    "Create the stream and its durable consumer, and check `streams` in the engine's configuration.",
  ],
  NodeSilent: [
    "The node has stopped reporting on the pod.",
    "Check the node. Once Kubernetes gives the pod up, a system retry follows.",
  ],
  Stopping: [
    "The attempt's containers have been told to stop.",
    "Nothing. It lasts at most the pod's grace period and a minute.",
  ],
  Approval: ["A gate waits for an approval.", "Answer with `sortie signal RUN NODE --approve`, or `--reject`."],
  Value: ["A gate waits for a value.", "Answer with `sortie signal RUN NODE --value VALUE`, or `--reject`."],
  Sleep: ["A gate is sleeping.", "Nothing: it goes on by itself."],
  Cache: [
    "An equal execution with `cache.serialize` is running.",
    "Nothing: it takes that result, or runs if the other fails.",
  ],
  Collecting: ["The attempt's outputs are being stored.", "Nothing: it goes on by itself."],
});

/** Why the cache had no result. */
export const MISSES: Record<NonNullable<CacheSummary["reason"]>, string> = {
  NoEntry: "nothing was stored for this work with these inputs",
  Expired: "the entry was older than `cache.maxAge`",
  FilesGone: "the entry's files were gone from the store",
};

function table(rows: Record<string, [meaning: string, next: string]>): ReadonlyMap<string, Reason> {
  return new Map(Object.entries(rows).map(([code, [meaning, next]]) => [code, { meaning, next }]));
}
