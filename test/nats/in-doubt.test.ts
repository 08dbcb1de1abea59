import { JetStreamApiError } from "@nats-io/jetstream";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { NatsBulletin } from "../../src/adapters/nats/bulletin.js";
import { NatsInbox } from "../../src/adapters/nats/inbox.js";
import { connectRemote } from "../../src/adapters/nats/remote.js";
import { publicEvent } from "../../src/spec/events.js";
import { fresh, term } from "../support/port-contracts.js";
import { useNats } from "./support.js";

const rig = useNats();

const ANSWERS = {
  "the sequence 0": async () => ({ stream: "any", seq: 0, duplicate: true }),
  "an id in process": () =>
    Promise.reject(new JetStreamApiError({ code: 409, err_code: 10158, description: "in process" })),
};

describe.each(Object.entries(ANSWERS))("where a cluster has dropped a message, and answers %s", (_, answer) => {
  /** For that many messages with an id, from any connection. */
  function drop(times: number) {
    const client = Object.getPrototypeOf(rig.client.jetStream);
    const { publish } = client;
    const spy = vi.spyOn(client, "publish").mockImplementation(function (this: unknown, ...args: any[]) {
      return args[2]?.msgID && times-- > 0 ? answer() : publish.apply(this, args);
    });
    onTestFinished(() => spy.mockRestore());
  }

  test("an event is still stored", async () => {
    drop(Infinity);
    const run = { namespace: fresh(), name: "job", uid: "1", phase: "Running" } as const;
    const event = publicEvent("dev.sortie.run.started", fresh(), 0, run);
    await new NatsBulletin(rig.client, () => {}).announce(event, term().signal);
    expect(await rig.ports.eventsOf(run.namespace)).toEqual([event]);
  });

  test("the engine's own message is sent until it is stored", async () => {
    drop(2);
    const before = await rig.ports.unacknowledged();
    await new NatsInbox(rig.client, () => {}).send(["submit", "default"], Buffer.from("{}"), fresh(), term().signal);
    expect(await rig.ports.unacknowledged()).toBe(before + 1);
  });

  test("a client gets no receipt", async () => {
    const remote = await connectRemote(rig.server.url);
    onTestFinished(() => remote.close());
    drop(Infinity);
    await expect(remote.control("default", "job", { type: "abort" })).rejects.toMatchObject({ code: "Unavailable" });
  });
});
