import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { jetstream, jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { expect, onTestFinished, test, vi } from "vitest";
import { startNatsServer, type NatsServerOptions } from "../../src/adapters/nats/server/index.js";
import { keepNats } from "../../src/cli/host/nats.js";
import { recordingLogger } from "../operations/servers.js";
import { natsProgram, startNats } from "../support/nats.js";

async function someOptions(): Promise<NatsServerOptions> {
  const root = mkdtempSync(join(tmpdir(), "sortie-nats-"));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  const directory = join(root, `it's "é" $HOME \\ x`);
  return { program: await natsProgram(), directory, port: 0, token: "0123-secret_token" };
}

async function start(options: NatsServerOptions) {
  const server = await startNatsServer(options);
  onTestFinished(() => server.stop());
  return server;
}

async function client(url: string) {
  const { host, username } = new URL(url);
  const connection = await connect({ servers: host, token: username, reconnect: false });
  onTestFinished(() => connection.close());
  return connection;
}

const ps = (column: string, pid: number) =>
  execFileSync("sh", ["-c", `ps -ww -o ${column}= -p ${pid} || true`], { encoding: "utf8" }).trim();
const isAlive = (pid: number) => /^[^Z]/.test(ps("stat", pid));

async function startOwner(options: NatsServerOptions) {
  const script = join(import.meta.dirname, "doomed-owner.ts");
  const owner = spawn(process.execPath, ["--import", "tsx", script, JSON.stringify(options)]);
  onTestFinished(() => void owner.kill("SIGKILL"));
  const [line] = await once(owner.stdout, "data");
  return { owner, ...(JSON.parse(String(line)) as { pid: number; port: number }) };
}

test("it listens on loopback, in its own group, and keeps its token to itself", async () => {
  const options = await someOptions();
  const { url, port, pid } = await start(options);
  const file = (name: string) => join(options.directory, name);

  expect(url).toBe(`nats://${options.token}@127.0.0.1:${port}`);
  expect((await client(url)).info).toMatchObject({ host: "127.0.0.1", jetstream: true });
  await expect(client(`nats://wrong@127.0.0.1:${port}`)).rejects.toThrow(/Authorization/);
  expect(readFileSync(file("nats-server.pid"), "utf8")).toBe(`${pid}\n`);
  expect(ps("pgid", pid)).toBe(String(pid));
  expect(ps("command", pid).startsWith(options.program)).toBe(true);
  expect(ps("command", pid) + readFileSync(file("nats-server.log"), "utf8")).not.toContain(options.token);
  expect(statSync(file("nats-server.conf")).mode & 0o777).toBe(0o600);
});

test("a restart after kill -9 has the same address and what was acknowledged", async () => {
  const nats = await startNats();
  onTestFinished(() => nats.stop());
  const before = await client(nats.url);
  await (await jetstreamManager(before)).streams.add({ name: "kept", subjects: ["kept"] });
  await jetstream(before).publish("kept", "hello");
  await nats.kill();
  await nats.restart();
  const { streams } = await jetstreamManager(await client(nats.url));
  expect((await streams.getMessage("kept", { seq: 1 })).string()).toBe("hello");
});

test("it does not outlive a kill -9 of its owner", async () => {
  const { owner, pid } = await startOwner(await someOptions());
  expect(isAlive(pid)).toBe(true);
  owner.kill("SIGKILL");
  await vi.waitFor(() => expect(isAlive(pid)).toBe(false), { timeout: 30_000 });
});

test("a start waits for the server of an owner that is being killed", async () => {
  const options = await someOptions();
  const { owner, pid } = await startOwner(options);
  const starting = start(options);
  setTimeout(() => owner.kill("SIGKILL"), 200);
  await starting;
  expect(ps("command", pid)).not.toContain("--config");
});

test("an engine gets its last port again, though the server that had it is still ending", async () => {
  const options = await someOptions();
  const stateDir = options.directory;
  const old = await start({ ...options, directory: join(stateDir, "nats") });
  const keeping = keepNats({ stateDir, token: options.token, lastPort: old.port }, recordingLogger(), () => {});
  setTimeout(() => void old.stop(), 1000);
  const nats = await keeping;
  onTestFinished(() => nats.stop());
  expect(nats.port).toBe(old.port);
});

test("a store that a live server uses is refused", async () => {
  const options = await someOptions();
  const { pid } = await start(options);
  await expect(start(options)).rejects.toThrow(`Another nats-server (pid ${pid})`);
});

test("a pid that another program has taken over is no obstacle", async () => {
  const options = await someOptions();
  mkdirSync(options.directory);
  writeFileSync(join(options.directory, "nats-server.pid"), `${process.pid}\n`);
  expect((await start(options)).port).toBeGreaterThan(0);
});

test("a taken port and a missing program are named", async () => {
  const options = await someOptions();
  const squatter = createServer().listen(0, "127.0.0.1");
  onTestFinished(() => void squatter.close());
  await once(squatter, "listening");
  const { port } = squatter.address() as AddressInfo;
  await expect(start({ ...options, port })).rejects.toThrow(`Port ${port} is taken`);
  await expect(start({ ...options, program: "/absent/nats-server" })).rejects.toThrow("/absent/nats-server");
});
