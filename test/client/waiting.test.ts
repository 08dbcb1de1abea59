import { EventEmitter, getEventListeners, on } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import type { Remote } from "../../src/actors/ports/remote.js";
import { Client } from "../../src/client/client.js";
import { Session } from "../../src/client/session.js";
import { publicEvent, type EventType } from "../../src/spec/events.js";
import { QueryError } from "../../src/spec/queries.js";
import { task } from "../support/cli.js";

const id = { namespace: "default", name: "job", uid: "new" };
const running = { ...id, phase: "Running", outputs: {} };

/** An engine whose every word the test chooses, for orders of events that a real one gives only by chance. */
function scripted() {
  const bus = new EventEmitter();
  const emit = (type: EventType, data: object) => bus.emit("event", publicEvent(type, "id", 0, data as never));
  const remote = {
    queries: { get: vi.fn(async (): Promise<object> => running) },
    submit: vi.fn(async () => ({ sequence: 7 })),
    events: vi.fn(async (_: unknown, signal: AbortSignal) => {
      const events = on(bus, "event", { signal });
      return (async function* () {
        for await (const [event] of events) yield event;
      })();
    }),
    ping: async () => true,
    close: async () => {},
  };
  const session = new Session(remote as unknown as Remote, new AbortController());
  const client = new Client(session, { natsUrl: "", temporary: false, wantWork: () => {}, release: async () => {} });
  onTestFinished(() => client.close());
  return { client, remote, emit };
}

test("an answer is matched by its sequence, also where it overtakes the receipt", async () => {
  const { client, remote, emit } = scripted();
  remote.submit.mockImplementation(async () => {
    emit("dev.sortie.run.accepted", { ...id, name: "job-other", sequence: 6, duplicate: false });
    emit("dev.sortie.run.accepted", { ...id, name: "job-mine", sequence: 7, duplicate: false });
    await new Promise(setImmediate);
    return { sequence: 7 };
  });
  expect(await client.submit(task("job-", "true"))).toEqual({ ...id, name: "job-mine", duplicate: false });
});

test("the finish of an older run of the same name is not taken", async () => {
  const { client, remote, emit } = scripted();
  const waiting = client.wait(id);
  await vi.waitFor(() => expect(remote.queries.get).toHaveBeenCalled());
  emit("dev.sortie.run.finished", { ...running, uid: "old", phase: "Failed" });
  emit("dev.sortie.run.finished", { ...running, phase: "Succeeded" });
  expect(await waiting).toMatchObject({ uid: "new", phase: "Succeeded" });
});

test("a wait outlasts an engine that is away, and finds a finish that no event told of", async () => {
  const { client, remote } = scripted();
  remote.queries.get.mockRejectedValueOnce(new QueryError("Unavailable", "away"));
  remote.queries.get.mockResolvedValue({ ...running, phase: "Succeeded" });
  const onUnavailable = vi.fn();
  expect(await client.wait(id, { onUnavailable })).toMatchObject({ phase: "Succeeded" });
  expect(onUnavailable).toHaveBeenCalledOnce();
});

test("a wait fails where a later run has taken the name", async () => {
  const { client } = scripted();
  await expect(client.wait({ ...id, uid: "old" })).rejects.toMatchObject({ name: "SortieError", code: "NotFound" });
});

test("waits share one subscription, and end with their signal or with the client", async () => {
  const { client, remote } = scripted();
  const controller = new AbortController();
  const waits = Promise.allSettled([client.wait(id, { signal: controller.signal }), client.wait(id)]);
  await vi.waitFor(() => expect(remote.queries.get).toHaveBeenCalledTimes(2));
  controller.abort("enough");
  await client.close();
  expect(await waits).toMatchObject([{ reason: "enough" }, { reason: { code: "Unavailable" } }]);
  expect(remote.events).toHaveBeenCalledOnce();
});

test.each(["a.b", "*", ">", "a b", "", "A"])("the name %j never reaches a subject", async (name) => {
  const { client, remote } = scripted();
  await expect(client.get(name)).rejects.toMatchObject({ code: "Invalid" });
  await expect(client.get({ name: "job", namespace: name })).rejects.toMatchObject({ code: "Invalid" });
  expect(remote.queries.get).not.toHaveBeenCalled();
});

test("a call leaves no listener on the caller's signal, and closing the client ends those that wait", async () => {
  const { client, remote } = scripted();
  const { signal } = new AbortController();
  remote.queries.get.mockResolvedValueOnce({ ...running, phase: "Succeeded" });
  await client.wait(id, { signal });
  expect(getEventListeners(signal, "abort")).toEqual([]);
  const waiting = [client.wait(id, { signal }), client.events(id, { signal }).next()];
  await vi.waitFor(() => expect(remote.events).toHaveBeenCalledTimes(2));
  await client.close();
  await Promise.all(waiting.map((each) => expect(each).rejects.toThrow("The client was closed")));
  expect(getEventListeners(signal, "abort")).toEqual([]);
});
