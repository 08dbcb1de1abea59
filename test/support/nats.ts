import { randomBytes } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { findNatsServer, startNatsServer } from "../../src/adapters/nats/server/index.js";
import { freePort } from "./free-port.js";

export type TestNats = Awaited<ReturnType<typeof startNats>>;

export async function natsProgram() {
  return process.env.SORTIE_TEST_NATS_SERVER || findNatsServer((line) => console.error(line));
}

/** A real nats-server of the test's own, in a temporary directory. */
export async function startNats() {
  const options = {
    program: await natsProgram(),
    directory: await mkdtemp(join(tmpdir(), "sortie-nats-")),
    token: randomBytes(16).toString("hex"),
  };
  let server = await startNatsServer({ ...options, port: await freePort() });
  let killed = false;

  return {
    url: server.url,

    /** `kill -9`. Resolves once the server is gone. */
    kill: async () => {
      if (!killed) process.kill(server.pid, "SIGKILL");
      killed = true;
      await server.exited;
    },

    /** With the same port, token and store. It stops the server first if that still runs. */
    restart: async () => {
      await server.stop();
      server = await startNatsServer({ ...options, port: server.port });
      killed = false;
    },

    stop: async () => {
      killed = true;
      await server.stop();
      await rm(options.directory, { recursive: true, force: true });
    },
  };
}
