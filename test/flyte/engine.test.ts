import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from "vitest";
import { eventually, LONG } from "../support/engine.js";
import { FLYTEKIT_ENV, hasFlytekit, recorded } from "../support/flytekit.js";
import { Project, runArguments } from "./support.js";

vi.setConfig({ testTimeout: 300_000 });

const project = new Project();
const up = async () => {
  const started = project.start(["up"], { env: { _FSEC_DB_USER: "ada", _FSEC_DB_PASSWORD: "hunter2" } });
  await started.says("Sortie is up");
  return started;
};
let engine: Awaited<ReturnType<typeof up>>;
beforeAll(async () => void (engine = await up()));
afterAll(() => project.remove());
afterEach(() => ["started", "hold", "break"].forEach((name) => rmSync(project.path(name), { force: true })));

const started = () =>
  existsSync(project.path("started")) ? readFileSync(project.path("started"), "utf8").trim().split("\n").sort() : [];
const special = recorded("special.tgz");

test("register stores each launch plan once, and its schedule paused", async () => {
  const { code, stdout, stderr } = await project.sortie(["register", special]);
  expect([code, stderr]).toEqual([0, expect.stringContaining("odd gets no Schedule")]);
  expect(stdout).toContain("special.engine.report is now special-engine-report@1\n");
  expect(await project.json(["get", "nightly"])).toMatchObject({
    kind: "Schedule",
    state: expect.stringContaining("Paused"),
  });
  const again = await project.json(["register", special]);
  expect(again).toContainEqual({
    launchPlan: "nightly",
    definition: "nightly",
    version: 1,
    changed: false,
    schedule: "nightly",
  });
  expect(again.filter((each: any) => each.changed)).toEqual([]);
});

test("a raw container is refused on the local backend, and no run starts", async () => {
  expect(await project.sortie(runArguments("flows.pods.raw", { a: 1, b: 2 }))).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/"shell_sum".*--backend kubernetes/),
  });
  expect((await project.sortie(["list"])).stdout).not.toContain("raw-");
});

describe.runIf(await hasFlytekit())("with flytekit", () => {
  test("kill -9 in the middle of a dynamic workflow changes nothing in its result", async () => {
    project.write("hold", "");
    const { name } = await project.result([...runArguments("special.engine.held", { n: 2 }), "--detach"]);
    await eventually(() => expect(started()).toEqual(["1", "2"]));
    await engine.stop("SIGKILL");
    engine = await up();
    rmSync(project.path("hold"));
    expect(await project.result(["wait", name])).toMatchObject({ phase: "Succeeded", outputs: { o0: 5 } });
    expect(started()).toEqual(["1", "2"]);
    const replay = await project.sortie(["replay", name, "--verify"]);
    expect(replay.code).toBe(0);
    expect((await project.sortie(["replay", name])).stdout).toContain("fan/noted-2");
  });

  test("recover runs only what failed, inside a dynamic workflow too", async () => {
    project.write("hold", "");
    project.write("break", "");
    const { name } = await project.result([...runArguments("special.engine.held", { n: 2 }), "--detach"]);
    await eventually(async () =>
      expect((await project.json(["get", name, "--node", "fan/noted"])).phase).toBe("Succeeded"),
    );
    rmSync(project.path("hold"));
    const failed = await project.result(["wait", name]);
    expect(failed).toMatchObject({
      code: 1,
      failure: { node: "fan/noted-2", message: expect.stringMatching(/KeyError: 'two'$/) },
    });
    rmSync(project.path("break"));
    expect(await project.result(["recover", failed.name])).toMatchObject({ code: 0, outputs: { o0: 5 } });
    expect(started()).toEqual(["1", "2", "2"]);
  });

  test("a --fast package brings its sources, to a dynamic task's tasks too, and leaves nothing behind", async () => {
    const cwd = project.path("elsewhere");
    mkdirSync(cwd);
    const workflow = "flows.control.dynamic_sum";
    const result = await project.result(runArguments(workflow, { n: 0 }, recorded("flows-fast.tgz")), { cwd });
    expect(result, result.stderr).toMatchObject({ code: 0, outputs: { o0: 1 } });
    expect(readdirSync(cwd)).toEqual([]);
  });

  test("the cache hits after the code is packaged again, for a dynamic task's workflow too", async () => {
    expect((await project.result(runArguments("special.engine.cached_dynamic", { n: 3 }))).outputs).toEqual({ o0: 9 });
    const env = { ...process.env, ...FLYTEKIT_ENV, TMPDIR: project.path("tmp") };
    execFileSync("pyflyte", ["--pkgs", "special", "package", "--image", "local/flows:1"], {
      cwd: project.directory,
      env,
    });
    const again = await project.result(runArguments("cached_dynamic", { n: 3 }, "flyte-package.tgz"));
    expect(again).toMatchObject({ outputs: { o0: 9 }, nodes: [{ name: "cached_fan", cache: "hit" }] });
    expect(
      (await project.result(runArguments("cached_dynamic", { n: 3 }, "flyte-package.tgz"))).nodes[0].nodes[0],
    ).toMatchObject({ name: "@generate", cache: "hit" });
    expect(started()).toEqual(["3"]);
  });

  test("a registered plan runs by its name, and a dynamic task can launch one", async () => {
    await project.sortie(["register", special]);
    expect((await project.result(["run", "--ref", "special-engine-launching", "--input", "a=1"])).outputs).toEqual({
      o0: 11,
    });
  });

  describe.runIf(LONG)("and time to spare", () => {
    test("a retry resumes from its checkpoint", async () => {
      const result = await project.result(runArguments("special.engine.checkpointed", { steps: 2 }));
      expect(result, result.stderr).toMatchObject({ outputs: { o0: [2, 2] } });
    });

    test("a task that outlives its timeout fails", async () => {
      expect((await project.result(runArguments("special.engine.slow"))).failure).toMatchObject({
        code: "TimedOut",
        node: "dawdle",
      });
    });

    test("a secret comes from the engine's environment", async () => {
      expect((await project.result(runArguments("special.engine.secret"))).outputs).toEqual({ o0: "ada:hunter2" });
    });

    test("a file that a run gave can be downloaded", async () => {
      const { name } = await project.result(runArguments("flows.basics.files", { text: "kept" }));
      const { outputs } = await project.json(["get", name, "--node", "write_file"]);
      expect((await project.sortie(["download", outputs.o0])).stdout).toBe("kept");
    });

    test("a schedule's run gets its time", async () => {
      await project.sortie(["register", special]);
      const range = ["--from", "2020-01-01T00:00:00Z", "--to", "2020-01-02T00:00:00Z"];
      expect(await project.sortie(["backfill", "nightly", ...range])).toMatchObject({ code: 0 });
      const { name } = await eventually(
        async () => (await project.json(["list"])).find((run: any) => run.name.startsWith("nightly-")) ?? expect.fail(),
      );
      expect((await project.result(["wait", name])).outputs).toEqual({ o0: "cron 2020-01-01T03:00:00+00:00" });
    });
  });
});
