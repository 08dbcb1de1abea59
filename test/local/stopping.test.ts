import { spawn } from "node:child_process";
import { once } from "node:events";
import { describe, expect, onTestFinished, test } from "vitest";
import { MAX_RUNNING_PODS } from "../../src/adapters/local/kubelet.js";
import { birthOf, listWithPs } from "../../src/adapters/local/spawner/processes.js";
import { killOrphans } from "../../src/adapters/local/spawner/tree.js";
import { PRIMARY_ANNOTATION, type Pod } from "../../src/spec/kubernetes.js";
import { EVERYTHING, exitOf, isAlive, refOf, sh, until, untilDead, verdictOf, waitFor, workspace } from "./support.js";

const INTERRUPTED = { phase: "retryable-failure", code: "Interrupted", blame: "system" };
const politely = (file: string) => `trap "exit 0" TERM; echo $$ > ${file}; while :; do sleep 0.02; done`;
const stubbornly = (file: string) => `trap "" TERM; echo $$ > ${file}; while :; do sleep 0.02; done`;

test("a deleted pod that exits 0 on SIGTERM is interrupted, and stays until it is released", async () => {
  const { pod, open, pidIn } = workspace();
  const { cluster, create, ended, current } = await open();
  const created = await create(pod(sh(politely("pid"))));
  await pidIn("pid");
  await cluster.delete(refOf(created));
  const last = await ended(created);
  expect(exitOf(last)?.exitCode).toBe(0);
  expect(verdictOf(last)).toMatchObject(INTERRUPTED);
  await cluster.release(refOf(created));
  expect(await current(created)).toBeUndefined();
});

test("a pod that is deleted the moment it is seen to succeed keeps its result", async () => {
  const { pod, open } = workspace();
  const { cluster, create } = await open();
  const { version } = await cluster.list(EVERYTHING);
  for (let count = 0; count < 50; count++) await create(pod(sh("true")));
  let checked = 0;
  for await (const changes of cluster.watch(EVERYTHING, version, new AbortController().signal)) {
    for (const change of changes) {
      const seen = change.type === "changed" ? (change.resource as Pod) : undefined;
      if (!seen || !exitOf(seen) || seen.metadata.deletionTimestamp) continue;
      expect(verdictOf((await cluster.delete(refOf(seen))) as Pod).phase).toBe("succeeded");
      if (++checked === 50) return;
    }
  }
  expect.unreachable();
});

test("what ignores SIGTERM is killed after the grace period", async () => {
  const { pod, open, pidIn } = workspace();
  const { cluster, create, ended } = await open();
  const created = await create(pod(sh(stubbornly("pid")), { terminationGracePeriodSeconds: 1 }));
  await pidIn("pid");
  expect((await cluster.delete(refOf(created)))?.metadata.deletionGracePeriodSeconds).toBe(1);
  expect(exitOf(await ended(created))?.exitCode).toBe(137);
});

test("a deadline is never taken for a success, even while a sidecar lingers", async () => {
  const { pod, open } = workspace();
  const { cluster, create } = await open();
  const { version } = await cluster.list(EVERYTHING);
  const containers = [sh(stubbornly("other"), { name: "sidecar" })];
  const spec = { containers, activeDeadlineSeconds: 1, terminationGracePeriodSeconds: 1 };
  await create(pod(sh(politely("pid")), spec, { [PRIMARY_ANNOTATION]: "main" }));
  for await (const changes of cluster.watch(EVERYTHING, version, new AbortController().signal)) {
    const verdicts = changes.flatMap((change) => (change.type === "changed" ? verdictOf(change.resource as Pod) : []));
    const outcome = verdicts.find(({ phase }) => /succeeded|failure/.test(phase));
    if (outcome) return expect(outcome).toMatchObject({ code: "DeadlineExceeded", blame: "user" });
  }
  expect.unreachable();
});

test("what a main process leaves in its group is killed", async () => {
  const { pod, open, pidIn } = workspace();
  const { run } = await open();
  await run(pod(sh("sleep 600 & echo $! > pid")));
  await untilDead(await pidIn("pid"));
});

describe.runIf(process.platform === "linux")("outside the process group", () => {
  test.each([
    ["a session of its own", "setsid sleep 600 >/dev/null 2>&1 & echo $! > pid"],
    ["a group of its own and no environment", "bash -c 'set -m; env -i sleep 600 & echo $! > pid'"],
    ["a session of its own, long before the end", "(setsid sleep 600 & echo $! > pid); sleep 1.1"],
  ])("a child with %s is killed when the main process ends", async (_, script) => {
    const { pod, open, pidIn } = workspace();
    const { run } = await open();
    await run(pod(sh(script)));
    await untilDead(await pidIn("pid"));
  });

  test("a child is found at whatever point of its exec the main process ends", async () => {
    const { pod, open, read } = workspace();
    const { run } = await open();
    for (let spins = 0; spins < 1000; spins += 20) {
      await run(pod(sh(`setsid sleep 600 & echo $! >> pids; i=0; while [ $i -lt ${spins} ]; do i=$((i+1)); done`)));
    }
    for (const pid of read("pids").trim().split("\n")) await untilDead(Number(pid));
  });

  test("a delete reaches children with SIGTERM, and kills one that then loses its last tie", async () => {
    const { pod, open, pidIn, read } = workspace();
    const { cluster, create, ended } = await open();
    const script = [
      `setsid sh -c 'trap "echo TERM > heard; : > told; exit" TERM; echo $$ > polite; while :; do sleep 0.02; done' &`,
      `env -i setsid sh -c '${stubbornly("stubborn")}' &`,
      `trap '${waitFor("told")}; exit' TERM; echo $$ > main; wait`,
    ];
    const created = await create(pod(sh(script.join("\n"))));
    const pids = [await pidIn("polite"), await pidIn("stubborn"), await pidIn("main")];
    await cluster.delete(refOf(created));
    await ended(created);
    expect(read("heard")).toBe("TERM\n");
    for (const pid of pids) await untilDead(pid);
  });

  test("another pod's children are left alone", async () => {
    const { pod, open, pidIn } = workspace();
    const { create, run } = await open();
    const neighbour = run(pod(sh(waitFor("pid"))));
    await create(pod(sh("(setsid sleep 600 & echo $! > pid); sleep 600")));
    await neighbour;
    expect(isAlive(await pidIn("pid"))).toBe(true);
  });
});

test("a recorded pid is signalled only while it has its recorded birth", async () => {
  const child = spawn("sleep", ["600"], { detached: true, stdio: "ignore" });
  onTestFinished(() => void child.kill());
  const pid = child.pid!;
  killOrphans([{ id: "earlier", known: [{ pid, birth: birthOf(pid) - 10_000 }] }]);
  child.kill("SIGUSR2");
  expect((await once(child, "exit"))[1]).toBe("SIGUSR2");
});

test("ps gives the parents and births that macOS relies on", () => {
  const self = listWithPs().find(({ pid }) => pid === process.pid);
  expect(self?.parent).toBe(process.ppid);
  expect(self?.birth).toBeCloseTo(performance.timeOrigin, -5);
});

test("pods past the limit wait with a reason, in order, and survive a shutdown that interrupts the others", async () => {
  const { pod, open, read } = workspace();
  const first = await open();
  const sleepers = [];
  for (let count = 0; count < MAX_RUNNING_PODS; count++) {
    sleepers.push(await first.create(pod({ name: "main", command: ["sleep", "600"] })));
  }
  const unwanted = await first.create(pod(sh("echo unwanted >> ran")));
  const next = await first.create(pod(sh("echo next >> ran; sleep 600")));
  const last = await first.create(pod(sh("echo last >> ran")));
  for (const sleeper of sleepers) await first.reaches(sleeper, /Running/);
  expect(verdictOf(await first.current(next))).toMatchObject({ phase: "queued", reason: "Unschedulable" });

  expect(verdictOf((await first.cluster.delete(refOf(unwanted))) as Pod)).toMatchObject(INTERRUPTED);
  await first.cluster.delete(refOf(sleepers[0]!));
  await until(() => expect(read("ran")).toBe("next\n"));
  await first.cluster.close();

  const second = await open();
  expect(verdictOf(await second.ended(last)).phase).toBe("succeeded");
  expect(read("ran")).toBe("next\nlast\n");
  for (const sleeper of sleepers) expect(verdictOf(await second.current(sleeper))).toMatchObject(INTERRUPTED);
});

test("a shutdown stops everything, and spoils no result that was already there", async () => {
  const { pod, open, pidIn } = workspace();
  const first = await open();
  const polite = await first.create(pod(sh(politely("polite"))));
  await first.create(pod(sh(stubbornly("stubborn")), { terminationGracePeriodSeconds: 600 }));
  const containers = [sh("sleep 600", { name: "sidecar" })];
  const done = await first.create(pod(sh("true"), { containers }, { [PRIMARY_ANNOTATION]: "main" }));
  await until(async () => expect(exitOf(await first.current(done))).toBeDefined());
  const pids = [await pidIn("polite"), await pidIn("stubborn")];

  await first.cluster.close();

  expect(pids.filter(isAlive)).toEqual([]);
  const { current } = await open();
  expect(verdictOf(await current(polite))).toMatchObject({
    ...INTERRUPTED,
    message: expect.stringContaining("shut down"),
  });
  expect(verdictOf(await current(done)).phase).toBe("succeeded");
});
