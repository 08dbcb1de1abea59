import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { afterAll, expect, test } from "vitest";
import { Sandbox, task } from "../support/cli.js";

const box = new Sandbox();
afterAll(() => box.remove());

const good = box.write("good.json", task("good", "true", { inputs: { learningRate: 0.1 } }, { namespace: "ml" }));
const typo = box.write("typo.yaml", "apiVersion: sortie.dev/v1\nkind: Task\nmetadata: {name: a}\nspec:\n  imgae: x\n");

test.concurrent.each([
  [["run", typo], /typo\.yaml:5:\d+: .*imgae.*"image"/],
  [["run", "absent.yaml"], /Cannot read absent\.yaml: no such file/],
  [["run", good, "--input", "learningrate=1"], /no input "learningrate"; did you mean "learningRate"/],
  [["run", good, "-n", "other"], /namespace ml, not other/],
  [["run", good, "--items", box.write("many.txt", "x\n".repeat(1_000_001))], /1,000,001 items .* limit/],
  [["get", "a.*"], /cannot name a run/],
  [["list", "--phase", "done"], /The phases are Pending/],
  [["lsit\x1b"], /unknown command 'lsit.+'; did you mean list\?/],
  [["apply", "-f", good], /did you mean `sortie run`\?/],
  [["my task.yaml"], /did you mean `sortie run 'my task.yaml'`\?/],
  [["help", "rnu"], /Name a command. `sortie --help` lists them/],
  [["run", good, "--inptu"], /unknown option '--inptu'; did you mean --input\?/],
  [["run", "-f", good], /unknown option '-f'; see `sortie run --help`/],
  [["get"], /missing required argument 'run'; see `sortie get --help`/],
  [["run", "."], /it is a directory/],
  [["abort"], /Name one run, or select/],
  [["diagnose", good], /is not a pod/],
  [["replay", good], /not a record of an exported log/],
  [["up", "--backend", "local", "--kubeconfig", "x"], /--kubeconfig is for/],
])("%j is bad input, with one message and one JSON value", async (args, message) => {
  const { code, stdout, stderr } = await box.sortie([...args, "--json"]);
  expect(JSON.parse(stdout).error.message).toMatch(message);
  expect(stderr).toMatch(message);
  expect(stderr).toMatch(/^error: .*\n$/);
  expect(stderr).not.toContain("\x1b");
  expect(code).toBe(2);
  expect(existsSync(box.stateDir)).toBe(false);
});

test("--detach with nothing up exits 3, and names the cure", async () => {
  expect(await box.sortie(["run", good, "--detach"])).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("sortie up"),
  });
});

test("validate reads stdin, lists several documents, and warns of a value in a shell script", async () => {
  const documents = [task("a", "true"), task("b-", "echo ${{ inputs.who }}", { inputs: { who: "x" } })];
  const stdin = documents.map((each) => JSON.stringify(each)).join("\n---\n");
  expect(await box.json(["validate", "-"], { stdin })).toMatchObject([
    { valid: true, name: "a", warnings: [] },
    { valid: true, generateName: "b-", warnings: [expect.stringContaining("shell script")] },
  ]);
});

test("diagnose judges a pod as of --now", async () => {
  const stdin = JSON.stringify({
    kind: "Pod",
    metadata: { name: "p", creationTimestamp: "2027-01-01T00:00:00Z" },
    spec: { containers: [{ name: "main" }] },
    status: {
      phase: "Pending",
      containerStatuses: [{ name: "main", state: { waiting: { reason: "ImagePullBackOff" } } }],
    },
  });
  const at = (now: string) => box.json(["diagnose", "-", "--now", now], { stdin });
  expect(await at("2027-01-01T00:01:00Z")).toMatchObject({ phase: "initializing" });
  expect(await at("2027-01-01T01:00:00Z")).toMatchObject({
    phase: "retryable-failure",
    code: "ImagePullBackOff",
    blame: "user",
  });
});

test("help has examples", async () => {
  expect(await box.sortie(["run", "--help"])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/Examples:\n +sortie run/),
  });
});

test("help and the version are one JSON value too", async () => {
  expect(await box.json(["help", "run"])).toEqual({ help: expect.stringMatching(/^Usage: sortie run[^]*Examples:/) });
  expect(await box.json(["--version"])).toEqual({ version: expect.stringMatching(/^\d+\.\d+\.\d+$/) });
});

test("the compiled code of an earlier month is removed, and this month's is kept", async () => {
  const compiled = box.path("cache/sortie/compiled");
  mkdirSync(`${compiled}/2020-01/v26`, { recursive: true });
  const validate = () => box.sortie(["validate", good], { env: { XDG_CACHE_HOME: box.path("cache") } });
  await validate();
  const [month, ...others] = readdirSync(compiled);
  expect([month === "2020-01", others]).toEqual([false, []]);
  expect(readdirSync(`${compiled}/${month}`, { recursive: true }).length).toBeGreaterThan(2);

  mkdirSync(`${compiled}/${month}/v26`);
  await validate();
  expect(readdirSync(`${compiled}/${month}`)).toContain("v26");
});
