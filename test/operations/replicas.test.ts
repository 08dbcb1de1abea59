import { jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { expect, onTestFinished, test } from "vitest";
import { openNats } from "../../src/adapters/nats/index.js";
import { STREAMS } from "../../src/adapters/nats/subjects.js";
import { eventually } from "../support/cli.js";
import { freePort } from "../support/free-port.js";
import { natsWith, recordingLogger } from "./servers.js";

async function clusterOfThree() {
  const ports = [await freePort(), await freePort(), await freePort()];
  const routes = ports.map((port) => `"nats://127.0.0.1:${port}"`).join(", ");
  return (index: number) =>
    natsWith(`server_name: n${index}
      jetstream { store_dir: "." }
      cluster { name: c, listen: "127.0.0.1:${ports[index]}", routes: [${routes}] }`);
}

async function replicasOn(url: string) {
  const nats = await connect({ servers: url });
  try {
    const { streams } = await jetstreamManager(nats);
    const infos = await Promise.all(Object.values(STREAMS).map((name) => streams.info(name)));
    return [...new Set(infos.map(({ config }) => config.num_replicas))];
  } finally {
    await nats.close();
  }
}

test("an engine that starts before its cluster has formed waits, and gives every stream three replicas", async () => {
  const start = await clusterOfThree();
  const first = await start(0);
  const logger = recordingLogger();
  const opening = openNats(first.url, logger);
  await eventually(() => expect(logger.messages).toContain("waiting for the NATS cluster to form"));
  const others = await Promise.all([start(1), start(2)]);
  const ports = await opening;
  onTestFinished(() => ports.close());

  await eventually(async () => expect(await replicasOn(first.url)).toEqual([3]));
  // The reserve is a share of what one replica stores, while an account counts all three.
  await ports.natsStore.write("default/value", Buffer.alloc(1_200_000));
  await eventually(async () => {
    const [, bytes] = (await ports.readings()).find(([gauge]) => gauge === "natsBytes")!;
    expect(bytes / 3 / (1_200_000 + 2 ** 20)).toBeCloseTo(1, 1);
  });
  await eventually(async () => expect([await ports.isServing(), ports.capacity.isFull]).toEqual([true, false]));

  // The cluster goes on giving a third of the readers to a server that has died.
  await others[0].stop("SIGKILL");
  const read = async () => {
    for await (const entry of ports.journal.read("a")) return entry.body;
  };
  await ports.journal.append("a", "kept", 0, new AbortController().signal);
  await eventually(read);
  expect(await Promise.all(Array.from({ length: 12 }, read))).toEqual(Array(12).fill("kept"));

  await others[1].stop("SIGKILL");
  await eventually(async () => expect(await ports.isServing()).toBe(false));
}, 120_000);

test.runIf(process.env.SORTIE_TEST_LONG)(
  "with one server of three missing it says so, works, and raises the streams when that server comes",
  async () => {
    const start = await clusterOfThree();
    const [first] = await Promise.all([start(0), start(1)]);
    const logger = recordingLogger();
    const ports = await openNats(first.url, logger);
    onTestFinished(() => ports.close());
    expect(logger.messages).toContain("these streams have fewer than three replicas until NATS has three servers");

    await start(2);
    await eventually(async () => expect(await replicasOn(first.url)).toEqual([3]));
  },
  120_000,
);
