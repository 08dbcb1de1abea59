import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { aborted } from "../../actors/ports/clock.js";
import type { Logger } from "../../actors/ports/logger.js";
import { SortieError } from "../../client/errors.js";
import { CONNECTION_FILE, stateDirectory } from "../../client/state.js";
import { shellWord } from "../../client/wording.js";
import { Claim, claim } from "../host/claim.js";
import { createLogger } from "../host/logger.js";
import { startMachine } from "../host/machine.js";
import { interruption } from "../signals.js";
import { stdout } from "../terminal/output.js";
import { engineOptions, warnOfLocal, type EngineFlags } from "./engine-flags.js";

const CLAIM_PAUSE_MS = 100;

export async function up(flags: EngineFlags & { natsPort?: number }): Promise<void> {
  if (flags.nats)
    throw new SortieError("Invalid", "`sortie up` runs its own NATS. For yours, use `sortie serve --nats URL`.");
  const options = engineOptions(flags, "local");
  const stateDir = stateDirectory(flags.stateDir);
  const logger = createLogger();
  const machine = await startMachine(await outwaitTemporary(stateDir, logger), {
    ...options,
    natsPort: flags.natsPort,
    http: { port: flags.port, allowedHosts: flags.allowHost },
    logger,
    notify: (line) => logger.info(line),
  });
  const interrupted = interruption();

  const { backend } = options;
  const { natsPort, httpPort } = machine;
  const connectionFile = join(stateDir, CONNECTION_FILE);
  warnOfLocal(backend, logger);
  logger.info({ backend, natsPort, httpPort, connectionFile }, "Sortie is up");
  if (flags.json) stdout.json({ backend, natsPort, httpPort, connectionFile });
  else {
    const flag = stateDir === stateDirectory() ? "" : ` --state-dir ${shellWord(stateDir)}`;
    stdout.print(["In another terminal: ", ["bold", `sortie run FILE${flag}`], ". Ctrl-C stops the engine."]);
    stdout.print(["To open the inspector in a browser: ", ["bold", `sortie inspect${flag}`]]);
  }

  await aborted(interrupted);
  logger.info("Stopping. Unfinished runs go on at the next start");
  await machine.stop();
}

async function outwaitTemporary(stateDir: string, logger: Logger): Promise<Claim> {
  for (let told = false; ; told = true) {
    const outcome = await claim(stateDir, false);
    if (outcome instanceof Claim) return outcome;
    if (!outcome.temporary) {
      throw new SortieError(
        "Invalid",
        `Sortie is already up on ${stateDir} (pid ${outcome.pid}). Use that one, or choose another --state-dir.`,
      );
    }
    if (!told)
      logger.warn(
        { enginePid: outcome.pid },
        `A temporary engine is serving another command on ${stateDir}. Waiting for it to end`,
      );
    await delay(CLAIM_PAUSE_MS);
  }
}
