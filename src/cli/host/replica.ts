import { SortieError } from "../../client/errors.js";
import { reading } from "../../client/refusal.js";
import type { HttpOptions } from "../../inspector/server.js";
import type { Config } from "../../spec/config.js";
import { LIMITS } from "../../spec/limits.js";
import { readConfig } from "../../spec/read.js";
import { startEngine, type EngineSettings } from "../engine.js";
import { readSource } from "../source.js";

export interface ReplicaOptions extends Omit<EngineSettings, "config"> {
  http?: HttpOptions;
}

export interface Replica {
  leading: Promise<void>;
  httpPort?: number;
  expire(): Promise<void>;
  stop(): Promise<void>;
}

export async function startReplica({ http, ...options }: ReplicaOptions): Promise<Replica> {
  const { natsUrl, configFile } = options;
  const config = await readConfigFile(configFile);

  // The port comes first, so that a taken one is found before any run is touched.
  let isReady = async (): Promise<boolean> => false;
  const metrics = http && new (await import("../../adapters/metrics/prometheus.js")).PrometheusMetrics();
  const server =
    http &&
    (await (await import("../../inspector/server.js")).serveHttp({ ...http, metrics }, natsUrl, () => isReady()));
  try {
    const engine = await startEngine({ ...options, config, metrics });
    isReady = () => engine.isReady();
    return {
      leading: engine.leading,
      httpPort: server?.port,
      expire: () => engine.expire(),
      stop: () => engine.stop().finally(() => server?.stop()),
    };
  } catch (error) {
    await server?.stop();
    throw new SortieError("Unavailable", (error as Error).message);
  }
}

export async function readConfigFile(file: string | undefined): Promise<Config> {
  const text = file ? await readSource(file, LIMITS.fileBytes) : "";
  return reading(() => readConfig(text, file));
}
