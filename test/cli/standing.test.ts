import { readdirSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { afterAll, beforeAll, expect, test } from "vitest";
import { eventually, Sandbox } from "../support/cli.js";

const NIGHTLY = fileURLToPath(new URL("../../examples/nightly.yaml", import.meta.url));

const box = new Sandbox();
let engine: Awaited<ReturnType<Sandbox["up"]>>;
beforeAll(async () => {
  expect(await box.sortie(["run", NIGHTLY])).toMatchObject({ code: 3, stderr: expect.stringContaining("sortie up") });
  engine = await box.up();
});
afterAll(() => box.remove());

const pipeline = (name: string, spec: object) =>
  box.sortie(["run", "-"], {
    stdin: JSON.stringify({
      apiVersion: "sortie.dev/v1",
      kind: "Pipeline",
      metadata: { name },
      spec: { image: "any", ...spec },
    }),
  });

/** Each worker leaves its process id in a file named for its tag. */
const worker = (tag: string) => ({ command: ["sh", "-c", `echo ${tag}; echo $$$$ > ${tag}.$$$$; exec sleep 600`] });

function alive(tag: string): number[] {
  const pids = readdirSync(box.directory).flatMap((file) =>
    file.startsWith(`${tag}.`) ? Number(readFileSync(box.path(file))) : [],
  );
  return pids.filter((pid) => {
    try {
      return pid > 0 && process.kill(pid, 0);
    } catch {
      return false;
    }
  });
}

test("a pipeline runs as processes, through an update, a restart of the engine, a pause and its deletion", async () => {
  expect(await pipeline("p", { ...worker("one"), replicas: 2 })).toMatchObject({
    code: 0,
    stdout: "p Running: 2 of 2 workers ready, at version 1\n",
  });
  await eventually(() => expect(alive("one")).toHaveLength(2));
  expect(await pipeline("p", worker("two"))).toMatchObject({ code: 0, stderr: expect.stringContaining("Updated p.") });
  await eventually(() => expect([alive("one").length, alive("two").length]).toEqual([0, 1]));
  await eventually(async () => expect((await box.sortie(["logs", "p"])).stdout).toBe("two\n"));

  await engine.stop();
  expect(alive("two")).toEqual([]);
  const files = readdirSync(box.directory);
  expect((await box.sortie(["get", "p"])).code).toBe(0);
  expect(readdirSync(box.directory), "a temporary engine that only serves a read starts no worker").toEqual(files);
  engine = await box.up();
  await eventually(() => expect(alive("two")).toHaveLength(1));

  expect((await box.sortie(["pause", "p"])).stdout).toBe("Paused p. Its workers stop.\n");
  await eventually(() => expect(alive("two")).toEqual([]));
  await box.sortie(["resume", "p"]);
  await eventually(() => expect(alive("two")).toHaveLength(1));
  expect((await box.sortie(["delete", "p"])).stdout).toBe("Deleted p.\n");
  expect(alive("two")).toEqual([]);
  expect((await box.sortie(["replay", "p", "--verify"])).stdout).toContain("replay to Deleted");
});

test("a pipeline that cannot run, or keeps ending, says why", async () => {
  expect(await pipeline("bad", {})).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/bad Failed[^]*Set `command`[^]*sortie resume bad/),
  });
  await pipeline("bad", { command: ["sh", "-c", "echo out of cheese; exit 3"] });
  await eventually(async () =>
    expect((await box.sortie(["why", "bad"])).stdout).toMatch(
      /Crashing \(CrashLoopBackOff\).*code 3: .*out of cheese[^]*sortie logs bad/,
    ),
  );
  expect((await box.sortie(["list"])).stdout).toMatch(/bad +Pipeline Crashing .*CrashLoopBackOff/);
});

test("the nightly example is applied, backfilled once, and shown with its next times and last runs", async () => {
  expect(await box.sortie(["run", NIGHTLY])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^nightly Active: next at \d{4}-/),
  });
  const backfill = [
    "backfill",
    "nightly",
    "--from",
    "2024-03-30",
    "--to",
    "2024-04-01T12:00:00Z",
    "--parallelism",
    "2",
  ];
  expect(await box.sortie(backfill)).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/Finished.*: 3 succeeded\n$/),
  });
  expect(await box.json(backfill)).toMatchObject({ succeeded: 0, existing: 3 });
  expect(await box.json(["get", "nightly-20240331-010000"])).toMatchObject({ outputs: { day: "2024-03-31" } });
  expect((await box.sortie(["get", "nightly"])).stdout).toMatch(
    /Next +(\S+Z, ){4}\S+Z\n[^]*nightly-20240401-003000 +Succeeded \(backfill\)/,
  );
  expect((await box.sortie(["logs", "nightly"])).stderr).toContain("one of its runs, such as nightly-20");
  expect(await box.sortie(["cleanup"])).toMatchObject({ code: 0, stdout: "There is nothing to clean up.\n" });
});
