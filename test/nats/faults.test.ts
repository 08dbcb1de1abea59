import { describe, expect, onTestFinished, test, vi } from "vitest";
import { connectRemote } from "../../src/adapters/nats/remote.js";
import { scan } from "../../src/adapters/nats/streams.js";
import { STREAMS, SUBJECTS, VALUES_BUCKET } from "../../src/adapters/nats/subjects.js";
import { appendAll, bodiesOf, consume, eventually, fresh, range, started, term } from "../support/port-contracts.js";
import { readBytes } from "../support/store-contract.js";
import { portsBehindRelay, relayTo, useNats } from "./support.js";

const rig = useNats();

async function restart() {
  await rig.server.kill();
  await eventually(() => expect([rig.ports.isUp(), rig.client.isUp]).toEqual([false, false]));
  await rig.server.restart();
  await eventually(() => expect([rig.ports.isUp(), rig.client.isUp]).toEqual([true, true]));
}

describe("a reading whose first request finds nobody", () => {
  /** The request goes to a consumer that does not exist, as it does while a cluster is still spreading the news of one. */
  async function read(isGone: boolean) {
    const log = fresh();
    await rig.ports.journal.append(log, "kept", 0, new AbortController().signal);
    const { consumers } = rig.client.jetStream;
    const consumerFor = consumers.getConsumerFromInfo.bind(consumers);
    const spy = vi.spyOn(consumers, "getConsumerFromInfo").mockImplementation((info) => {
      const [real, absent] = [consumerFor(info), consumerFor({ ...info, name: "absent" })];
      vi.spyOn(real, "fetch").mockImplementationOnce((options) => absent.fetch(options));
      return isGone ? absent : real;
    });
    onTestFinished(() => spy.mockRestore());
    return (await Array.fromAsync(scan(rig.client, STREAMS.log, SUBJECTS.log(log), 1))).map((message) =>
      message.string(),
    );
  }

  test("asks again", async () => expect(await read(false)).toEqual(["kept"]));
  test("fails where the consumer has gone", () => expect(read(true)).rejects.toThrow("consumer not found"));
});

test("a reading outlasts a reader that stands still", async () => {
  const [log, bodies] = [fresh(), range(60).map(String)];
  await appendAll(rig.ports.journal, log, bodies);
  // The client listens for a pull's heartbeats by an interval.
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval", "Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const reading = scan(rig.client, STREAMS.log, SUBJECTS.log(log), 1);
  const first = (await reading.next()).value;
  await rig.client.nats.flush();
  vi.advanceTimersByTime(60_000);
  expect([first, ...(await Array.fromAsync(reading))].map((message) => message.string())).toEqual(bodies);
});

describe("an append", () => {
  test("whose acknowledgement is lost knows its own entry, also behind a rival's", async () => {
    const [log, far] = [fresh(), await portsBehindRelay(rig.server.url)];
    far.lose("answers");
    const appending = far.journal.append(log, "mine", 0, term().signal);
    const { revision } = await eventually(async () => (await rig.ports.journal.last(log)) ?? expect.unreachable());
    await rig.ports.journal.append(log, "rival", revision, term().signal);
    far.hangUp();
    expect(await appending).toEqual({ kind: "appended", revision });
    expect(await bodiesOf(rig.ports.journal, log)).toEqual(["mine", "rival"]);
  });

  test("that was lost does not take a rival's equal entry for its own", async () => {
    const [log, far] = [fresh(), await portsBehindRelay(rig.server.url)];
    far.lose("requests");
    const appending = far.journal.append(log, "same", 0, term().signal);
    await appendAll(rig.ports.journal, log, ["same"]);
    far.hangUp();
    expect(await appending).toEqual({ kind: "conflict" });
  });

  test("waits out a full stream, which drops nothing", async () => {
    const { streams } = rig.client.manager;
    const [log, { signal }] = [fresh(), term()];
    const [revision] = await appendAll(rig.ports.journal, log, ["kept"]);
    await streams.update(STREAMS.log, { max_msgs: (await streams.info(STREAMS.log)).state.messages });
    const appending = rig.ports.journal.append(log, "waiting", revision!, signal);
    expect(await bodiesOf(rig.ports.journal, log)).toEqual(["kept"]);
    await streams.update(STREAMS.log, { max_msgs: -1 });
    expect((await appending).kind).toBe("appended");
  });

  test("gives up at its signal while the server is silent", async () => {
    const [controller, far] = [term(), await portsBehindRelay(rig.server.url)];
    far.lose("requests");
    const appending = far.journal.append(fresh(), "late", 0, controller.signal);
    controller.abort(new Error("over"));
    await expect(Promise.race([appending, rig.client.nats.flush()])).rejects.toThrow("over");
  });
});

describe("across kill -9 of the server", () => {
  test("appends and announcements in flight each land once", async () => {
    const { journal, bulletin } = rig.ports;
    const [logs, bodies, namespace, { signal }] = [range(8).map(fresh), range(100).map(String), fresh(), term()];
    const announce = async () => {
      for (const id of bodies) await bulletin.announce(started(namespace, id), signal);
    };
    const writing = Promise.all([announce(), ...logs.map((log) => appendAll(journal, log, bodies))]);
    while (!(await journal.last(logs[0]!)));
    await restart();
    await writing;
    for (const log of logs) expect(await bodiesOf(journal, log)).toEqual(bodies);
    expect((await rig.ports.eventsOf(namespace)).map(({ data }) => data.uid)).toEqual(bodies);
  });

  test("a reading fails, and does not pass for a shorter log", async () => {
    const log = fresh();
    await appendAll(rig.ports.journal, log, range(200).map(String));
    const read = async () => {
      for await (const { body } of rig.ports.journal.read(log)) if (body === "0") await restart();
    };
    await expect(read()).rejects.toThrow(Error);
  });

  test("the inbox starts again from the oldest, and hints say that there was a break", async () => {
    const { inbox, hints } = rig.ports;
    let breaks = 0;
    hints.onInterruption!(() => breaks++, term().signal);
    const publish = () => rig.ports.publish("sortie.submit.team", Buffer.from("x"));
    const consumer = consume(inbox);
    const [first, second] = [await publish(), await publish()];
    await consumer.got(2);
    await restart();
    const third = await publish();
    await consumer.got(5);
    expect([consumer.sequences(), breaks]).toEqual([[first, second, first, second, third], 1]);
  });

  test("a client's events go on where they were", async () => {
    const remote = await connectRemote(rig.server.url);
    onTestFinished(() => remote.close());
    const [namespace, controller] = [fresh(), term()];
    const announce = (id: string) => rig.ports.bulletin.announce(started(namespace, id), controller.signal);
    await announce("past");
    const events = await remote.events({ namespace, from: "now" }, controller.signal);
    await announce("a");
    const ids = [];
    for await (const { data } of events) {
      if (ids.push(data.uid) === 2) break;
      await restart();
      await announce("b");
    }
    expect(ids).toEqual(["a", "b"]);
  });
});

test("a submission whose acknowledgement is lost is stored once", async () => {
  const relay = await relayTo(rig.server.url);
  const remote = await connectRemote(relay.url);
  onTestFinished(() => remote.close());
  const last = async () => (await rig.client.manager.streams.info(STREAMS.inbox)).state.last_seq;
  const before = await last();
  relay.lose("answers");
  const submitting = remote.submit("team", {} as never);
  await eventually(async () => expect(await last()).toBe(before + 1));
  relay.hangUp();
  expect([await submitting, await last()]).toEqual([{ sequence: before + 1 }, before + 1]);
});

test("a command waits for a server that is away for longer than its tries take", async () => {
  const remote = await connectRemote(rig.server.url);
  onTestFinished(() => remote.close());
  await rig.server.kill();
  const send = (signal?: AbortSignal) => remote.control("team", "run", { type: "pause" }, signal);
  const sending = Promise.allSettled([send()]);
  await expect(send(AbortSignal.timeout(1200)), "unless it is given up").rejects.toMatchObject({
    name: "TimeoutError",
  });
  await restart();
  expect(await sending).toEqual([{ status: "fulfilled", value: { sequence: expect.any(Number) } }]);
});

test("a stored value that is cut off on its way fails, or arrives whole", async () => {
  const far = await portsBehindRelay(rig.server.url);
  const [key, value] = [`team/${fresh()}`, Buffer.alloc(8_000_000, "x")];
  await rig.ports.natsStore.write(key, value);
  const content = (await far.natsStore.read(key))!;
  far.hangUp();
  const read = await Array.fromAsync(content).then(
    (chunks) => Buffer.concat(chunks).length,
    () => "failed",
  );
  expect([value.length, "failed"]).toContain(read);
  await eventually(async () => expect((await readBytes(far.natsStore, key))!.length).toBe(value.length));
});

test("a stored value that is written again keeps the chunks that a reader may be fetching", async () => {
  const [key, value] = [`team/${fresh()}`, Buffer.from("items")];
  await rig.ports.natsStore.write(key, value);
  const state = async () => (await rig.client.manager.streams.info(`OBJ_${VALUES_BUCKET}`)).state.last_seq;
  const before = await state();
  expect(await rig.ports.natsStore.write(key, value)).toBe(5);
  expect(await state()).toBe(before);
});
