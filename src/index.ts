export type {
  Accepted,
  Cancellable,
  Client,
  ListOptions,
  LogsOptions,
  RecoverOptions,
  RecoveryPreview,
  RunRef,
  SubmitOptions,
} from "./client/client.js";
export { connect, type ConnectOptions } from "./client/connect.js";
export { SortieError, type ErrorCode } from "./client/errors.js";
export type { WaitOptions } from "./client/wait.js";
export { why, type Explanation } from "./client/why.js";

export { definePlugin, type BuildContext, type Built, type Judgement, type Plugin } from "./plugins/plugin.js";

export type { Document } from "./spec/document.js";
export type { EventData, EventType, PublicEvent } from "./spec/events.js";
export { PermanentError, type Blame, type Failure } from "./spec/failure.js";
export type { Collected, CollectPlan, StagePlan } from "./spec/files.js";
export { parseJson, stringifyJson, WholeFloat, type Json, type JsonObject } from "./spec/json.js";
export type { Pod, Resource } from "./spec/kubernetes.js";
export type * from "./spec/summary.js";
export type { Task } from "./spec/task.js";
export type { Evidence, Verdict } from "./spec/verdict.js";
