import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { jetstreamManager } from "@nats-io/jetstream";
import { debianCodename, unpackDebianPackage } from "../../src/adapters/nats/server/debian.js";
import { unpackRelease } from "../../src/adapters/nats/server/release.js";
import { STREAMS, SUBJECTS } from "../../src/adapters/nats/subjects.js";
import { durationMs } from "../../src/spec/duration.js";
import { startKubelet } from "../support/kubelet.js";
import { natsProgram } from "../support/nats.js";
import { Random } from "../support/world/random.js";
import { audit, contentsOf } from "./audit.js";
import { strikeUntil, type Strike } from "./faults.js";
import { fateOf, POOLS, submitUntil } from "./load.js";
import { judgeMemory, sampleUntil } from "./memory.js";
import { PodWitness } from "./pods.js";
import { persist } from "./processes.js";
import { startRig, type Rig } from "./rig.js";

const { values: options } = parseArgs({
  options: {
    length: { type: "string", default: "30m" },
    seed: { type: "string", default: String(Date.now() % 1_000_000) },
    // A path, or `current` to fetch the current line. Default: the one that the tests use.
    "nats-server": { type: "string" },
    // The time between two submissions.
    every: { type: "string", default: "1s" },
  },
});
const seed = Number(options.seed);
const [lengthMs, everyMs] = [durationMs(options.length), durationMs(options.every)];
if (!Number.isInteger(seed) || !(lengthMs > 0 && everyMs > 0))
  throw new Error("--seed takes a whole number, and --length and --every a duration such as 90s");
const directory = mkdtempSync(join(tmpdir(), "sortie-chaos-"));
const say = (line: string) => console.log(`${new Date().toISOString().slice(11, 23)} ${line}`);

async function program(): Promise<string> {
  if (options["nats-server"] !== "current") return options["nats-server"] ?? natsProgram();
  const codename = await debianCodename();
  return codename ? unpackDebianPackage(codename, directory, "unstable") : unpackRelease(directory);
}

/** Throws while anything is left: a message, a live run, a token, a reservation or a pod. */
async function checkIdle({ nats, cluster }: Rig, pods: string) {
  const { state } = await (await jetstreamManager(nats)).streams.info(STREAMS.inbox);
  if (state.messages > 0) throw new Error(`${state.messages} messages are left in the inbox`);
  for (const log of ["roster", "reservations", ...Object.keys(POOLS).map((pool) => `pool.${pool}`)]) {
    const commits = [...(await contentsOf(nats, STREAMS.log, SUBJECTS.log(log))).values()].flat();
    const entries = new Map<string, unknown>(commits.flatMap((body) => JSON.parse(body).changes));
    const left = [...entries].flatMap(([key, value]) => (value === undefined ? [] : key));
    if (left.length > 0) throw new Error(`${log} still holds ${left.length}: ${left.slice(0, 10).join(" ")}`);
  }
  const { items } = await cluster.api.get(pods);
  if (items.length > 0) throw new Error(`${items.length} pods are left, such as ${items[0].metadata.name}`);
}

async function run(rig: Rig): Promise<string[]> {
  const { nats, cluster, engines, servers } = rig;
  const namespace = await cluster.namespace("chaos");
  const path = `/api/v1/namespaces/${namespace}/pods`;
  const kubelet = await startKubelet(cluster, { namespace, decide: (pod) => fateOf(pod, seed) });
  const pods = new PodWitness(POOLS);
  const watching = new AbortController();
  const watched = pods.follow(cluster.api, path, watching.signal);
  watched.catch(() => say("The watch on the pods has failed, so this run will"));
  const strikes: Strike[] = [];
  const end = Date.now() + lengthMs;
  say(`Seed ${seed}, for ${options.length}, on nats-server ${nats.info!.version}, with logs in ${directory}`);

  const [promised, samples] = await Promise.all([
    submitUntil(end, nats, namespace, new Random(`${seed} load`), everyMs),
    sampleUntil(end, engines[0]!.part),
    strikeUntil(end, rig, new Random(`${seed} faults`), (strike) => {
      strikes.push(strike);
      say(`${strike.fault}, ${strike.to - strike.from} ms; ${pods.seen.size} pods and ${rig.terms()} terms so far`);
    }),
  ]);
  say("The faults have ended");
  const problems: string[] = [];
  await persist(() => checkIdle(rig, path)).catch((error: Error) => problems.push(error.message));
  watching.abort();
  await Promise.all([watched, kubelet.stop()]);

  const found = await audit({ nats, namespace, promised, pods, strikes });
  const memory = judgeMemory(samples);
  for (const { part } of [...engines, ...servers]) if (part.deaths > 0) problems.push(`${part.name} died by itself`);
  say(`${strikes.length} faults, ${rig.terms()} terms of leadership, ${rig.front.expired()} watches answered 410`);
  say(`${promised.length} submissions, ${found.runs} runs, ${found.records} records, ${pods.seen.size} pods`);
  say(`${found.strays} stray pods; most tokens in use ${JSON.stringify(pods.peaks)} of ${JSON.stringify(POOLS)}`);
  say(`The engine that was never ended: ${memory.line}`);
  return [...problems, ...found.problems, ...memory.problems, ...engines.flatMap(({ errors }) => errors)];
}

const rig = await startRig(directory, await program(), { pools: POOLS });
const problems = await run(rig).catch((error: Error) => [error.stack!]);
await rig.stop();
for (const problem of problems.slice(0, 40)) say(problem);
say(problems.length > 0 ? `FAILED with ${problems.length} problems. The logs are in ${directory}` : "Passed");
if (problems.length === 0) rmSync(directory, { recursive: true });
process.exit(problems.length > 0 ? 1 : 0);
