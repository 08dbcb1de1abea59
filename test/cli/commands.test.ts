import { mkdirSync, readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { eventually, Sandbox, task } from "../support/cli.js";

const box = new Sandbox();
beforeAll(() => box.up("--config", box.write("config.yaml", "pools: { gpus: { size: 1 } }")));
afterAll(() => box.remove());

const submit = (document: object, ...args: string[]) =>
  box.sortie(["run", "-", ...args], { stdin: JSON.stringify(document) });
const OUTPUT = '> "$SORTIE_OUTPUT"';

test("run shows the logs and the result, and the same file from elsewhere is the same run", async () => {
  const file = box.write("here.json", task("here", `pwd; echo '{"answer": 42}' ${OUTPUT}`));
  const first = await box.sortie(["run", file]);
  expect(first).toMatchObject({ code: 0, stdout: expect.stringMatching(/^here Succeeded in .*\nanswer: 42\n$/) });
  expect(first.stderr).toContain(`\n${box.directory}\n`);

  mkdirSync(box.path("elsewhere"));
  const again = await box.sortie(["run", file, "--json"], { cwd: box.path("elsewhere") });
  expect(again.stderr).toContain("submitted before");
  expect(JSON.parse(again.stdout)).toMatchObject({ outputs: { answer: 42 }, attempts: [{ attempt: 0 }] });
});

test("a failure shows each attempt's logs, with no control character, and why", async () => {
  const script = String.raw`printf 'try %s \033[2J\302\233\n' "$SORTIE_ATTEMPT"; exit 3`;
  const { code, stdout, stderr } = await submit(task("fails", script, { retries: 1, backoff: { initial: 0 } }));
  expect(code).toBe(1);
  expect(stderr).toMatch(/try 0 \\x1b\[2J\\x9b\n[^]*try 1 /);
  expect(stdout).toMatch(/exited with code 3[^]*sortie recover fails/);
  expect((await box.sortie(["logs", "fails"])).stdout).toBe("try 1 \\x1b[2J\\x9b\n");
  expect((await box.sortie(["logs", "fails", "--attempt", "0", "--raw"])).stdout).toBe("try 0 \x1b[2J\x9b\n");
});

test("inputs and items are data", async () => {
  const inputs = { tag: "v", sizes: [1], note: "" };
  const env = { ALL: "${{ [inputs.tag, inputs.sizes, inputs.note, item] }}" };
  const items = box.write("items", "\ufeffa\r\n${{ index }} $(HOME)\r\n\r\n");
  const given = ["tag=1.10", "sizes=[2, 3]", "note=${{ 1 + 1 }}"].flatMap((each) => ["--input", each]);
  const { stdout } = await submit(
    task("data", `printf '{"all": %s}' "$ALL" ${OUTPUT}`, { inputs, env }),
    "--items",
    items,
    ...given,
    "--json",
  );
  expect(JSON.parse(stdout).outputs.all).toEqual([
    ["1.10", [2, 3], "${{ 1 + 1 }}", "a"],
    ["1.10", [2, 3], "${{ 1 + 1 }}", "${{ index }} $(HOME)"],
  ]);
});

test("an array's failures are grouped, and recover runs only those", async () => {
  const script = `echo "shard $SORTIE_INDEX"; [ "$SORTIE_INDEX" -lt "$BELOW" ] && echo "{\\"below\\": $BELOW}" ${OUTPUT}`;
  const failed = await submit(task("some", script, { env: { BELOW: "2" }, array: { size: 4, failFast: false } }));
  expect(failed.stdout).toContain("2 succeeded; 2 exited 1 (indexes 2-3)");
  expect(failed.stderr).toMatch(/logs of index [23]:\n +shard [23]/);
  expect(await box.json(["get", "some", "--index", "3"])).toMatchObject({ index: 3, phase: "Failed" });
  expect(await box.json(["recover", "some", "--dry-run"])).toEqual({ keep: 2, run: 2, indexes: [[2, 3]] });
  expect(await box.json(["recover", "some", "--set", "env.BELOW=9"])).toMatchObject({
    recovers: { name: "some" },
    outputs: { below: [2, 2, 9, 9] },
  });
});

test("a run that waits for a token says so, and goes on when the pool grows", async () => {
  expect((await submit(task("hog", box.gate("fed"), { pool: "gpus" }), "--detach")).stdout).toBe("hog\n");
  const waiter = box.start(["run", box.write("gpu.json", task("gpu", "true", { pool: "gpus" }))]);
  await waiter.says("waiting (Token, number 1 in the queue)");
  expect((await box.sortie(["pools", "gpus"])).stdout).toMatch(/holds +default\/hog[^]*turn 1 +default\/gpu/);
  await box.sortie(["pools", "gpus", "--size", "2"]);
  expect(await waiter.done).toMatchObject({ code: 0 });
  box.write("fed", "");
});

test("several documents give a list, and abort takes only runs with the label", async () => {
  const labelled = (name: string, team: string) =>
    JSON.stringify(task(name, box.gate("never"), {}, { labels: { team } }));
  const stdin = [labelled("a1", "a"), labelled("a2", "a"), labelled("b1", "b")].join("\n---\n");
  expect(await box.json(["run", "-", "-d", "-n", "teams"], { stdin })).toMatchObject([
    { name: "a1" },
    { name: "a2" },
    { name: "b1" },
  ]);
  expect(await box.json(["abort", "-n", "teams", "-l", "team=a", "--reason", "enough"])).toMatchObject([
    { name: "a2" },
    { name: "a1" },
  ]);
  expect(await box.sortie(["wait", "a1", "-n", "teams"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("enough"),
  });
  const { stdout } = await box.sortie(["list", "-A", "-l", "team=b", "--phase", "pending,running", "--since", "1h"]);
  expect(stdout).toMatch(/^NAMESPACE +NAME .*\nteams +b1 +(Pending|Running) .*\n$/);
  await box.sortie(["abort", "b1", "-n", "teams"]);
});

test("Ctrl-C leaves a run going, and the brakes work on it", async () => {
  const run = box.start([
    "run",
    box.write("slow.json", task("slow", box.gate("go"), { array: { size: 3, parallelism: 1 } })),
  ]);
  await run.says("slow: ");
  expect(await run.stop("SIGINT")).toMatchObject({ code: 130, stderr: expect.stringContaining("slow goes on") });
  await box.sortie(["pause", "slow"]);
  await box.sortie(["scale", "slow", "2"]);
  expect(await box.json(["get", "slow"])).toMatchObject({ paused: true, parallelism: 2 });
  box.write("go", "");
  await box.sortie(["resume", "slow"]);
  expect(await box.json(["wait", "slow"])).toMatchObject({ phase: "Succeeded", counts: { succeeded: 3 } });
});

test("a file output downloads, and a reader that stops early causes no noise", async () => {
  const script = 'seq 200000 | tee "$SORTIE_FILES/numbers"';
  const made = await submit(task("file", script, { files: { out: { numbers: "numbers" } } }), "--json");
  await box.sortie(["download", JSON.parse(made.stdout).outputs.numbers, "-o", "copy"]);
  expect(readFileSync(box.path("copy"), "utf8").split("\n")).toHaveLength(200_001);

  const logs = box.start(["logs", "file"]);
  logs.child.stdout.once("data", () => logs.child.stdout.destroy());
  expect(await logs.done).toMatchObject({ code: 0, stderr: "" });
});

test("a closed pipe does not turn a failure into a success", async () => {
  const run = box.start(["run", box.write("unread.json", task("unread", "echo words; false"))]);
  run.child.stdout.destroy();
  run.child.stderr.destroy();
  expect(await run.done).toMatchObject({ code: 1 });
  expect(await box.json(["get", "unread"])).toMatchObject({ phase: "Failed" });
});

test("an exported log replays to the live summary with no engine, and --verify finds damage", async () => {
  await submit(task("logged", `echo '{"n": "original"}' ${OUTPUT}`));
  const live = await eventually(async () => {
    const summary = await box.json(["get", "logged"]);
    expect(summary.settled).toBe(true);
    return summary;
  });
  const log = (await box.sortie(["export", "logged"])).stdout;
  const replay = (stdin: string, ...args: string[]) =>
    box.sortie(["replay", "-", "--state-dir", "unused", ...args], { stdin });
  expect(JSON.parse((await replay(log, "--verify", "--json")).stdout)).toEqual(live);
  expect((await replay(log, "--until", "1")).stdout).toMatch(
    /^ +0 [^]*launch[^]*After record 1, logged is in state .*\n\{/,
  );
  expect((await replay(log + log, "--until", "1")).stdout).toBe((await replay(log, "--until", "1")).stdout);
  expect(await replay(log.replace("original", "altered"), "--verify")).toMatchObject({ code: 1 });
  expect(await replay(log.split("\n").toSpliced(1, 1).join("\n"), "--verify")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^error: .*record 1 is missing.*\nThe replay first diverges .*\n$/),
  });
  const list = (await box.sortie(["export", "logged", "--json"])).stdout;
  expect(JSON.parse((await replay(list, "--verify", "--json")).stdout)).toEqual(live);
  expect(await replay(list.slice(0, -5))).toMatchObject({ code: 2 });
});

test("a Node older than the package asks for is refused in one line", async () => {
  const oldest = Number(manifest.engines.node.replace(">=", ""));
  const older = box.write(
    "older.mjs",
    `Object.defineProperty(process.versions, "node", { value: "${oldest - 1}.9.0" });`,
  );
  const { code, stderr } = await box.sortie(["list"], { env: { NODE_OPTIONS: `--import ${older}` } });
  expect(code).not.toBe(0);
  expect(stderr).toBe(`error: Sortie needs Node ${oldest} or later, and this is ${oldest - 1}.9.0.\n`);
});

test("a command that only talks to the engine loads none of the engine's libraries", async () => {
  const hooks = box.write(
    "hooks.mjs",
    `import { registerHooks } from "node:module";
     registerHooks({ load(url, context, next) {
       const module = next(url, context);
       // A bundle has the path of each of its parts in a comment.
       const found = /node_modules.(xstate|zod|yaml|pino|hono|@kubernetes|@marcbachmann|@aws-sdk)/.exec(url + module.source);
       if (found) throw new Error("loaded " + found[1]);
       return module;
     } });`,
  );
  const env = { NODE_OPTIONS: `--import ${hooks}` };
  expect(await box.sortie(["list", "-n", "empty", "--json"], { env })).toMatchObject({ code: 0, stdout: "[]\n" });
  expect((await box.sortie(["wait", "absent"], { env })).stderr).toMatch(/^error: .*absent/);
  expect((await box.sortie(["validate", "-"], { env })).stderr).toContain("loaded");
});
