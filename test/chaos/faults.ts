import { setTimeout as delay } from "node:timers/promises";
import type { Random } from "../support/world/random.js";
import { persist } from "./processes.js";
import type { Replica, Rig } from "./rig.js";

export interface Strike {
  fault: string;
  from: number;
  to: number;
}

/** Longer than a standby waits before it takes over. */
const DEPOSING_MS = 4500;
const CATCHING_UP_MS = 15_000;

type Fault = (rig: Rig, choice: { ms: number; server: Rig["servers"][number] }) => Promise<unknown> | void;

/** One engine is never ended, so that its memory is that of a whole run. It is frozen to make the other lead. */
const endLeader =
  (signal: "SIGKILL" | "SIGTERM"): Fault =>
  async (rig, { ms }) => {
    const [veteran, rookie] = rig.engines as [Replica, Replica];
    if (rig.leader() === veteran) await veteran.part.freeze(DEPOSING_MS);
    await delay(ms / 2);
    await rookie.part.end(signal);
    rookie.isUp = false;
    rookie.term = 0;
    rookie.part.start();
    await persist(() => {
      if (!rookie.isUp) throw new Error("An engine did not start again");
    });
  };

async function killServers(servers: Rig["servers"], ms: number) {
  await Promise.all(servers.map(({ part }) => part.end("SIGKILL")));
  await delay(ms);
  for (const { part } of servers) part.start();
}

async function takeDown(proxies: Replica["toNats"], ms: number) {
  for (const proxy of proxies) proxy.down();
  await delay(ms);
  for (const proxy of proxies) proxy.up();
}

async function swallow(proxies: Replica["toNats"], ms: number) {
  for (const proxy of proxies) proxy.mute();
  await delay(ms);
  for (const proxy of proxies) proxy.cut();
}

const FAULTS: Record<string, Fault> = {
  "kill -9 of the leader": endLeader("SIGKILL"),
  "SIGTERM of the leader": endLeader("SIGTERM"),
  "SIGSTOP of the leader": (rig, { ms }) => rig.leader().part.freeze(ms),
  "kill -9 of a nats-server": (_, { server, ms }) => killServers([server], ms),
  "kill -9 of every nats-server": (rig, { ms }) => killServers(rig.servers, ms / 4),
  "SIGSTOP of a nats-server": (_, { server, ms }) => server.part.freeze(ms),
  "the leader cut off from NATS": (rig, { ms }) => takeDown(rig.leader().toNats, ms),
  "the leader's NATS traffic swallowed": (rig, { ms }) => swallow(rig.leader().toNats, ms),
  "the leader cut off from the API server": (rig, { ms }) => takeDown([rig.leader().toApi], ms),
  "the leader's API traffic swallowed": (rig, { ms }) => swallow([rig.leader().toApi], ms),
  "every connection cut": (rig) =>
    rig.engines.forEach(({ toNats, toApi }) => [...toNats, toApi].forEach((each) => each.cut())),
  "watches expired": (rig) => rig.front.expireWatches(),
};

/** One fault after another, every kind once in each round. The seed fixes their order, victims and lengths. */
export async function strikeUntil(end: number, rig: Rig, random: Random, onStrike: (strike: Strike) => void) {
  const round: string[] = [];
  while (Date.now() < end) {
    if (round.length === 0) round.push(...Object.keys(FAULTS));
    const [fault] = round.splice(random.between(0, round.length - 1), 1) as [string];
    const choice = { ms: random.between(500, 8000), server: random.pick(rig.servers) };
    await delay(random.between(1000, 8000));
    const from = Date.now();
    await FAULTS[fault]!(rig, choice);
    onStrike({ fault, from, to: Date.now() });
    // A server of 2.10 can stay unhealthy for good over a reader's consumer that has gone, so this is only a pause.
    await Promise.allSettled(rig.servers.map(({ healthy }) => healthy(CATCHING_UP_MS)));
  }
}
