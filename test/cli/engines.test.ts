import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { findNatsServer, startNatsServer } from "../../src/adapters/nats/server/index.js";
import { eventually, Sandbox, task } from "../support/cli.js";

function sandbox() {
  const box = new Sandbox();
  onTestFinished(() => box.remove());
  const hold = async (name: string, ...args: string[]) => {
    const run = box.start(["run", "-", ...args], {
      stdin: JSON.stringify(task(name, `echo ${name} holds; ${box.gate(name)}`)),
    });
    await run.says(`${name} holds`);
    return run;
  };
  return { box, hold };
}

test("up keeps its token to itself, guards HTTP with it, is alone on its directory, and stops cleanly", async () => {
  const { box } = sandbox();
  const engine = await box.up();
  const token = new URL(engine.natsUrl).username;
  expect(statSync(box.stateDir).mode & 0o777).toBe(0o700);
  expect(statSync(join(box.stateDir, "connection.json")).mode & 0o777).toBe(0o600);

  await box.sortie(["run", box.write("env.json", task("env", "env"))]).then(({ stderr }) => {
    expect(stderr).toContain("SORTIE_RUN=env");
    expect(stderr).not.toContain(token);
  });
  const status = async (path: string) => (await fetch(new URL(path, engine.inspectorUrl))).status;
  const paths = ["/healthz", "/readyz", "/api/runs/default/env", "/api/runs/default/env?token=x"];
  paths.push(...["env", "absent", "a.b"].map((name) => `/api/runs/default/${name}?token=${token}`));
  expect(await Promise.all(paths.map(status))).toEqual([200, 200, 401, 401, 200, 404, 400]);

  expect(await box.sortie(["up"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`(pid ${engine.child.pid})`),
  });
  const { code, stdout, stderr } = await engine.stop("SIGINT");
  expect(code).toBe(0);
  expect(stderr).toContain("ignores images");
  expect(stdout + stderr).not.toContain(token);
  expect(box.state("connection.json")).toBeUndefined();

  const other = await box.sortie(["up", "--backend", "kubernetes"]);
  expect(other).toMatchObject({ code: 2, stderr: expect.stringContaining("runs of the local backend") });
});

test.each(["--port", "--nats-port"])("a taken %s is named", async (flag) => {
  const { box } = sandbox();
  const squatter = createServer().listen(0, "127.0.0.1");
  onTestFinished(() => void squatter.close());
  await once(squatter, "listening");
  const { port } = squatter.address() as AddressInfo;
  expect(await box.sortie(["up", flag, `${port}`])).toMatchObject({
    code: 3,
    stderr: expect.stringContaining(`Port ${port} is taken`),
  });
});

test("run outlasts a kill of nats-server, and one of the engine", async () => {
  const { box, hold } = sandbox();
  const first = await box.up();
  const run = await hold("patient");
  process.kill(Number(readFileSync(join(box.stateDir, "nats/nats-server.pid"), "utf8")), "SIGKILL");
  await first.says("started again");
  await first.stop("SIGKILL");
  expect((await box.up()).natsUrl).toBe(first.natsUrl);
  box.write("patient", "");
  const { code, stderr } = await run.done;
  expect(code).toBe(0);
  expect(stderr.match(/patient holds/g)).toHaveLength(1);
});

test("a temporary engine lasts until its last client is done, and up waits for it", async () => {
  const { box, hold } = sandbox();
  const [first, second] = await Promise.all([hold("first"), hold("second")]);
  const { pid } = box.state("owner.json");
  expect(await box.sortie(["run", box.write("late.json", task("late", "true")), "--detach"])).toMatchObject({
    code: 3,
  });
  box.write("first", "");
  expect(await first.done).toMatchObject({ code: 0 });
  expect(box.state("owner.json").pid).toBe(pid);

  const engine = box.start(["up"]);
  await engine.says("A temporary engine");
  box.write("second", "");
  expect(await second.done).toMatchObject({ code: 0 });
  await engine.says("Sortie is up");
  expect(await box.json(["list"])).toMatchObject([{ settled: true }, { settled: true }]);
});

test("a temporary engine that is killed comes back, and Ctrl-C aborts the run and leaves nothing up", async () => {
  const { box, hold } = sandbox();
  const run = await hold("doomed", "--json");
  const { pid } = box.state("owner.json");
  process.kill(pid, "SIGKILL");
  await eventually(() => expect(box.state("owner.json").pid).not.toBe(pid));
  const { code, stdout, stderr } = await run.stop("SIGINT");
  expect(stderr).toContain("its engine is temporary");
  expect(JSON.parse(stdout).phase).toBe("Aborted");
  expect(code).toBe(1);
  expect([box.state("connection.json"), box.state("owner.json")]).toEqual([undefined, undefined]);
});

test("reading an unfinished run does not start its task on a temporary engine, and waiting for it does", async () => {
  const { box } = sandbox();
  const engine = await box.up();
  const script = `echo $SORTIE_ATTEMPT >> '${box.path("starts")}'; ${box.gate("go")}`;
  await box.sortie(["run", "--detach", box.write("left.json", task("left", script, { backoff: { initial: "1ms" } }))]);
  const starts = () => readFileSync(box.path("starts"), "utf8");
  await eventually(() => expect(starts()).toBe("0\n"));
  await engine.stop();

  await eventually(async () => expect((await box.json(["get", "left"])).waiting.reason).toBe("NoEngine"));
  expect(starts()).toBe("0\n");
  box.write("go", "");
  expect(await box.json(["wait", "left"])).toMatchObject({ phase: "Succeeded" });
  expect(starts()).toBe("0\n1\n");
});

function untilLoading({ stateDir }: Sandbox, expected: boolean) {
  const commands = () => execFileSync("ps", ["-eww", "-o", "args="]);
  return eventually(() => expect(commands().includes(`temporary.js ${stateDir}`)).toBe(expected));
}

test("a refused document leaves no state and no process, though an engine was loading for it", async () => {
  const { box } = sandbox();
  const run = box.start(["run", "-"], { stdin: null });
  await untilLoading(box, true);
  run.child.stdin!.end("kind: Nonsense");
  expect(await run.done).toMatchObject({ code: 2 });
  await untilLoading(box, false);
  expect(existsSync(box.stateDir)).toBe(false);
});

test("an engine that was loading goes when another has come first", async () => {
  const { box } = sandbox();
  const run = box.start(["run", "-"], { stdin: null });
  await untilLoading(box, true);
  await box.up();
  run.child.stdin!.end(JSON.stringify(task("late", box.gate("go"))));
  await untilLoading(box, false);
  box.write("go", "");
  expect(await run.done).toMatchObject({ code: 0 });
});

test("no temporary engine opens the directory of a cluster", async () => {
  const { box } = sandbox();
  box.write("settings.json", { token: "t", backend: "kubernetes" });
  expect(await box.sortie(["list", "--state-dir", box.directory])).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("sortie up --backend kubernetes"),
  });
});

test("serve runs on the user's NATS with a token of its own, and an unreachable NATS exits 3", async () => {
  const { box } = sandbox();
  const nats = await startNatsServer({
    program: await findNatsServer(() => {}),
    directory: box.path("nats"),
    port: 0,
    token: "s3cret",
  });
  onTestFinished(() => nats.stop());
  const replica = box.start(["serve", "--nats", nats.url, "--json"]);
  const { httpPort, tokenFile } = await eventually(() => JSON.parse(replica.output.stdout));
  await replica.says("leading");
  const env = { SORTIE_NATS_URL: nats.url };
  expect(await box.sortie(["run", box.write("task.json", task("served", "true"))], { env })).toMatchObject({ code: 0 });

  const headers = { authorization: `Bearer ${JSON.parse(readFileSync(tokenFile, "utf8")).token}` };
  const response = await fetch(`http://127.0.0.1:${httpPort}/api/runs/default/served`, { headers });
  expect(await response.json()).toMatchObject({ phase: "Succeeded" });
  expect(await replica.stop()).toMatchObject({ code: 0 });

  await nats.stop();
  for (const command of ["list", "serve"]) {
    const { code, stderr } = await box.sortie([command], { env });
    expect(code).toBe(3);
    expect(stderr).toContain(`${nats.port}`);
    expect(stderr).not.toContain("s3cret");
  }
});

test("a temporary engine removes what has expired, though it lives for less than a pass's interval", async () => {
  const { box } = sandbox();
  await box.sortie(["run", box.write("old.json", task("old", "true"))]);
  const configFile = box.write("config.json", { retention: "2s" });
  writeFileSync(join(box.stateDir, "settings.json"), JSON.stringify({ ...box.state("settings.json"), configFile }));
  await delay(3100);
  await box.sortie(["list"]);
  expect(await box.json(["list"])).toEqual([]);
});
