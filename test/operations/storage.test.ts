import { cpSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { createInbox } from "@nats-io/transport-node";
import { expect, test } from "vitest";
import type { Connection } from "../../src/adapters/nats/connection.js";
import { STREAMS } from "../../src/adapters/nats/subjects.js";
import type { Client } from "../../src/client/client.js";
import { inspect } from "../inspector/support.js";
import { eventually, task } from "../support/cli.js";
import { clientOn, gated, natsWith, PATIENT_LOGIN, plainClientOn, scratch, serving } from "./servers.js";

const JETSTREAM = 'jetstream { store_dir: "." }';
const bulky = (name: string) => gated(name, { inputs: { padding: "x".repeat(30_000) } });
const subjectsIn = async ({ manager }: Connection, stream: string) =>
  Object.keys((await manager.streams.info(stream, { subjects_filter: ">" })).state.subjects ?? {});

async function finish(client: Client, name: string) {
  await client.signal(name, "ok", { approve: true });
  expect((await client.wait(name)).phase).toBe("Succeeded");
  await eventually(async () => expect((await client.get(name)).settled).toBe(true));
}

/** Another tenant of the server takes all the room that there is, for as long as it is called. */
async function fill({ jetStream }: Connection) {
  for (const bytes of [200_000, 2000, 1]) {
    while (await jetStream.publish("filler", new Uint8Array(bytes)).catch(() => undefined));
  }
}

test("on a real server, retention leaves only tombstones, and a name can be used again", async () => {
  const { url } = await natsWith(JETSTREAM);
  const { sandbox } = await serving(url, { retention: "5s" });
  const [client, plain] = [await clientOn(url), await plainClientOn(url)];
  await client.submit(gated("live"));
  await client.upload(sandbox.write("upload.txt", "x"));
  await expect(client.abort("nobody")).rejects.toThrow("no run");
  const old = task("old", 'echo x > "$SORTIE_FILES/f"', { files: { out: { f: "f" } }, cache: { version: "1" } });
  const { uid } = await client.run(old);

  await eventually(async () => {
    expect(await subjectsIn(plain, STREAMS.summaries)).toEqual([]);
    expect(await subjectsIn(plain, STREAMS.events)).toEqual(["sortie.events.default.live"]);
    expect(await subjectsIn(plain, STREAMS.catalog)).toEqual([`sortie.internal.catalog.removed.${uid}`]);
    expect(readdirSync(join(sandbox.stateDir, "serve/data/default"), { recursive: true })).toEqual(["_uploads"]);
  });
  expect(await client.run(old)).toMatchObject({ phase: "Succeeded", cache: { status: "miss" } });
});

test("a full store refuses new work, lets live runs finish, and can be freed", async () => {
  const { url } = await natsWith('jetstream { store_dir: ".", max_file_store: 5MB }');
  const { sandbox, engine, http } = await serving(url);
  const [client, plain] = [await clientOn(url), await plainClientOn(url)];
  for (const name of ["first", "second"]) await client.submit(gated(name));
  await client.submit(gated("napping", { nodes: { nap: { task: task("", sandbox.gate("wake")).spec } } }));
  await eventually(async () => expect((await client.get("napping")).counts.running).toBe(1));
  await client.submit(bulky("old"));
  await finish(client, "old");
  await plain.manager.streams.add({ name: "FILLER", subjects: ["filler"] });
  for (let n = 0; n < 6; n++) await plain.jetStream.publish("filler", new Uint8Array(200_000));
  await eventually(async () => expect(await subjectsIn(plain, STREAMS.reserve)).toHaveLength(4));

  // The first refusal gives up the reserve, so the tenant counts, and does not go on until it is refused.
  for (let used = (await plain.manager.getAccountInfo()).storage; used <= 5 * 2 ** 20; used += 200_000)
    await plain.jetStream.publish("filler", new Uint8Array(200_000)).catch(() => undefined);
  await engine.says("NATS is nearly full");
  await eventually(() => expect(client.submit(gated("new"))).rejects.toMatchObject({ code: "StoreFull" }));
  expect(await (await fetch(`${http}/metrics`)).text()).toContain("sortie_nats_full 1");
  const inspector = new URL((await inspect(sandbox, "--nats", url)).url);
  const headers = { authorization: `Bearer ${inspector.searchParams.get("token")}` };
  const refused = await fetch(new URL("/api/runs", inspector), {
    method: "POST",
    headers,
    body: JSON.stringify(gated("new")),
  });
  expect([refused.status, await refused.json()]).toMatchObject([503, { error: { code: "StoreFull" } }]);
  await finish(client, "first");

  // Now it takes that room too, so that nothing at all can be written.
  await fill(plain);
  await expect(client.submit(gated("new"))).rejects.toThrow("NATS has no room for new work");
  sandbox.write("wake", "");
  await eventually(async () => {
    const { state } = await plain.manager.streams.info(STREAMS.log);
    expect(Date.now() - Date.parse(state.last_ts)).toBeGreaterThan(3500);
  });
  expect((await client.get("napping")).phase).toBe("Running");
  await eventually(() => client.remove("old"));
  await expect(client.get("old")).rejects.toThrow("no run");
  expect((await client.wait("napping")).phase).toBe("Succeeded");

  await plain.manager.streams.purge("FILLER");
  await eventually(() => client.submit(gated("new")));
  await finish(client, "second");
}, 120_000);

test("near its account's limit, the engine refuses new work before NATS has to", async () => {
  const nats = await natsWith(`${JETSTREAM}
    ${PATIENT_LOGIN}
    accounts { A { jetstream { max_file: 1MB }, users: [{ user: a, password: a }] } }`);
  const url = nats.url.replace("//", "//a:a@");
  const { sandbox, engine } = await serving(url);
  const plain = await plainClientOn(url);
  await plain.manager.streams.add({ name: "FILLER", subjects: ["filler"] });
  await plain.jetStream.publish("filler", new Uint8Array(920_000));
  await engine.says("NATS is nearly full");

  const [run, doctor] = await Promise.all([
    sandbox.sortie(["run", sandbox.write("new.json", gated("new")), "--nats", url]),
    sandbox.json(["doctor", "--nats", url]),
  ]);
  expect(run).toMatchObject({ code: 3, stderr: expect.stringContaining("NATS has no room for new work") });
  expect(doctor).toContainEqual(expect.objectContaining({ check: "NATS space", status: "problem" }));
});

/** What `nats account backup` asks of the server for each stream. */
async function snapshot({ nats }: Connection, stream: string) {
  const subject = createInbox();
  const messages = nats.subscribe(subject);
  const request = JSON.stringify({ deliver_subject: subject });
  const description = (
    await nats.request(`$JS.API.STREAM.SNAPSHOT.${stream}`, request, { timeout: 30_000 })
  ).json<any>();
  const chunks = [];
  for await (const message of messages) {
    if (message.data.length === 0) break;
    chunks.push(message.data);
    message.respond();
  }
  return { config: description.config, state: description.state, chunks };
}

async function restore({ nats }: Connection, { chunks, ...stream }: Awaited<ReturnType<typeof snapshot>>) {
  const ask = (subject: string, data: string | Uint8Array) => nats.request(subject, data, { timeout: 30_000 });
  const answer = await ask(`$JS.API.STREAM.RESTORE.${stream.config.name}`, JSON.stringify(stream));
  const { deliver_subject: subject } = answer.json<any>();
  for (const chunk of chunks) await ask(subject, chunk);
  expect((await ask(subject, "")).json<any>().error).toBeUndefined();
}

test("a backup, restored onto a new server and a new store, goes on from where it was taken", async () => {
  const [first, second] = [await natsWith(JETSTREAM), await natsWith(JETSTREAM)];
  const [data, restoredData] = [scratch(), scratch()];
  const { engine } = await serving(first.url, { store: { directory: { path: data } } });
  const before = await clientOn(first.url);
  await before.run(task("settled", "echo remembered"));
  const nodes = {
    make: { task: task("", 'echo 42 > "$SORTIE_FILES/f"', { files: { out: { f: "f" } } }).spec },
    ok: { after: ["make"], gate: { approve: "Go on?" } },
    use: {
      after: ["ok"],
      task: task("", 'cat "$SORTIE_FILES/f"', { files: { in: { f: "${{ nodes.make.outputs.f }}" } } }).spec,
    },
  };
  await before.submit(gated("midway", { nodes }));
  await eventually(async () => expect((await before.get("midway")).waiting?.reason).toBe("Approval"));

  await engine.stop();
  const source = await plainClientOn(first.url);
  await source.jetStream.publish("sortie.submit.default", JSON.stringify(task("queued", "true")));
  const backup = [];
  for (const stream of Object.values(STREAMS)) backup.push(await snapshot(source, stream));
  cpSync(data, restoredData, { recursive: true });
  await first.stop("SIGKILL");

  const target = await plainClientOn(second.url);
  for (const stream of backup) await restore(target, stream);
  await serving(second.url, { store: { directory: { path: restoredData } } });
  const after = await clientOn(second.url);
  expect(await text(after.logs("settled"))).toBe("remembered\n");
  await finish(after, "midway");
  expect(await text(after.logs("midway", { node: "use" }))).toBe("42\n");
  expect((await after.execution("midway", { node: "make" })).attempts).toHaveLength(1);
  expect((await after.wait("queued")).phase).toBe("Succeeded");
});
