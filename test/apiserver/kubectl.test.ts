import { readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { chartKubeconfig, helm, kubectl } from "../support/chart.js";
import { startCluster } from "../support/cluster.js";
import { eventually, startTestEngine, type TestEngine } from "../support/engine.js";
import { envOf, type Decide } from "../support/fates.js";
import { startKubelet, type StandInKubelet } from "../support/kubelet.js";

// A cluster of its own, since any other test's engine could take these resources.
let cluster: Awaited<ReturnType<typeof startCluster>>;
let engine: TestEngine;
let kubelet: StandInKubelet;

/** A pod does what its image says, and gives its variables' names as its output. */
const decide: Decide = (pod) => {
  const { image, env = [] } = pod.spec.containers[0]!;
  const names = env.map(({ name }) => name).filter((name) => !name.startsWith("SORTIE_"));
  if (image === "runs" || pod.spec.restartPolicy === "Always") return { type: "run" };
  if (image === "fails") return { type: "fail", exitCode: 3 };
  return { type: "succeed", message: JSON.stringify({ names, item: envOf(pod, "ITEM") }) };
};

const k = (line: string, input?: string) => kubectl(cluster, line.split(" "), input);
const yaml = (kind: string, name: string, spec: string) =>
  `apiVersion: sortie.dev/v1\nkind: ${kind}\nmetadata: { name: ${name} }\nspec: ${spec}\n`;
const apply = (kind: string, name: string, spec: string, flags = "") => k(`apply -f -${flags}`, yaml(kind, name, spec));
const wait = (resource: string, what: string) => k(`wait ${resource} --for=${what} --timeout=55s`);
const statusOf = async (resource: string) => JSON.parse(await k(`get ${resource} -o json`)).status;
const run = (name: string) => ({ namespace: "default", name });

beforeAll(async () => {
  cluster = await startCluster({ node: false });
  kubelet = await startKubelet(cluster, { decide });
  const config = { namespaces: ["default"], kubectl: { events: true } };
  engine = await startTestEngine({ kubeconfig: await chartKubeconfig(cluster, config), config, child: true });
  // The CRDs come after the engine has started.
  const values = { engine: { replicas: 0 }, store: { enabled: false }, nats: { external: { url: "nats://unused" } } };
  await helm("install", values, { cluster });
}, 240_000);

afterAll(async () => {
  await engine?.stop();
  await kubelet?.stop();
  await cluster?.stop();
});

describe.concurrent("with the engine up", () => {
  test("apply submits, wait waits, and get shows phase, progress and outputs", async () => {
    await apply("Task", "array", '{ image: i, env: { ITEM: "${{ item }}" }, array: { items: "${{ [4, 5, 6] }}" } }');
    await wait("task/array", "condition=Succeeded");
    expect(await k("get task array")).toMatch(/PHASE +STATE +PROGRESS +RUN .*\narray +Succeeded +\S+ +3\/3 +array /);
    const { uid } = await engine.client.get(run("array"));
    expect(await statusOf("task/array")).toMatchObject({ uid, outputs: { item: ["4", "5", "6"] } });
  });

  test("a failure is in the status and in an Event", async () => {
    await apply("Task", "fails", "{ image: fails }");
    await wait("task/fails", "condition=Failed");
    expect((await statusOf("task/fails")).failure).toMatchObject({ blame: "user", pod: expect.any(String) });
    await eventually(async () => expect(await k("describe task fails")).toMatch(/Warning +Failed .* sortie .*3/));
  });

  test("a nested workflow goes through server-side apply, with its env in the order of use", async () => {
    const inner =
      '{ nodes: { b: { task: { image: i, env: { Z: z, A: "$(Z)" } } } }, outputs: "${{ nodes.b.outputs }}" }';
    const spec = `{ nodes: { a: { workflow: ${inner} } }, outputs: { names: "\${{ nodes.a.outputs.names }}" } }`;
    await apply("Workflow", "nested", spec, " --server-side");
    await wait("workflow/nested", "condition=Finished");
    expect(await statusOf("workflow/nested")).toMatchObject({ outputs: { names: ["Z", "A"] } });
  });

  test.each([
    [
      "Task",
      "typo",
      "{ image: i, backoff: { intial: 1s } }",
      'spec.backoff.intial: unknown field; did you mean "initial"',
    ],
    ["Task", "outside", "{ image: i }\nretries: 2", "retries: unknown field"],
    ["Workflow", "deep", "{ nodes: { a: { workflow: { nodes: { b: { tsak: {} } } } } } }", "nodes.b.tsak: unknown"],
    ["Workflow", "empty", "{ nodes: { a: , b: { task: { image: i } } } }", "spec.nodes.a"],
    [
      "Task",
      "key",
      '{ image: i, env: { N: "3" } }',
      "spec.env: has the key false, which is what kubectl makes of n, N",
    ],
    ["Task", "value", "{ image: i, args: [1.10] }", "spec.args[0]: must be text, not 1.1; put it in quotes"],
    ["Task", "dotted.name", "{ image: i }", "metadata.name: must be at most 63"],
  ])("the %s %s is rejected in its status, with nothing pruned", async (kind, name, spec, message) => {
    await k("create -f - --validate=false", yaml(kind, name, spec));
    await wait(`${kind}/${name}`, "condition=Finished");
    expect(await statusOf(`${kind}/${name}`)).toMatchObject({
      phase: "Rejected",
      message: expect.stringContaining(message),
    });
  });

  test("an edit is refused, a deletion aborts, and the same name then makes a new run", async () => {
    await apply("Task", "again", "{ image: runs }");
    await wait("task/again", "jsonpath={.status.phase}=Running");
    await apply("Task", "again", "{ image: i }");
    await wait("task/again", "condition=Accepted=false");
    expect(await statusOf("task/again")).toMatchObject({
      phase: "Running",
      message: expect.stringContaining("cannot change"),
    });
    await k("delete task again");
    expect((await engine.client.get(run("again"))).phase).toBe("Aborted");
    await apply("Task", "again", "{ image: runs }");
    await wait("task/again", "jsonpath={.status.phase}=Running");
    expect((await statusOf("task/again")).run).toMatch(/^again-[0-9a-f]{6}$/);
  });

  test("an edit of a definition is a new version, which a run in the same file uses", async () => {
    for (const version of [1, 2]) {
      const definition = yaml("Definition", "shared", `{ task: { image: i, env: { ITEM: "v${version}" } } }`);
      await k("apply -f -", `${definition}---\n${yaml("Task", `uses-${version}`, "{ ref: shared }")}`);
      await wait(`task/uses-${version}`, "condition=Succeeded");
      expect((await statusOf(`task/uses-${version}`)).outputs.item).toBe(`v${version}`);
    }
    expect(await statusOf("definition/shared")).toMatchObject({ phase: "Stored", version: 2 });
    await k("delete definition shared");
    expect(await engine.client.definitions({ namespace: "default" })).toEqual([]);
  });

  test("a schedule takes an edit, ends with its resource, and can be applied again", async () => {
    for (const [cron, version] of [
      ["0 0 1 1 *", 1],
      ["0 0 2 1 *", 2],
    ] as const) {
      await apply("Schedule", "yearly", `{ cron: "${cron}", task: { image: i } }`);
      await wait("schedule/yearly", "condition=Ready");
      expect((await engine.client.get(run("yearly"))).schedule).toMatchObject({ cron, version });
    }
    await k("delete schedule yearly");
    expect((await engine.client.get(run("yearly"))).state).toBe("Deleted");
    await apply("Schedule", "yearly", '{ cron: "@yearly", task: { image: i } }');
    await wait("schedule/yearly", "condition=Ready");
  });

  test("a pipeline rolls an edit out, goes on through a rejected one, and takes its Deployment with it", async () => {
    const deployed = () => k("get deployments -o jsonpath={..image}");
    for (const image of ["first", "second"]) {
      await apply("Pipeline", "workers", `{ image: ${image} }`);
      await wait("pipeline/workers", "condition=Ready");
      expect(await deployed()).toBe(image);
    }
    await apply("Pipeline", "workers", "{ image: third, replicas: -1 }");
    await wait("pipeline/workers", "condition=Accepted=false");
    expect(await statusOf("pipeline/workers")).toMatchObject({ state: "Running", version: 2, progress: "1/1" });
    await k("delete pipeline workers");
    expect(await deployed()).toBe("");
  });

  test("explain describes the fields, and the page's example is accepted", async () => {
    expect(await k("explain task.spec.array.parallelism")).toContain("The most shards");
    expect(await k("explain workflow.spec.nodes.task.retries")).toContain("Further attempts");
    const page = readFileSync(new URL("../../docs/kubectl.md", import.meta.url), "utf8");
    await k("apply -f -", /```yaml\n([^]*?)```/.exec(page)![1]);
    await wait("task/squares", "condition=Succeeded");
  });
});

test("what happened while the engine was down is made up for, in its own namespaces alone", async () => {
  await apply("Task", "doomed", "{ image: runs }");
  await wait("task/doomed", "jsonpath={.status.phase}=Running");
  await engine.kill();
  await k("delete task doomed --wait=false");
  await apply("Task", "elsewhere", "{ image: i }", " -n kube-public");
  await apply("Task", "early", "{ image: i }");
  await engine.restart();
  await wait("task/doomed", "delete");
  expect(await engine.client.get(run("doomed"))).toMatchObject({
    phase: "Aborted",
    abortReason: "its Task resource was deleted",
  });
  await wait("task/early", "condition=Succeeded");
  expect(await statusOf("task/elsewhere -n kube-public")).toBeUndefined();
  expect(engine.complaints()).toEqual([]);
});
