export type { Client } from "./client/client.js";
export type {
  AbortOptions,
  Accepted,
  BackfillOptions,
  Cancellable,
  Eviction,
  ListOptions,
  LogsOptions,
  Place,
  RecoverOptions,
  RecoveryPreview,
  RunRef,
  StoredDefinition,
  SubmitOptions,
} from "./client/types.js";
export {
  cel,
  WorkflowBuilder,
  type BuiltWorkflow,
  type NodeOptions,
  type NodeRef,
  type Ref,
} from "./client/builder.js";
export { connect, type ConnectOptions } from "./client/connect.js";
export { SortieError, type ErrorCode } from "./client/errors.js";
export type { WaitOptions } from "./client/wait.js";
export { why, type Explanation } from "./client/why.js";

export type { Signal } from "./spec/command.js";
export type { Document } from "./spec/document.js";
export type { EventData, EventType, PublicEvent } from "./spec/events.js";
export type { CleanupOptions, CleanupReport } from "./spec/queries.js";
export type { Blame, Failure } from "./spec/failure.js";
export { parseJson, stringifyJson, WholeFloat, type Json, type JsonObject } from "./spec/json.js";
export type {
  AttemptSummary,
  BackfillSummary,
  BriefSummary,
  CacheEntry,
  CacheSummary,
  Cause,
  Counts,
  DefinitionSummary,
  ExecutionSummary,
  LocatedFailure,
  NodePhase,
  NodeSummary,
  Phase,
  PipelineSummary,
  PoolSummary,
  RunId,
  ScheduledRun,
  ScheduleSummary,
  Summary,
  TokenShare,
  Waiting,
} from "./spec/summary.js";
