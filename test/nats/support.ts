import { once } from "node:events";
import { connect, createServer, type AddressInfo, type Socket } from "node:net";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { Connection } from "../../src/adapters/nats/connection.js";
import { openNats, type NatsPorts } from "../../src/adapters/nats/index.js";
import { scan } from "../../src/adapters/nats/streams.js";
import { STREAMS, SUBJECTS } from "../../src/adapters/nats/subjects.js";
import { startNats, type TestNats } from "../support/nats.js";
import { type PortsUnderTest } from "../support/port-contracts.js";

const silent = { debug() {}, info() {}, warn() {}, error() {} };

/** One server for the file, with the engine's ports and a plain client on it. */
export function useNats() {
  const rig = {} as { server: TestNats; client: Connection; ports: NatsPorts & PortsUnderTest };
  beforeAll(async () => {
    rig.server = await startNats();
    const client = (rig.client = await Connection.open(rig.server.url, "test"));
    rig.ports = {
      ...(await openNats(rig.server.url, silent)),
      publish: async (subject, body, msgID) =>
        (await client.jetStream.publish(subject, body, { msgID, timeout: 60_000 })).seq,
      unacknowledged: async () => (await client.manager.streams.info(STREAMS.inbox)).state.messages,
      eventsOf: async (namespace) =>
        (await Array.fromAsync(scan(client, STREAMS.events, SUBJECTS.events(namespace, "*"), 1))).map((each) =>
          each.json(),
        ),
    };
  });
  afterAll(async () => {
    await Promise.all([rig.ports?.close(), rig.client?.close()]);
    await rig.server?.stop();
  });
  return rig;
}

/** A way to the server that loses what the test says, until the test ends. */
export async function relayTo(natsUrl: string) {
  const url = new URL(natsUrl);
  const port = Number(url.port);
  const sockets = new Set<Socket>();
  let lost: "requests" | "answers" | undefined;
  const relay = createServer((near) => {
    const far = connect(port, url.hostname);
    for (const [from, to, what] of [
      [near, far, "requests"],
      [far, near, "answers"],
    ] as const) {
      sockets.add(from.setNoDelay());
      from.on("data", (data) => lost === what || to.write(data));
      from.on("error", () => {}).on("close", () => to.destroy());
    }
  }).listen(0, url.hostname);
  await once(relay, "listening");
  url.port = String((relay.address() as AddressInfo).port);
  const hangUp = () => {
    for (const socket of sockets) socket.destroy();
    lost = undefined;
  };
  onTestFinished(() => {
    relay.close();
    hangUp();
  });
  return { url: url.href, hangUp, lose: (what: typeof lost) => void (lost = what) };
}

export async function portsBehindRelay(natsUrl: string) {
  const relay = await relayTo(natsUrl);
  const ports = await openNats(relay.url, silent);
  onTestFinished(() => ports.close());
  return { ...ports, ...relay };
}
