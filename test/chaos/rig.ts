import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { Agent, createServer, request } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { fileURLToPath } from "node:url";
import { jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { startCluster, type TestCluster } from "../support/cluster.js";
import { startFaultProxy } from "../support/fault-proxy.js";
import { freePort } from "../support/free-port.js";
import { Part, persist } from "./processes.js";

export const BIN = fileURLToPath(new URL("../../dist/bin/sortie.js", import.meta.url));
const PROBE = new URL("heap-probe.mjs", import.meta.url).href;
const FORMING_MS = 20_000;
const MOST_STARTS = 3;

export type Rig = Awaited<ReturnType<typeof startRig>>;
export type Replica = Rig["engines"][number];

/** Two engines, three nats-servers and an API server. All that an engine says goes through proxies of its own. */
export async function startRig(directory: string, natsProgram: string, config: object) {
  const token = randomBytes(16).toString("hex");
  const [cluster, servers] = await Promise.all([
    startCluster({ node: false }),
    startNats(directory, natsProgram, token),
  ]);
  const front = await startFront(cluster);
  const configFile = join(directory, "config.json");
  writeFileSync(configFile, JSON.stringify(config));
  let terms = 0;

  async function startEngine(name: string) {
    const toNats = await Promise.all(servers.map(({ port }) => startFaultProxy(port)));
    const toApi = await startFaultProxy(front.port);
    const kubeconfig = join(directory, `${name}.kubeconfig`);
    const direct = readFileSync(cluster.kubeconfig, "utf8");
    writeFileSync(kubeconfig, direct.replace(cluster.api.server, `https://127.0.0.1:${toApi.port}`));
    const url = toNats.map(({ port }) => `nats://${token}@127.0.0.1:${port}`).join();
    const flags = ["--nats", url, "--kubeconfig", kubeconfig, "--config", configFile];
    const serve = [BIN, "serve", ...flags, "--state-dir", join(directory, name)];
    const state = { term: 0, isUp: false, errors: [] as string[] };
    const command = [process.execPath, "--expose-gc", "--import", PROBE, ...serve];
    const part = new Part(name, command, join(directory, `${name}.log`), (line) => {
      if (line.includes('"msg":"leading"')) state.term = ++terms;
      if (line.includes('"msg":"The replica is up"')) state.isUp = true;
      // A fence that stops a deposed leader is the design at work.
      if (line.includes('"level":"error"') && !line.includes('"type":"Fenced"')) state.errors.push(line);
    });
    return Object.assign(state, { part, toNats, toApi });
  }

  const engines = [await startEngine("veteran"), await startEngine("rookie")];
  const addresses = servers.map(({ port }) => `127.0.0.1:${port}`);
  const options = { servers: addresses, token, maxReconnectAttempts: -1, reconnectTimeWait: 200, pingInterval: 2000 };
  const nats = await connect(options);
  await persist(() => {
    if (terms === 0 || !engines.every(({ isUp }) => isUp)) throw new Error("The engines did not start");
  });

  return {
    cluster,
    servers,
    engines,
    nats,
    natsUrl: addresses.map((address) => `nats://${token}@${address}`).join(),
    front,
    terms: () => terms,
    leader: () => engines.toSorted((a, b) => b.term - a.term)[0]!,
    async stop() {
      await nats.close();
      await Promise.all([...engines, ...servers].map(({ part }) => part.end("SIGKILL")));
      await cluster.stop();
    },
  };
}

async function startNats(directory: string, program: string, token: string) {
  const ports = [];
  while (ports.length < 3) ports.push({ port: await freePort(), route: await freePort(), monitor: await freePort() });
  const routes = ports.map(({ route }) => `nats://127.0.0.1:${route}`);
  const servers = ports.map(({ port, route, monitor }, index) => {
    const name = `nats-${index}`;
    const file = join(directory, `${name}.conf`);
    const config = {
      server_name: name,
      listen: `127.0.0.1:${port}`,
      http: `127.0.0.1:${monitor}`,
      authorization: { token },
      jetstream: { store_dir: join(directory, name), sync_interval: "always" },
      // An engine that learnt the servers' own addresses would go round its proxies.
      cluster: { name: "chaos", listen: `127.0.0.1:${route}`, routes, no_advertise: true },
    };
    writeFileSync(file, JSON.stringify(config, null, 2));
    const healthy = (withinMs?: number) =>
      persist(async () => {
        const response = await fetch(`http://127.0.0.1:${monitor}/healthz`, { signal: AbortSignal.timeout(5000) });
        const answer = await response.text();
        if (!response.ok) throw new Error(`${name} is not healthy: ${answer}`);
      }, withinMs);
    return { port, healthy, part: new Part(name, [program, "--config", file], join(directory, `${name}.log`)) };
  });
  // Servers of 2.10 that start at the same moment now and then form a cluster of two, though all three are healthy.
  for (let starts = 1; ; starts++) {
    await Promise.all(servers.map(({ healthy }) => healthy()));
    try {
      await persist(() => placeThreeReplicas(ports[0]!.port, token), FORMING_MS);
      return servers;
    } catch (error) {
      if (starts === MOST_STARTS) throw error;
    }
    await Promise.all(servers.map(({ part }) => part.end("SIGKILL")));
    for (const { part } of servers) {
      rmSync(join(directory, part.name), { recursive: true });
      part.start();
    }
  }
}

async function placeThreeReplicas(port: number, token: string) {
  const nats = await connect({ servers: `127.0.0.1:${port}`, token });
  try {
    const { streams } = await jetstreamManager(nats);
    await streams.add({ name: "PROBE", num_replicas: 3 });
    await streams.delete("PROBE");
  } finally {
    await nats.close();
  }
}

/** Passes requests on to the API server. To expire the watches, it ends them and makes the next ask for version 1. */
async function startFront({ api, caFile }: TestCluster) {
  const cert = readFileSync(caFile);
  const agent = new Agent({ ca: cert, keepAlive: true });
  const watches = new Set<{ destroy(): void }>();
  let toExpire = 0;
  let expired = 0;
  const server = createServer({ cert, key: readFileSync(caFile.replace(/crt$/, "key")) }, (incoming, outgoing) => {
    const url = new URL(incoming.url!, api.server);
    const isWatch = url.searchParams.has("watch");
    const isStale = isWatch && toExpire > 0;
    if (isStale) {
      toExpire--;
      url.searchParams.set("resourceVersion", "1");
    }
    const onward = request(url, { agent, method: incoming.method, headers: incoming.headers }, (answer) => {
      outgoing.writeHead(answer.statusCode!, answer.headers).flushHeaders();
      if (isStale) answer.on("data", (chunk) => (expired += Number(String(chunk).includes('"code":410'))));
      pipeline(answer, outgoing, () => {});
    });
    onward.on("error", () => outgoing.destroy());
    incoming.pipe(onward);
    if (isWatch) watches.add(outgoing);
    outgoing.on("close", () => {
      watches.delete(outgoing);
      if (!outgoing.writableFinished) onward.destroy();
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    port: (server.address() as AddressInfo).port,
    /** How many watches the API server has answered with 410. */
    expired: () => expired,
    expireWatches() {
      toExpire = watches.size;
      for (const watch of watches) watch.destroy();
    },
  };
}
