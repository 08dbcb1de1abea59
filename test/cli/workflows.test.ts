import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { userInfo } from "node:os";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { eventually, Sandbox } from "../support/cli.js";

const box = new Sandbox();
beforeAll(() => box.up());
afterAll(() => box.remove());

const documentOf = (kind: string) => (name: string, spec: object) =>
  JSON.stringify({ apiVersion: "sortie.dev/v1", kind, metadata: { name }, spec });
const [workflow, definition] = [documentOf("Workflow"), documentOf("Definition")];
const sh = (script: string, fields: object = {}) => ({
  task: { image: "local/busybox:1", command: ["sh", "-c", script], ...fields },
});
const start = (documents: string[], ...args: string[]) =>
  box.start(["run", "-", ...args], { stdin: documents.join("\n---\n") });
const run = (documents: string[], ...args: string[]) => start(documents, ...args).done;
const said = async (...args: string[]) => (await box.sortie(args)).stdout;
/** The words of a command that was printed, as a shell reads them. */
const wordsOf = (command: string) =>
  execFileSync("sh", ["-c", `printf '%s\\n' ${command}`], { encoding: "utf8" })
    .trimEnd()
    .split("\n")
    .slice(1);

test("a gate is opened by the command that run prints, and a value is read by its gate's type", async () => {
  const odd = "-it's $HOME";
  const nodes = {
    [odd]: { gate: { approve: "Go on?" } },
    tag: { after: [odd], gate: { value: "string" } },
    size: { after: [odd], gate: { value: "int" } },
  };
  const outputs = { tag: "${{ nodes.tag.outputs }}", size: "${{ nodes.size.outputs }}" };
  const running = start([workflow("gated", { nodes, outputs })], "--json");
  await running.says("sortie signal");
  const command = /sortie signal.*/.exec(running.output.stderr)![0];
  expect(await said("why", "gated")).toContain(command);

  expect(await box.sortie(["signal", "gated", "tga", "--value", "1"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('did you mean "tag"'),
  });
  expect((await box.sortie(["signal", "gated", "tag", "--approve", "--reject"])).code).toBe(2);
  expect((await box.sortie(["signal", "gated", "size", "--value", "many"])).stderr).toContain("a whole number");
  expect(await said("signal", "gated", "tag", "--value", "1.10")).toContain("(unverified)");
  await box.sortie(wordsOf(command));
  await running.says("sortie signal gated size --value INT");
  await box.sortie(["signal", "gated", "size", "--value", "3", "--by", "ops", "--reason", "enough"]);
  expect(JSON.parse((await running.done).stdout).outputs).toEqual({
    tag: { value: "1.10", by: userInfo().username, reason: "" },
    size: { value: 3, by: "ops", reason: "enough" },
  });
  expect(await said("get", "gated", "--node", "size")).toMatch(/Answered by +ops \(unverified\)/);
});

test("a failure is followed to its task, a failed finally is shown beside it, and a recovery keeps the rest", async () => {
  const fit = sh('echo "tag is $TAG"; [ "$TAG $MODE" = "1.10 fixed" ]', { env: { TAG: "${{ inputs.tag }}" } });
  const spec = {
    inputs: { tag: { type: "string", default: "v" } },
    nodes: {
      prepare: sh("true"),
      train: { after: ["prepare"], workflow: { inputs: { tag: "${{ inputs.tag }}" }, nodes: { fit } } },
      deploy: { after: ["train"], ...sh("true") },
    },
    finally: { tidy: sh("exit 4") },
  };
  const { code, stdout, stderr } = await run([workflow("broken", spec)]);
  expect(code).toBe(1);
  expect(stderr).toMatch(/prepare: Succeeded in [^]*train\/fit: Failed[^]*logs of the node train\/fit:\n {2}tag is v/);
  expect(stdout).toMatch(/The node train\/fit failed: .*code 1[^]*The finally node tidy also failed: .*code 4/);
  expect(stdout).toContain("sortie logs broken --node train/fit`");
  expect(await said("logs", "broken", "--node", "train/fit")).toBe("tag is v\n");
  expect(await said("get", "broken")).toMatch(
    /├─ train +workflow +Failed.*\n│ {2}└─ fit +task +Failed.*\n├─ deploy +task +Skipped.*\n└─ tidy +finally task/,
  );
  expect(await said("why", "broken", "--node", "deploy")).toContain("It was skipped");

  const fixes = [
    "inputs.tag=1.10",
    "nodes.train.workflow.nodes.fit.task.env.MODE=fixed",
    "finally.tidy.task.command[2]=true",
  ];
  const set = fixes.flatMap((each) => ["--set", each]);
  expect(await said("recover", "broken", "--dry-run", ...set)).toContain("keep 1 node and run 3 (train, deploy, tidy)");
  expect((await box.sortie(["recover", "broken", "--set", "nodes.trian.task.image=x"])).stderr).toContain(
    'mean "train"',
  );
  expect((await box.sortie(["recover", "broken", "--set", "inputs.tga=x"])).stderr).toContain('mean "tag"');
  const recovered = await box.json(["recover", "broken", ...set]);
  expect(recovered.phase).toBe("Succeeded");
  expect(await said("why", recovered.name)).toContain("Kept from the run that this one recovers: prepare.");

  const steps = await said("replay", "broken");
  const [, n] = /(\d+) .*childEnded train \(Failed\)/.exec(steps)!;
  const context = JSON.parse((await said("replay", "broken", "--until", n!)).split("with this context:")[1]!);
  expect(context.progress).toMatchObject({ ended: { prepare: "Succeeded", train: "Failed" }, undecided: [] });
});

test("a definition is stored with a version, and run with inputs of its types", async () => {
  const inputs = { tag: { type: "string" }, n: { type: "int", default: 1 } };
  const stored = (version: number) =>
    definition("echo", {
      workflow: { inputs, nodes: {}, outputs: { all: `\${{ [inputs.tag, inputs.n, ${version}] }}` } },
    });
  expect((await run([stored(1)])).stdout).toBe("Stored the definition echo as version 1.\n");
  expect((await run([stored(1)])).stdout).toContain("unchanged, at version 1");

  const both = await run([workflow("uses", { ref: "echo" }), stored(2)], "-i", "tag=1.10", "--json");
  expect(JSON.parse(both.stdout)).toMatchObject([{ version: 2 }, { outputs: { all: ["1.10", 1, 2] } }]);
  expect((await box.json(["run", "--ref", "echo@1", "-i", "tag=007", "-i", "n=2"])).outputs.all).toEqual(["007", 2, 1]);
  expect(await box.sortie(["run", "--ref", "echo"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("--input tag=VALUE"),
  });
  expect((await box.sortie(["run", "--ref", "echo@9"])).code).toBe(2);
  expect(await said("definitions")).toMatch(/echo +2 +Workflow/);
  expect(await said("definitions", "echo")).toMatch(/tag +string +\(required\)\nn +int +1/);
});

test("a missing input stops a whole file, though the file is valid", async () => {
  const documents = [
    definition("unstored", sh("true")),
    workflow("needy", { inputs: { day: { type: "string" } }, nodes: {} }),
  ];
  expect(await run(documents)).toMatchObject({ code: 2, stderr: expect.stringContaining("--input day=VALUE") });
  expect((await box.sortie(["definitions", "unstored"])).code).toBe(2);
  expect((await box.sortie(["validate", "-"], { stdin: documents[1] })).code).toBe(0);
});

test("an input with a null default is optional, and no other takes nothing for a value", async () => {
  const inputs = { limit: { type: "int", default: null }, n: { type: "int", default: 1 } };
  const document = workflow("optional", { inputs, nodes: {}, outputs: { limit: "${{ inputs.limit }}" } });
  expect(await run([document], "-i", "n=")).toMatchObject({ code: 2, stderr: expect.stringContaining("of type int") });
  expect((await run([document])).stdout).toContain("limit: null");
});

test("run and why look into a child run", async () => {
  const child = definition("asks", { workflow: { nodes: { ask: { gate: { approve: "Well?" } } } } });
  const running = start([child, workflow("parent", { nodes: { apart: { ref: "asks", childRun: true } } })]);
  await running.says("sortie signal parent-apart-");
  const command = /sortie signal.*/.exec(running.output.stderr)![0];
  expect(await said("why", "parent")).toContain(command);
  await box.sortie([...wordsOf(command.replace("--approve", "--reject")), "--reason", "not today"]);
  expect((await running.done).stdout).toMatch(
    /The node ask of the child run parent-apart-\w+ failed with Rejected.*not today/,
  );
});

test("why explains a miss and a hit, and entries are listed and evicted", async () => {
  const nodes = Object.fromEntries(["a", "b", "c"].map((name) => [name, sh(`echo ${name}`, { cache: {} })]));
  await run([workflow("cold", { nodes })]);
  await eventually(async () => expect(await box.json(["cache", "--run", "cold"])).toHaveLength(3));
  await run([workflow("warm", { nodes })]);
  expect(await said("why", "cold", "--node", "a")).toContain("The cache missed: nothing was stored");
  expect(await said("why", "warm")).toContain("From the cache: a, b, c.");
  const [, key] = /the node a of the run cold. `sortie cache evict (\w+)`/.exec(
    await said("why", "warm", "--node", "a"),
  )!;
  expect((await box.sortie(["cache", "evict"])).code).toBe(2);
  expect(await said("cache", "evict", key!)).toBe("Evicted 1 entry.\n");
  expect(await said("cache", "evict", "--run", "warm")).toBe("Evicted 0 entries.\n");
  expect(await said("cache", "evict", "--all")).toBe("Evicted 2 entries.\n");
});

test("a fixed input, a result from the cache and a node with no logs are each called so", async () => {
  const pinned = definition("pinned", { fixedInputs: { seed: 1 }, ...sh("true", { cache: {} }) });
  const refusal = { code: 2, stderr: expect.stringContaining('fixes the input "seed"') };
  const caller = documentOf("Task")("caller", { ref: "pinned" });
  expect(await run([pinned, caller], "-i", "seed=2")).toMatchObject(refusal);
  expect((await run([pinned, caller])).stdout).toMatch(/caller Succeeded in \S+\n/);
  expect(await box.sortie(["run", "--ref", "pinned", "-i", "seed=2"])).toMatchObject(refusal);
  await eventually(async () => expect(await box.json(["cache", "--run", "caller"])).toHaveLength(1));
  expect(await said("run", "--ref", "pinned")).toContain(", from the cache");

  await run([workflow("idle", { nodes: { never: { when: false, ...sh("true") } } })]);
  expect((await box.sortie(["logs", "idle", "--node", "never"])).stderr).toContain("idle/never has no logs");
});

test("get has every node of a graph that is too large for a summary", async () => {
  const nodes = Object.fromEntries(Array.from({ length: 300 }, (_, at) => [`n${at}`, { when: false, ...sh("true") }]));
  expect((await run([workflow("wide", { nodes })])).stderr.split("\n").length).toBeLessThan(30);
  expect((await said("get", "wide")).match(/Skipped/g)).toHaveLength(300);
});

test("abort --force stops finally", async () => {
  await run([workflow("forced", { nodes: {}, finally: { hold: sh(box.gate("never")) } })], "--detach");
  await eventually(async () => expect((await box.json(["get", "forced"])).state).toBe("Started.Finalizing"));
  expect((await box.sortie(["abort", "forced"])).code).toBe(1);
  await box.sortie(["abort", "forced", "--force"]);
  expect((await box.json(["wait", "forced"])).nodes).toMatchObject([{ phase: "Aborted" }]);
});

test("on a temporary engine, Ctrl-C lets finally run and a second one stops it", async () => {
  const alone = new Sandbox();
  onTestFinished(() => alone.remove());
  const spec = {
    nodes: { work: sh(alone.gate("never")) },
    finally: { tidy: sh(`touch tidying; ${alone.gate("never")}`) },
  };
  const running = alone.start(["run", "-", "--json"], { stdin: workflow("interrupted", spec) });
  await running.says("work: Running");
  running.child.kill("SIGINT");
  await eventually(() => expect(existsSync(alone.path("tidying"))).toBe(true));
  const { code, stdout } = await running.stop("SIGINT");
  expect(code).toBe(1);
  expect(JSON.parse(stdout)).toMatchObject({ phase: "Aborted", nodes: [{ phase: "Aborted" }, { phase: "Aborted" }] });
});
