import { execFile } from "node:child_process";
import { setTimeout as delay } from "node:timers/promises";
import { promisify } from "node:util";
import { jetstreamManager } from "@nats-io/jetstream";
import type { Commit } from "../../src/actors/run/records.js";
import { Connection } from "../../src/adapters/nats/connection.js";
import { scan } from "../../src/adapters/nats/streams.js";
import { STREAMS, SUBJECTS } from "../../src/adapters/nats/subjects.js";
import { connect, type Client, type Summary } from "../../src/index.js";
import { parseJson } from "../../src/spec/json.js";
import { PodWitness } from "../chaos/pods.js";
import { persist, type Part } from "../chaos/processes.js";
import { BIN, type Rig } from "../chaos/rig.js";
import { startKubelet } from "../support/kubelet.js";
import { Random } from "../support/world/random.js";
import { Containers, Hold, LINGERING_SHARDS } from "./containers.js";
import { MEMORY, POOL, QUOTAS, schedule, TEAM_PARALLELISM, teamArray } from "./work.js";

const PODS = "/api/v1/pods";
/** For anything that must come about. Only a failing night waits that long. */
const PATIENCE_MS = 120_000;
/** Time for a pool that is full to grant a token too many. */
const FULL_POOL_MS = 1000;

export interface Plan {
  seed: number;
  shards: number;
  say: (line: string) => void;
}

export type Night = Awaited<ReturnType<typeof playNight>>;

/** Goes through the night and the morning after, and gives what there is to judge. */
export async function playNight(rig: Rig, plan: Plan) {
  const { cluster } = rig;
  const { seed, shards, say } = plan;
  const containers = new Containers(seed, shards);
  const kubelet = await startKubelet(cluster, { decide: containers.decide });
  const witness = new PodWitness({ [POOL.name]: POOL });
  const watching = new AbortController();
  const watched = witness.follow(cluster.api, PODS, watching.signal);
  const namespace = await cluster.namespace("night");
  const teams = await Promise.all(Object.entries(QUOTAS).map(([name, hard]) => teamWithQuota(rig, name, hard)));
  const client = await connect({ natsUrl: rig.natsUrl, namespace });
  const sortie = async (...args: string[]) => {
    const env = { SORTIE_NATS_URL: rig.natsUrl };
    return (await promisify(execFile)(process.execPath, [BIN, ...args, "-n", namespace], { env, maxBuffer: Infinity }))
      .stdout;
  };

  let isCalm = false;
  const competing = Promise.all(teams.map((team) => compete(client, team, () => isCalm)));
  await client.submit(schedule(shards));
  const { run: name } = await until("the schedule's run", () => containers.played.find(({ role }) => role === "list"));
  const ending = client.wait(name);
  await strike(rig, plan, containers);
  isCalm = true;
  await until("a full pool after the faults", () => containers.lastShards.pods >= POOL.size);
  say("The pool is full of the last shards");
  await delay(FULL_POOL_MS);
  await sortie("delete", "nightly");
  say("The schedule is deleted, and the last shards may end");
  containers.lastShards.release();
  const first = await ending;
  say(`${name} has ended as ${first.phase}`);

  const why = await sortie("why", name);
  say(`sortie why ${name}\n${why}`);
  const moreMemory = `nodes.score.task.resources.limits.memory=${MEMORY.enough}`;
  const recovery: Summary = JSON.parse(await sortie("recover", name, "--set", moreMemory, "--json"));
  say(`${recovery.name} has ended as ${recovery.phase}`);
  const { outputs } = JSON.parse(await sortie("get", recovery.name, "--node", "score", "--json"));
  const teamRuns = await competing;

  const podsLeft = async () => (await cluster.api.get(PODS)).items.map(({ metadata }) => metadata.name) as string[];
  const isSettled = async () => {
    for await (const run of client.list({ allNamespaces: true })) if (!run.settled) return false;
    return (await podsLeft()).length === 0;
  };
  // What has not come about by then fails its own condition.
  await until("everything to settle", isSettled).catch((error: Error) => say(error.message));
  // It exits 1 on a fault.
  for (const run of [first, recovery]) await sortie("replay", run.name, "--verify");
  const left = { pods: await podsLeft(), pool: (await client.pools())[0]! };
  watching.abort();
  await Promise.all([watched, kubelet.stop(), client.close()]);
  const { played, hungry } = containers;
  const runs = await storedRuns(rig);
  return { shards, namespace, teams, teamRuns, played, hungry, witness, first, why, recovery, outputs, left, runs };
}

/** Each fault comes as the array reaches a point that the seed picks. What is killed stays dead. */
async function strike(rig: Rig, { seed, shards, say }: Plan, containers: Containers) {
  const random = new Random(`${seed} faults`);
  const reach = async (from: number, to: number) => {
    const index = ((shards - LINGERING_SHARDS) * random.between(from, to)) / 100;
    // A busy machine may take any time, so long as the array moves.
    for (let last = containers.reached; last < index; last = containers.reached)
      await until(`a shard after ${last}`, () => containers.reached > last);
  };
  // Pods that end at once would hide a token that a fail-over had granted twice, so new ones stay until the pool is full.
  const kill = async (part: Part) => {
    const hold = (containers.hold = new Hold());
    await part.end("SIGKILL");
    const full = POOL.size - Object.keys(QUOTAS).length * TEAM_PARALLELISM;
    await until(`a full pool without ${part.name}`, () => hold.pods + containers.lastShards.pods >= full);
    await delay(FULL_POOL_MS);
    containers.hold = undefined;
    hold.release();
  };

  await reach(5, 25);
  say(`At shard ${containers.reached}, the watches expire`);
  rig.front.expireWatches();
  await until("a watch that is answered with 410", () => rig.front.expired() > 0);

  await reach(30, 55);
  const [{ part }, terms] = [rig.leader(), rig.terms()];
  say(`At shard ${containers.reached}, the leading engine, ${part.name}, is killed`);
  await kill(part);
  await until("the other engine to lead", () => rig.terms() > terms);

  await reach(60, 85);
  const { cluster } = await persist(async () => (await jetstreamManager(rig.nats)).streams.info(STREAMS.log));
  say(`At shard ${containers.reached}, the leader of the log's stream, ${cluster!.leader}, is killed`);
  await kill(rig.servers.find((server) => server.part.name === cluster!.leader)!.part);
  await reach(100, 100);
}

async function teamWithQuota({ cluster }: Rig, name: string, hard: object): Promise<string> {
  const namespace = await cluster.namespace(name);
  const quotas = `/api/v1/namespaces/${namespace}/resourcequotas`;
  await cluster.api.post(quotas, { metadata: { name }, spec: { hard } });
  // The API server enforces a quota only once its controller has given it a status.
  await until("the quota controller", async () => (await cluster.api.get(`${quotas}/${name}`)).status?.used);
  return namespace;
}

/** One array after another. A named document is safe to submit again. */
async function compete(client: Client, namespace: string, isOver: () => boolean): Promise<Summary[]> {
  const runs: Summary[] = [];
  while (!isOver()) runs.push(await persist(() => client.run(teamArray(runs.length), { namespace }), PATIENCE_MS));
  return runs;
}

/** Every run that NATS has a log of. */
async function storedRuns({ nats, natsUrl }: Rig) {
  // The library's own reader can hang while a server is dead.
  const connection = await Connection.open(natsUrl, "acceptance");
  const contentsOf = async (stream: string, filter: string) => {
    const bySubject: Record<string, string[]> = {};
    for await (const message of scan(connection, stream, filter, 1))
      (bySubject[message.subject] ??= []).push(message.string());
    return bySubject;
  };
  const logs = await contentsOf(STREAMS.log, SUBJECTS.log("run.>"));
  const events = await contentsOf(STREAMS.events, SUBJECTS.events("*", "*"));
  await connection.close();
  return Promise.all(
    Object.entries(logs).map(async ([subject, commits]) => {
      const [namespace, name] = subject.split(".").slice(-2) as [string, string];
      return {
        summary: (await nats.request(SUBJECTS.get(namespace, name), "", { timeout: PATIENCE_MS })).json<Summary>(),
        records: commits.flatMap((body) => (parseJson(body) as unknown as Commit).records),
        events: (events[SUBJECTS.events(namespace, name)] ?? []).map((body) => JSON.parse(body)),
      };
    }),
  );
}

function until<Found>(what: string, look: () => Found | Promise<Found>): Promise<NonNullable<Found>> {
  return persist(async () => (await look()) || Promise.reject(new Error(`Gave up waiting for ${what}`)), PATIENCE_MS);
}
