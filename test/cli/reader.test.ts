import { connect } from "@nats-io/transport-node";
import { expect, onTestFinished, test } from "vitest";
// A thread can load only compiled code.
import { reader } from "../../dist/adapters/reader/index.js";
import { readDocument } from "../../dist/spec/read.js";
import { eventually, Sandbox } from "../support/cli.js";

const yaml = (items: number, more = "") =>
  Buffer.from(`apiVersion: sortie.dev/v1
kind: Task
metadata: { name: large }
spec:
  image: any
  command: [sleep, "1000"]
  array: { parallelism: 1, items: [${"2.0, 9007199254740993, no, ".repeat(items)}0] }
  ${more}`);

/** The turns of the event loop that others got meanwhile. */
async function turnsDuring(work: () => Promise<unknown>) {
  let turns = 0;
  let next = setImmediate(function count() {
    turns++;
    next = setImmediate(count);
  });
  await work();
  clearImmediate(next);
  return turns;
}

test("a large document is read while the event loop turns, and means the same", async () => {
  const bytes = yaml(5000);
  expect(await reader.readDocument(bytes)).toStrictEqual(readDocument(bytes));
  expect(await turnsDuring(() => reader.readDocument(bytes))).toBeGreaterThan(10);
});

test("a burst of small documents leaves turns to others", async () => {
  const burst = () => Promise.all(Array.from({ length: 8 }, () => reader.readDocument(yaml(1000))));
  expect(await turnsDuring(burst)).toBeGreaterThanOrEqual(3);
});

test("a large document is refused with its place and its name", async () => {
  await expect(reader.readDocument(yaml(5000, "retrys: 1"))).rejects.toMatchObject({
    name: "DocumentError",
    message: expect.stringMatching(/^8:3: .*retries/),
    runName: "large",
  });
});

test("an abort does not overtake a large document", async () => {
  const box = new Sandbox();
  onTestFinished(() => box.remove());
  await box.up();
  const { host, username } = new URL(box.state("connection.json").natsUrl);
  const nats = await connect({ servers: host, token: username });
  onTestFinished(() => nats.close());
  nats.publish("sortie.submit.default", yaml(5000));
  nats.publish("sortie.control.default.large", JSON.stringify({ type: "abort" }));
  await eventually(async () =>
    expect((await nats.request("sortie.get.default.large")).json()).toMatchObject({ phase: "Aborted" }),
  );
});
