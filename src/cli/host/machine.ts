import type { Logger } from "../../actors/ports/logger.js";
import { SortieError } from "../../client/errors.js";
import type { Backend } from "../../client/state.js";
import type { Claim } from "./claim.js";
import { keepNats } from "./nats.js";
import { choosePort } from "./ports.js";
import { readSettings, writeSettings } from "./settings.js";

export interface MachineOptions {
  backend: Backend;
  kubeconfig?: string;
  configFile?: string;
  natsPort?: number;
  /** Without it, no HTTP is served. */
  http?: { port?: number; allowedHosts?: string[] };
  launchHold?: AbortSignal;
  logger: Logger;
  notify: (line: string) => void;
}

export interface Machine {
  natsUrl: string;
  natsPort: number;
  httpPort?: number;
  expire(): Promise<void>;
  stop(): Promise<void>;
}

/** nats-server and an engine on a claimed state directory. Stopping, or failing to start, releases the claim. */
export async function startMachine(claim: Claim, options: MachineOptions): Promise<Machine> {
  const { stateDir } = claim;
  const { backend, configFile, logger } = options;
  let stopReplica: (() => Promise<void>) | undefined;
  let stopNats: (() => Promise<void>) | undefined;
  const stop = async (): Promise<void> => {
    claim.close();
    try {
      await stopReplica?.();
    } finally {
      await stopNats?.();
      claim.release();
    }
  };

  try {
    const last = readSettings(stateDir);
    if (last.backend && last.backend !== backend) {
      throw new SortieError(
        "Invalid",
        `${stateDir} holds the runs of the ${last.backend} backend. ` +
          `Start it with \`sortie up --backend ${last.backend}\`, or give the ${backend} backend its own --state-dir.`,
      );
    }
    const { token } = last;
    const starting = keepNats(
      { stateDir, token, askedPort: options.natsPort, lastPort: last.natsPort },
      logger,
      options.notify,
    );
    // The engine's code loads while nats-server starts.
    const [nats, { startReplica }] = await Promise.all([starting, import("./replica.js")]);
    stopNats = () => nats.stop();

    const http = options.http && {
      ...options.http,
      host: "127.0.0.1",
      token,
      port: await choosePort(options.http.port, last.httpPort),
    };
    const replica = await startReplica({ ...options, natsUrl: nats.url, stateDir, http, alone: true });
    stopReplica = () => replica.stop();
    const { httpPort } = replica;
    writeSettings(stateDir, { token, backend, configFile, natsPort: nats.port, httpPort: httpPort ?? last.httpPort });

    await replica.leading;
    const inspectorUrl = httpPort === undefined ? undefined : `http://127.0.0.1:${httpPort}/?token=${token}`;
    claim.open({ natsUrl: nats.url, inspectorUrl, backend });
    return { natsUrl: nats.url, natsPort: nats.port, httpPort, expire: () => replica.expire(), stop };
  } catch (error) {
    await stop();
    throw error instanceof SortieError ? error : new SortieError("Unavailable", (error as Error).message);
  }
}
