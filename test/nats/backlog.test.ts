import { AckPolicy } from "@nats-io/jetstream";
import { expect, onTestFinished, test } from "vitest";
import { NatsBacklogs } from "../../src/adapters/nats/backlog.js";
import { Connection } from "../../src/adapters/nats/connection.js";
import { startNats } from "../support/nats.js";

test("a backlog counts a message until it is acknowledged, and a missing consumer has none", async () => {
  const nats = await startNats();
  const connection = await Connection.open(nats.url, "test");
  onTestFinished(() => connection.close().then(() => nats.stop()));
  const { manager, jetStream } = connection;
  const read = () => new NatsBacklogs(connection).read("JOBS", "workers");

  expect(await read()).toBeUndefined();
  await manager.streams.add({ name: "JOBS", subjects: ["jobs"] });
  expect(await read()).toBeUndefined();
  await manager.consumers.add("JOBS", { durable_name: "workers", ack_policy: AckPolicy.Explicit });
  for (const job of ["a", "b"]) await jetStream.publish("jobs", job);
  await expect.poll(read, { timeout: 30_000 }).toEqual({ pending: 2, unacknowledged: 0, delivered: 0 });

  const message = await (await jetStream.consumers.get("JOBS", "workers")).next();
  await expect.poll(read, { timeout: 30_000 }).toEqual({ pending: 1, unacknowledged: 1, delivered: 1 });
  await message!.ackAck();
  await expect.poll(read, { timeout: 30_000 }).toEqual({ pending: 1, unacknowledged: 0, delivered: 1 });
});
