import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import type { Logger } from "../../actors/ports/logger.js";
import { findNatsServer, outwaitPredecessor, startNatsServer } from "../../adapters/nats/server/index.js";
import { choosePort } from "./ports.js";

export interface NatsOptions {
  stateDir: string;
  token: string;
  askedPort?: number;
  lastPort?: number;
}

export interface KeptNats {
  url: string;
  port: number;
  stop(): Promise<void>;
}

const RESTART_PAUSE_MS = 1000;

/** Runs nats-server, and starts it again on the same port whenever it dies. */
export async function keepNats(
  { stateDir, token, askedPort, lastPort }: NatsOptions,
  logger: Logger,
  notify: (line: string) => void,
): Promise<KeptNats> {
  const directory = join(stateDir, "nats");
  // It would make the last port look taken, and clients that wait there would never find its successor.
  await outwaitPredecessor(directory);
  const port = await choosePort(askedPort, lastPort);
  const options = { program: await findNatsServer(notify), directory, port, token };
  let server = await startNatsServer(options);
  let stopping = false;
  let restart = Promise.resolve();

  const startAgain = async (): Promise<void> => {
    try {
      server = await startNatsServer({ ...options, port: server.port });
      logger.warn({ natsPid: server.pid }, "nats-server died, and was started again");
    } catch (error) {
      logger.error({ error: (error as Error).message }, "nats-server died, and does not start");
      await delay(RESTART_PAUSE_MS);
    }
    watch();
  };
  const watch = (): void =>
    void server.exited.then(() => {
      if (!stopping) restart = startAgain();
    });
  watch();

  return {
    url: server.url,
    port: server.port,
    stop: async () => {
      stopping = true;
      await restart;
      await server.stop();
    },
  };
}
