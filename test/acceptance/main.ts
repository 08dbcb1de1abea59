import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { parseArgs } from "node:util";
import { startRig, type Rig } from "../chaos/rig.js";
import { natsProgram } from "../support/nats.js";
import { CONDITIONS } from "./conditions.js";
import { playNight } from "./night.js";
import { POOL } from "./work.js";

const LONGEST_NIGHT_MS = 20 * 60_000;
/** Enough to fill the pool after each fault. */
const FEWEST_SHARDS = 1000;

const { values: options } = parseArgs({
  options: {
    seed: { type: "string", default: String(Date.now() % 1_000_000) },
    shards: { type: "string", default: "5000" },
  },
});
const [seed, shards] = [Number(options.seed), Number(options.shards)];
if (!Number.isInteger(seed) || !Number.isInteger(shards) || shards < FEWEST_SHARDS)
  throw new Error(`--seed takes a whole number, and --shards one from ${FEWEST_SHARDS} up`);
const directory = mkdtempSync(join(tmpdir(), "sortie-acceptance-"));
const store = join(directory, "store");
const say = (line: string) => console.log(`${(performance.now() / 1000).toFixed(1).padStart(6)} s  ${line}`);

async function run(rig: Rig): Promise<string[]> {
  say(`Seed ${seed}, ${shards} shards, nats-server ${rig.nats.info!.version}, with logs in ${directory}`);
  const night = await playNight(rig, { seed, shards, say });
  const problems = rig.engines.flatMap(({ errors }) => errors);
  for (const { part } of [...rig.engines, ...rig.servers]) if (part.deaths > 0) problems.push(`${part.name} died`);
  for (const [condition, check] of Object.entries(CONDITIONS)) {
    try {
      say(`ok      ${condition}: ${check(night)}`);
    } catch (error) {
      say(`NOT OK  ${condition}`);
      problems.push(`${condition}: ${(error as Error).message.slice(0, 2000)}`);
    }
  }
  return problems;
}

const rig = await startRig(directory, await natsProgram(), {
  pools: { [POOL.name]: { size: POOL.size } },
  store: { directory: { path: store, volume: { hostPath: { path: store } } } },
});
const problems = await Promise.race([
  run(rig).catch((error: Error) => [error.stack!]),
  delay(LONGEST_NIGHT_MS, ["The night did not end"]),
]);
await rig.stop();
for (const problem of problems.slice(0, 40)) say(problem);
say(problems.length > 0 ? `FAILED with seed ${seed}. The logs are in ${directory}` : `Passed with seed ${seed}`);
if (problems.length === 0) rmSync(directory, { recursive: true });
process.exit(problems.length > 0 ? 1 : 0);
