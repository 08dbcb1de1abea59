// The process of a temporary engine. A client forks it, with the state directory as its argument, and then says to start.
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { aborted } from "../actors/ports/clock.js";
import type { Client } from "../client/client.js";
import { connect } from "../client/connect.js";
import type { StartMessage } from "../client/temporary-process.js";
import { isFinished } from "../spec/summary.js";
import { keepCompiledCode } from "./compile-cache.js";
import { Claim, claim } from "./host/claim.js";
import { createLogger } from "./host/logger.js";
import { startMachine } from "./host/machine.js";
import { readSettings } from "./host/settings.js";
import { interruption } from "./signals.js";

const SETTLE_WAIT_MS = 10_000;

async function main(stateDir: string): Promise<void> {
  keepCompiledCode();
  const starterLeft = process.connected && once(process, "disconnect");
  // The client may still be reading its documents. A failure to load shows when the machine starts.
  import("./host/replica.js").catch(() => undefined);
  if (!(await Promise.race([once(process, "message"), Promise.resolve(starterLeft).then(() => false)]))) return;
  const claimed = await claim(stateDir, true);
  if (!(claimed instanceof Claim)) return tell({ done: true });

  const logger = createLogger(join(stateDir, "temporary.log"));
  process.on("uncaughtExceptionMonitor", (err) => logger.fatal({ err }, "The temporary engine crashed"));
  const machine = await startMachine(claimed, {
    backend: "local",
    configFile: readSettings(stateDir).configFile,
    launchHold: claimed.workWanted,
    logger,
    notify: (notice) => void tell({ notice }),
  });
  const stopAsked = aborted(interruption());
  await tell({ done: true });
  const expiring = machine.expire();
  const client = await connect({ natsUrl: machine.natsUrl });

  await starterLeft;
  await Promise.race([claimed.closeWhenIdle(), stopAsked]);
  await Promise.race([Promise.all([untilSettled(client), expiring]), delay(SETTLE_WAIT_MS), stopAsked]).catch(
    (err: unknown) => logger.warn({ err }, "Could not wait for finished runs to settle"),
  );
  await client.close();
  await machine.stop();
}

/** Finished runs still have logs to archive and processes to clear away. */
async function untilSettled(client: Client): Promise<void> {
  for await (const run of client.list({ allNamespaces: true })) {
    if (run.settled) return;
    if (!isFinished(run.phase)) continue;
    await delay(5);
    return untilSettled(client);
  }
}

/** The starter may have gone, which is no error. */
function tell(message: StartMessage): Promise<void> {
  return new Promise((sent) => process.send!(message, () => sent()));
}

await main(process.argv[2]!).catch((error: Error) => tell({ error: error.message }));
process.exit();
