import { resolve } from "node:path";
import type { Logger } from "../../actors/ports/logger.js";
import { SortieError } from "../../client/errors.js";
import type { Backend } from "../../client/state.js";
import type { Globals } from "./shared.js";

export interface EngineFlags extends Globals {
  backend?: Backend;
  kubeconfig?: string;
  config?: string;
  port?: number;
  allowHost?: string[];
}

export function engineOptions(
  { backend, kubeconfig, config }: EngineFlags,
  usual: Backend,
): { backend: Backend; kubeconfig?: string; configFile?: string } {
  if (backend === "local" && kubeconfig) throw new SortieError("Invalid", "--kubeconfig is for --backend kubernetes.");
  return { backend: backend ?? (kubeconfig ? "kubernetes" : usual), kubeconfig, configFile: config && resolve(config) };
}

export function warnOfLocal(backend: Backend, logger: Logger): void {
  if (backend === "local")
    logger.warn({}, "The local backend runs commands as processes on this machine, and ignores images");
}
