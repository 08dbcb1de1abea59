import { join } from "node:path";
import { aborted } from "../../actors/ports/clock.js";
import { SortieError } from "../../client/errors.js";
import { natsFilesOf } from "../../client/nats-files.js";
import { readState, stateDirectory } from "../../client/state.js";
import { makeStateDirectory, newToken, writeState } from "../host/files.js";
import { createLogger } from "../host/logger.js";
import { startReplica } from "../host/replica.js";
import { interruption } from "../signals.js";
import { stdout } from "../terminal/output.js";
import { engineOptions, warnOfLocal, type EngineFlags } from "./engine-flags.js";

const TOKEN_FILE = "http-token.json";

export async function serve(flags: EngineFlags & { host: string }): Promise<void> {
  const natsUrl = flags.nats ?? process.env.SORTIE_NATS_URL;
  if (!natsUrl) throw new SortieError("Invalid", "Name your NATS server with --nats URL, or let `sortie up` run one.");
  const options = engineOptions(flags, process.env.KUBERNETES_SERVICE_HOST ? "kubernetes" : "local");
  // Apart from what `sortie up` keeps, which belongs to another installation.
  const stateDir = join(stateDirectory(flags.stateDir), "serve");
  const given = process.env.SORTIE_HTTP_TOKEN;
  const natsFiles = natsFilesOf(flags);
  const http = {
    natsFiles,
    allowedHosts: flags.allowHost,
    host: flags.host,
    port: flags.port ?? 0,
    token: given || keptToken(stateDir),
  };
  const logger = createLogger();
  const replica = await startReplica({ ...options, natsUrl, natsFiles, stateDir, http, logger });
  const interrupted = interruption();

  const facts = {
    backend: options.backend,
    httpPort: replica.httpPort,
    tokenFile: given ? undefined : join(stateDir, TOKEN_FILE),
  };
  warnOfLocal(options.backend, logger);
  logger.info(facts, "The replica is up");
  if (flags.json) stdout.json(facts);

  await aborted(interrupted);
  logger.info("Stopping");
  await replica.stop();
}

function keptToken(stateDir: string): string {
  makeStateDirectory(stateDir);
  const kept = readState<{ token: string }>(stateDir, TOKEN_FILE) ?? { token: newToken() };
  writeState(stateDir, TOKEN_FILE, kept);
  return kept.token;
}
