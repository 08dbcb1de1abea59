import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { buffer } from "node:stream/consumers";
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import type { Remote } from "../../src/actors/ports/remote.js";
import { CURSOR_HEADER, ERROR_HEADER } from "../../src/adapters/nats/protocol.js";
import { connectRemote } from "../../src/adapters/nats/remote.js";
import { QueryError, type Api } from "../../src/spec/queries.js";
import { eventually, term } from "../support/port-contracts.js";
import { useNats } from "./support.js";

const rig = useNats();
const job = { namespace: "team", name: "job" };
let remote: Remote;

beforeEach(async () => void (remote = await connectRemote(rig.server.url)));
afterEach(() => remote.close());

async function serve(queries: object, downloads: object = {}) {
  const controller = term();
  await rig.ports.serve({ queries, downloads } as Api, controller.signal);
  return controller;
}

const ask = (subject: string, body = "") => rig.client.nats.request(subject, body, { timeout: 30_000 });
const logs = (signal = term().signal) => remote.downloads.logs(job, signal);

describe("answers", () => {
  test("keep integers exact, and may be larger than a message", async () => {
    const answer = { exact: 2n ** 62n, text: "日本語".repeat(400_000) };
    await serve({ get: async (query: object) => ({ ...query, ...answer }) });
    expect(await remote.queries.get(job)).toEqual({ ...job, ...answer });
  });

  test("of uneven chunks arrive as they were", async () => {
    const chunks = [1, 0, 512 * 1024 - 1, 512 * 1024, 3_000_000, 7].map((size) => randomBytes(size));
    await serve(
      {},
      {
        async *logs() {
          yield* chunks;
        },
      },
    );
    expect((await buffer(logs())).equals(Buffer.concat(chunks))).toBe(true);
  });

  test("may take longer than a poll", async () => {
    const followUps = rig.client.nats.subscribe("sortie.api.team.next", { max: 1 });
    await rig.client.nats.flush();
    await serve({
      get: () =>
        followUps[Symbol.asyncIterator]()
          .next()
          .then(() => "at last"),
    });
    expect(await remote.queries.get(job)).toBe("at last");
  });

  test("are made no faster than they are read", async () => {
    let made = 0;
    await serve(
      {},
      {
        async *logs() {
          for (; ; made++) yield Buffer.alloc(256 * 1024);
        },
      },
    );
    const reader = logs()[Symbol.asyncIterator]();
    await reader.next();
    await remote.ping();
    expect(made).toBeLessThan(4);
  });
});

describe("errors", () => {
  test("keep their code, and an unforeseen one is Internal", async () => {
    await serve({
      get: () => Promise.reject(new QueryError("NotFound", "no such run\r\nat all")),
      document: () => Promise.reject(new TypeError("a fault")),
    });
    await expect(remote.queries.get(job)).rejects.toMatchObject({ code: "NotFound", message: "no such run\r\nat all" });
    await expect(remote.queries.document(job)).rejects.toMatchObject({ code: "Internal" });
    await expect(remote.queries.execution(job)).rejects.toMatchObject({ code: "Invalid" });
    expect((await ask("sortie.get.team.job")).json()).toMatchObject({ error: { code: "NotFound" } });
  });

  test("come after the data that preceded them", async () => {
    await serve(
      {},
      {
        async *logs() {
          yield Buffer.from("so far");
          throw new QueryError("Unavailable", "the node went");
        },
      },
    );
    const reader = logs()[Symbol.asyncIterator]();
    expect(Buffer.from((await reader.next()).value).toString()).toBe("so far");
    await expect(reader.next()).rejects.toThrow("the node went");
  });

  test("say so where no engine answers", async () => {
    expect(await remote.ping()).toBe(false);
    await expect(remote.queries.get(job)).rejects.toMatchObject({ code: "Unavailable" });
  });

  test("name a query that no message can hold as invalid", async () => {
    await serve({});
    const storing = remote.queries.storeItems({ namespace: "team", items: ["x".repeat(2_000_000)] });
    await expect(storing).rejects.toMatchObject({ code: "Invalid", message: expect.stringContaining("too large") });
  });
});

describe("a download that follows", () => {
  /** It ends quietly at its signal, as a followed log does. */
  async function serveFollowed() {
    const signals: AbortSignal[] = [];
    async function* followed(_: object, signal: AbortSignal) {
      signals.push(signal);
      yield Buffer.from("first");
      if (!signal.aborted) await once(signal, "abort");
    }
    return { signals, engine: await serve({}, { logs: followed }) };
  }

  test.for(["leaves", "aborts"])("is cancelled when its reader %s", async (how) => {
    const [{ signals }, controller] = [await serveFollowed(), term()];
    for await (const _ of logs(controller.signal)) {
      if (how === "leaves") break;
      setImmediate(() => controller.abort());
    }
    await eventually(() => expect(signals[0]!.aborted).toBe(true));
  });

  test("fails when the engine's term ends, and does not pass for complete", async () => {
    const { engine } = await serveFollowed();
    const reader = logs()[Symbol.asyncIterator]();
    await reader.next();
    const next = reader.next();
    await remote.ping();
    engine.abort();
    await expect(next).rejects.toMatchObject({ code: "Unavailable" });
  });

  test("is not served under another namespace's subject", async () => {
    const { signals } = await serveFollowed();
    const cursor = (await ask("sortie.api.team.logs", JSON.stringify(job))).headers!.get(CURSOR_HEADER);
    rig.client.nats.publish("sortie.api.other.cancel", cursor);
    expect((await ask("sortie.api.other.next", cursor)).headers!.get(ERROR_HEADER)).toBe("Unavailable");
    expect(signals[0]!.aborted).toBe(false);
  });
});

describe("names", () => {
  test.for(["a.b", "*", ">", "a b", "a\r\nPUB x 0", "", "Team", "x".repeat(64)])(
    "%j reaches no subject",
    async (name) => {
      const calls = [
        remote.queries.get({ ...job, name }),
        remote.queries.list({ namespace: name }),
        remote.submit(name, {} as never),
        remote.control("team", name, { type: "abort" }),
        remote.events({ namespace: "team", name, from: "start" }, term().signal),
      ];
      const codes = await Promise.all(calls.map((call) => call.catch((error: QueryError) => error.code)));
      expect(codes).toEqual(calls.map(() => "Invalid"));
    },
  );

  test("the subject's namespace outranks the query's", async () => {
    await serve({ get: async (query: object) => query });
    expect((await ask("sortie.api.team.get", '{"namespace": "other", "name": "job"}')).json()).toEqual(job);
  });

  test.for([
    ["team.get", '{"name": "*"}'],
    ["team.get", "[]"],
    ["team.get", "not JSON"],
    ["_.get", '{"name": "job"}'],
    ["team.pools", "{}"],
    ["team.constructor", "{}"],
  ])("the engine refuses %s with %s", async ([subject, body]) => {
    await serve({ get: async () => "served", pools: async () => "served" });
    expect((await ask(`sortie.api.${subject}`, body)).headers?.get(ERROR_HEADER)).toBe("Invalid");
  });
});
