/** `sortie/plugin`: what a plugin in another package builds on. */
export { definePlugin, type BuildContext, type Built, type Judgement, type Plugin } from "./plugin.js";
export { podPlugin, podVerdict, type PodState } from "./pod/index.js";
export { PermanentError, type Blame, type Failure } from "../spec/failure.js";
export type { Collected, CollectPlan, StagePlan } from "../spec/files.js";
export type { Json, JsonObject } from "../spec/json.js";
export type { Pod, Resource } from "../spec/kubernetes.js";
export type { Task } from "../spec/task.js";
export type { Evidence, Failed, Progress, Success, Verdict } from "../spec/verdict.js";
