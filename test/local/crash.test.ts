import { spawn, type StdioOptions } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import type { Pod } from "../../src/spec/kubernetes.js";
import { EVERYTHING, exitOf, isAlive, refOf, sh, until, untilDead, verdictOf, waitFor, workspace } from "./support.js";

const interrupted = (why: string) => ({ code: "Interrupted", blame: "system", message: expect.stringContaining(why) });

/** Gives its `kill -9`. */
async function startEngine(options: { directory: string; pods: Pod[]; orphanGraceMs?: number }) {
  const script = join(import.meta.dirname, "doomed-engine.ts");
  // It also gets a high descriptor, as from a shell's `exec 90> file`.
  const stdio: StdioOptions = ["pipe", "pipe", "inherit", ...Array<"ignore">(87).fill("ignore"), 2];
  const engine = spawn(process.execPath, ["--import", "tsx", script], { stdio });
  const exited = once(engine, "exit");
  onTestFinished(() => void engine.kill("SIGKILL"));
  engine.stdin!.end(JSON.stringify(options));
  await once(engine.stdout!, "data");
  return async () => {
    engine.kill("SIGKILL");
    await exited;
  };
}

test("after kill -9, a pod that ended meanwhile has its exit code, and a running one is adopted", async () => {
  const { pod, open, directory, path, pidIn, read } = workspace();
  const early = pod(sh(`echo $$ >> early; ${waitFor("go")}; echo unseen; exit 7`));
  const late = pod(sh(`echo $$ >> late; ${waitFor("finish")}`));
  const staged = pod(sh("echo main >> staged"), {
    initContainers: [sh(`echo $$ >> init; ${waitFor("go")}`, { name: "init" })],
  });
  const unwanted = pod(sh("echo $$ > unwanted; sleep 600"));
  const kill = await startEngine({ directory, pods: [early, late, staged, unwanted] });
  const pids = await Promise.all(["early", "late", "init", "unwanted"].map(pidIn));
  await kill();
  writeFileSync(path("go"), "");
  await untilDead(pids[0]!);

  const { cluster, current, ended, logs } = await open();

  expect(exitOf(await ended(early))?.exitCode).toBe(7);
  expect(await logs(early)).toBe("unseen\n");
  expect((await current(late)).status?.phase).toBe("Running");
  writeFileSync(path("finish"), "");
  expect(verdictOf(await ended(late)).phase).toBe("succeeded");
  expect(verdictOf(await ended(staged)).phase).toBe("succeeded");
  await cluster.delete(refOf(await current(unwanted)));
  await untilDead(pids[3]!);
  expect(["early", "late", "init", "staged"].map(read)).toEqual([...pids.slice(0, 3), "main"].map((it) => `${it}\n`));
});

test("a kill -9 in the middle of a burst runs every pod exactly once", async () => {
  const { pod, open, directory, read } = workspace();
  const pods = Array.from({ length: 400 }, (_, index) => pod(sh(`echo ${index} >> ran`)));
  const kill = await startEngine({ directory, pods });
  await until(() => expect(read("ran").length).toBeGreaterThan(100));
  await kill();

  const { ended } = await open();

  for (const each of pods) expect((await ended(each)).status?.phase).toBe("Succeeded");
  const ran = read("ran").trim().split("\n").map(Number);
  expect(ran.sort((a, b) => a - b)).toEqual([...pods.keys()]);
});

test("where no engine comes back, the processes are stopped and the spawner leaves", async () => {
  const { pod, open, directory, pidIn } = workspace();
  const sleeper = pod(sh("echo $PPID > spawner; echo $$ > pid; sleep 600"));
  const kill = await startEngine({ directory, pods: [sleeper], orphanGraceMs: 50 });
  const pid = await pidIn("pid");
  await kill();
  await untilDead(pid);
  await untilDead(await pidIn("spawner"));
  expect(verdictOf(await (await open()).current(sleeper))).toMatchObject(interrupted("none came back"));
});

test("where the spawner was killed too, the next engine kills what is left and reports it lost", async () => {
  const { pod, open, directory, pidIn } = workspace();
  const sleeper = pod(
    sh("echo $PPID > spawner; env -i sleep 600 & echo $! > child; echo $$ > pid; exec env -i sleep 600"),
  );
  const kill = await startEngine({ directory, pods: [sleeper] });
  const pids = [await pidIn("pid"), await pidIn("child")];
  await until(() => expect(factsOf(directory)).toContain('"started"'));
  await kill();
  process.kill(await pidIn("spawner"), "SIGKILL");
  await untilDead(await pidIn("spawner"));
  expect(pids.filter(isAlive)).toEqual(pids);

  const { current } = await open();

  expect(verdictOf(await current(sleeper))).toMatchObject(interrupted("unrecorded"));
  for (const pid of pids) await untilDead(pid);
});

test("a spawner that is killed under a live engine is replaced", async () => {
  const { pod, open, pidIn } = workspace();
  const { create, reaches, ended, run } = await open();
  const sleeper = await reaches(await create(pod(sh("echo $PPID > spawner; echo $$ > pid; sleep 600"))), /Running/);
  const pid = await pidIn("pid");
  process.kill(await pidIn("spawner"), "SIGKILL");
  await untilDead(await pidIn("spawner"));
  expect(verdictOf(await run(pod(sh("true")))).phase).toBe("succeeded");
  expect(verdictOf(await ended(sleeper))).toMatchObject(interrupted("unrecorded"));
  await untilDead(pid);
});

test("torn records and stray files do not stop a start, and an earlier engine's versions have expired", async () => {
  const { pod, open, directory } = workspace();
  const first = await open();
  const done = await first.run(pod(sh("true")));
  await first.cluster.close();
  appendFileSync(join(directory, `${done.metadata.uid}.jsonl`), '\n{"type":"dele');
  const torn = join(directory, `${crypto.randomUUID()}.jsonl`);
  writeFileSync(torn, '\n{"type":"crea');

  const second = await open();
  await second.cluster.delete(refOf(done));
  await second.cluster.close();
  const { cluster } = await open();

  expect(existsSync(torn)).toBe(false);
  const { items } = await cluster.list(EVERYTHING);
  expect(items).toMatchObject([{ metadata: { deletionGracePeriodSeconds: 0 }, status: { phase: "Succeeded" } }]);
  const watch = cluster.watch(EVERYTHING, done.metadata.resourceVersion!, new AbortController().signal);
  await expect(watch[Symbol.asyncIterator]().next()).rejects.toMatchObject({ status: 410 });
});

test.runIf(process.platform === "linux")("a task has none of the engine's descriptors, or another task's", async () => {
  const { pod, open, directory, pidIn } = workspace();
  const kill = await startEngine({ directory, pods: [pod(sh("echo $$ > pid; sleep 600"))] });
  await pidIn("pid");
  await kill();
  const { run, logs } = await open();
  expect(await logs(await run(pod(sh("ls /proc/$$/fd; true"))))).toBe("0\n1\n2\n");
});

test("a second engine on the directory is refused, and the first goes on", async () => {
  const { pod, open } = workspace();
  const { run } = await open();
  await expect(open()).rejects.toThrow(/Another engine is using/);
  expect(verdictOf(await run(pod(sh("true")))).phase).toBe("succeeded");
});

function factsOf(directory: string) {
  const files = readdirSync(directory).filter((file) => file.endsWith(".jsonl"));
  return files.map((file) => readFileSync(join(directory, file), "utf8")).join("");
}
