import { mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { POD_TEMPLATE, PRIMARY_ANNOTATION, type Container } from "../../src/spec/kubernetes.js";
import { EVERYTHING, exitOf, refOf, sh, textOf, until, verdictOf, waitFor, workspace } from "./support.js";

test("exit codes, signals and failures to start read as a kubelet's", async () => {
  const { pod, open, path } = workspace();
  const { run } = await open();
  const exit = async (container: Container) => exitOf(await run(pod(container)));
  const startError = (text: string) => ({
    exitCode: 128,
    reason: "StartError",
    message: expect.stringContaining(text),
  });
  writeFileSync(path("plain"), "");

  expect(await exit(sh("true"))).toMatchObject({ exitCode: 0, reason: "Completed" });
  expect(await exit(sh("exit 3"))).toMatchObject({ exitCode: 3, reason: "Error" });
  expect(await exit(sh("kill -TERM $$"))).toMatchObject({ exitCode: 143 });
  expect(await exit({ name: "main", command: ["no-such-program"] })).toMatchObject(startError('"no-such-program"'));
  expect(await exit({ name: "main", command: ["./plain"] })).toMatchObject(startError("not executable"));
  expect(await exit(sh("true", { workingDir: "absent" }))).toMatchObject(startError("working directory"));
  expect(await exit(sh("true", { workingDir: "plain" }))).toMatchObject(startError("working directory"));
  const args = Array.from({ length: 80 }, () => "$(BIG)");
  const env = [{ name: "BIG", value: "x".repeat(100_000) }];
  expect(await exit(sh("true", { args, env }))).toMatchObject(startError("together are too large"));
});

test("a task has the user's environment and its own, but not the engine's", async () => {
  vi.stubEnv("ORDINARY", "kept");
  vi.stubEnv("SORTIE_TOKEN", "hidden-value");
  vi.stubEnv("NATS_PASSWORD", "hidden-value");
  onTestFinished(() => void vi.unstubAllEnvs());
  const { pod, open } = workspace();
  const { run, logs } = await open();
  const env = [
    { name: "POD", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
    { name: "NOTE", valueFrom: { fieldRef: { fieldPath: "metadata.annotations['note']" } } },
    { name: "SORTIE_RUN", value: "$(POD) $$(POD) $(LATER) $(ORDINARY) $(NOTE)" },
    { name: "LATER", value: "é\u2028" },
  ];
  const container = { name: "main", command: ["env"], args: ["ARG=$(LATER)"], env };

  const output = await logs(await run(pod(container, {}, { note: "$(POD)" })));

  const expected = ["ORDINARY=kept", "SORTIE_RUN=pod-0 $(POD) $(LATER) $(ORDINARY) $(POD)", "ARG=é\u2028"];
  expect(output?.split("\n")).toEqual(expect.arrayContaining(expected));
  expect(output).not.toContain("hidden-value");
});

test("a relative workingDir is under the annotation's, and with neither it is the engine's", async () => {
  const { pod, open, path } = workspace();
  const { run, logs } = await open();
  mkdirSync(path("sub"));
  expect(await logs(await run(pod(sh("pwd", { workingDir: "sub" }))))).toBe(`${path("sub")}\n`);
  const plain = pod(sh("pwd"));
  delete plain.metadata.annotations;
  expect(await logs(await run(plain))).toBe(`${process.cwd()}\n`);
});

test("the termination message is the end of SORTIE_OUTPUT, or of the log of a failure", async () => {
  const { pod, open } = workspace();
  const { run } = await open();
  const message = async (script: string, more = {}) => {
    const env = [{ name: "SORTIE_OUTPUT", value: "/dev/termination-log" }];
    return exitOf(await run(pod(sh(script, { env, ...more }))))?.message;
  };
  const fallback = { terminationMessagePolicy: "FallbackToLogsOnError" };
  const elsewhere = { terminationMessagePath: "/out", env: [{ name: "SORTIE_OUTPUT", value: "/out" }] };

  expect(await message('printf {} > "$SORTIE_OUTPUT"')).toBe("{}");
  expect(await message('printf own > "$SORTIE_OUTPUT"; echo log; exit 1', { ...elsewhere, ...fallback })).toBe("own");
  expect(await message('seq 5000 > "$SORTIE_OUTPUT"')).toHaveLength(4096);
  expect(await message('mkfifo "$SORTIE_OUTPUT"')).toBeUndefined();
  expect(await message("seq 100; exit 1", fallback)).toMatch(/^21\n.*\n100\n$/s);
  expect(await message("seq 100", fallback)).toBeUndefined();
  expect(await message("seq 100; exit 1")).toBeUndefined();
});

describe("several containers", () => {
  test("init containers run in order, and native sidecars stop after the rest", async () => {
    const { pod, open, read } = workspace();
    const { run } = await open();
    const sidecar = `trap 'echo stopped >> order; exit' TERM; touch up; while :; do sleep 0.02; done`;
    const initContainers = [
      sh("sleep 0.05; echo first >> order", { name: "first" }),
      sh(sidecar, { name: "proxy", restartPolicy: "Always" }),
      sh(`${waitFor("up")}; echo second >> order`, { name: "second" }),
    ];
    const ended = await run(pod(sh("echo main >> order"), { initContainers }));
    expect(read("order")).toBe("first\nsecond\nmain\nstopped\n");
    expect(verdictOf(ended)).toEqual({ phase: "succeeded" });
  });

  test("a failed init container fails the pod, and nothing else starts", async () => {
    const { pod, open, read } = workspace();
    const { run, logs } = await open();
    const ended = await run(pod(sh("echo ran > main"), { initContainers: [sh("exit 4", { name: "init" })] }));
    expect(verdictOf(ended)).toMatchObject({ code: "Error", blame: "user", message: expect.stringContaining("4") });
    expect(read("main")).toBe("");
    expect(await logs(ended)).toBeUndefined();
  });

  test("a native sidecar that ends is restarted, and then backs off", async () => {
    const { pod, open, read } = workspace();
    const { create, current } = await open();
    const initContainers = [sh("echo run >> runs", { name: "proxy", restartPolicy: "Always" })];
    const created = await create(pod(sh("sleep 60"), { initContainers }));
    const backingOff = { restartCount: 1, state: { waiting: { reason: "CrashLoopBackOff" } } };
    await until(async () => {
      expect((await current(created)).status).toMatchObject({ phase: "Running", initContainerStatuses: [backingOff] });
    });
    expect(read("runs")).toBe("run\nrun\n");
  });

  test("OnFailure restarts until a success", async () => {
    const { pod, open } = workspace();
    const { run } = await open();
    const ended = await run(pod(sh("[ -e again ] || { touch again; exit 1; }"), { restartPolicy: "OnFailure" }));
    expect(ended.status).toMatchObject({ phase: "Succeeded", containerStatuses: [{ restartCount: 1 }] });
  });

  test("an ordinary sidecar runs until the pod is deleted, which leaves the primary's result", async () => {
    const { pod, open } = workspace();
    const { cluster, create, current, ended } = await open();
    const containers = [sh("sleep 60", { name: "sidecar" })];
    const created = await create(pod(sh("true"), { containers }, { [PRIMARY_ANNOTATION]: "main" }));
    await until(async () => expect(verdictOf(await current(created)).phase).toBe("succeeded"));
    expect(exitOf(await current(created), 1)).toBeUndefined();
    await cluster.delete(refOf(created));
    expect(verdictOf(await ended(created)).phase).toBe("succeeded");
  });
});

describe("logs", () => {
  test("both streams are kept in order, also through /dev/stderr, and can be tailed", async () => {
    const { pod, open } = workspace();
    const { run, logs } = await open();
    const ended = await run(pod(sh("echo a; echo b > /dev/stderr; echo c >&2; seq 100000")));
    const numbers = Array.from({ length: 100_000 }, (_, index) => `${index + 1}\n`);
    expect(await logs(ended)).toBe(`a\nb\nc\n${numbers.join("")}`);
    expect(await logs(ended, { tailLines: 20_000 })).toBe(numbers.slice(-20_000).join(""));
    expect(await logs(ended, { tailLines: 0 })).toBe("");
    expect(await logs(await run(pod(sh("printf 'a\\nb'"))), { tailLines: 1 })).toBe("b");
    expect(await logs(await run(pod(sh("true"))))).toBe("");
  });

  test("following ends with the container, and an open stream outlives the pod and its files", async () => {
    const { pod, open, path, directory } = workspace();
    const { cluster, create, reaches, ended, logs } = await open();
    const created = await reaches(await create(pod(sh(`${waitFor("go")}; echo late`))), /Running/);
    const stream = await cluster.logs(refOf(created), { container: "main", follow: true });
    const unread = await cluster.logs(refOf(created), { container: "main", follow: true });
    const text = textOf(stream!);
    writeFileSync(path("go"), "");
    expect(await text).toBe("late\n");

    await cluster.delete(refOf(await ended(created)));
    await cluster.release(refOf(created));
    expect(await textOf(unread!)).toBe("late\n");
    expect(await logs(created)).toBeUndefined();
    expect(readdirSync(directory).filter((file) => file.includes(created.metadata.uid!))).toEqual([]);
  });

  test("a worker's log is rotated, and a follower misses nothing", async () => {
    const { pod, open, path } = workspace();
    const { cluster, create, reaches, logs } = await open();
    const script = `${waitFor("go")}; head -c 11000000 /dev/zero; echo end; sleep 60`;
    const created = await reaches(await create(pod(sh(script), { restartPolicy: "Always" })), /Running/);
    const stream = await cluster.logs(refOf(created), { container: "main", follow: true });
    writeFileSync(path("go"), "");
    let followed = 0;
    for await (const chunk of stream!) if ((followed += chunk.length) && chunk.at(-1) !== 0) break;
    expect(followed).toBe(11_000_004);
    expect((await logs(created))!.length).toBeLessThan(2 ** 20);
  });

  test("an abort ends a follow", async () => {
    const { pod, open } = workspace();
    const { cluster, create, reaches } = await open();
    const created = await reaches(await create(pod(sh("echo hello; sleep 60"))), /Running/);
    const abort = new AbortController();
    const seen = [];
    for await (const chunk of (await cluster.logs(refOf(created), {
      container: "main",
      follow: true,
      signal: abort.signal,
    }))!) {
      seen.push(String(chunk));
      abort.abort();
    }
    expect(seen).toEqual(["hello\n"]);
  });
});

test("what cannot be honoured is refused, with the field and the cure", async () => {
  const { pod, open } = workspace();
  const { cluster } = await open();
  const withEnv = (variable: object) => pod(sh("true", { env: [{ name: "A", ...variable }] }));
  const doubling = Array.from({ length: 60 }, () => ({ name: "A", value: "$(A)$(A)" }));
  const refusals = [
    [pod({ name: "main", image: "busybox", args: ["x"] }), /containers\[0\]\.command: .*Set `command`/],
    [pod(sh("true"), { initContainers: [{ name: "init" }] }), /initContainers\[0\]\.command/],
    [pod(sh("true"), { volumes: [{ name: "data" }] }), /spec\.volumes: .*--backend kubernetes/],
    [pod(sh("true"), { volumes: [{ name: "sortie-inputs" }] }), /largeOutputs/],
    [pod(sh("true", { volumeMounts: [{ name: "data", mountPath: "/d" }] })), /volumeMounts/],
    [pod(sh("true", { envFrom: [{ secretRef: { name: "s" } }] })), /envFrom: .*Export/],
    [pod(sh("true", { lifecycle: {} })), /lifecycle/],
    [pod(sh("true", { name: "../up" })), /name: must be a DNS label/],
    [pod(sh("true"), { containers: [sh("true")] }), /containers\[1\]\.name/],
    [withEnv({ valueFrom: { secretKeyRef: { key: "k" } } }), /env\[A\]\.valueFrom\.secretKeyRef/],
    [withEnv({ valueFrom: { configMapKeyRef: { key: "k" } } }), /configMapKeyRef/],
    [withEnv({ valueFrom: { fieldRef: { fieldPath: "spec.nonsense" } } }), /spec\.nonsense/],
    [withEnv({ value: "x".repeat(2 ** 20) }), /env\[A\]: too large.*inputs/],
    [withEnv({ value: "a\0b" }), /NUL/],
    [pod(sh("true", { env: doubling })), /too large/],
    [pod(sh("true", { args: ["x".repeat(2 ** 20)] })), /args\[0\]: too large/],
    [{ ...pod(sh("true")), apiVersion: "batch/v1", kind: "Job" }, /only pods, not a Job/],
  ] as const;
  for (const [resource, message] of refusals) {
    await expect(cluster.create(resource)).rejects.toMatchObject({
      status: 422,
      message: expect.stringMatching(message),
    });
  }
  expect((await cluster.list(EVERYTHING)).items).toEqual([]);
});

test("images and placement are ignored, and there are no pod templates", async () => {
  const { pod, open } = workspace();
  const { cluster, run } = await open();
  const gpu = sh("true", { image: "absent:1", resources: { limits: { "nvidia.com/gpu": "8" } } });
  const ended = await run(pod(gpu, { nodeSelector: { zone: "far" }, serviceAccountName: "robot" }));
  expect(ended.status?.phase).toBe("Succeeded");
  expect(await cluster.read({ ...refOf(ended), ...POD_TEMPLATE })).toBeUndefined();
});

test("the directory is private, and may be deep and oddly named", async () => {
  const { pod, open, directory } = workspace(`${"deep".repeat(30)}/it's "é" $x`);
  mkdirSync(directory, { recursive: true, mode: 0o755 });
  const { run } = await open();
  expect((await run(pod(sh("true")))).status?.phase).toBe("Succeeded");
  expect(statSync(directory).mode & 0o777).toBe(0o700);
});
