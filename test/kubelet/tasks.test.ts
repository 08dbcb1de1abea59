import { connect as connectNats } from "@nats-io/transport-node";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { BUSYBOX, sharedCluster } from "../support/cluster.js";
import { eventually, shell, startTestEngine, taskOf, Workspace, type TestEngine } from "../support/engine.js";
import { injectSidecar } from "../support/injector.js";

vi.setConfig({ maxConcurrency: 20, testTimeout: 180_000 });

/** As process 1, a shell that has no trap would sit out the grace period. */
const UNTIL_STOPPED = "trap 'exit 0' TERM; echo up; sleep 36000 & wait";

let engine: TestEngine;
beforeAll(async () => {
  engine = await startTestEngine({ kubeconfig: sharedCluster().kubeconfig });
});
afterAll(() => engine.stop());

describe.concurrent("with no data store", () => {
  test("twenty tasks under a quota that fits three all finish, and one above the whole quota fails at once", async () => {
    const space = await Workspace.on(engine);
    await space.quota({ "requests.cpu": "30m" });
    const sized = (cpu: string) => ({ ...shell("true"), resources: { requests: { cpu } } });
    const runs = await Promise.all(Array.from({ length: 20 }, () => space.submit(sized("10m"))));

    await eventually(async () => {
      const waits = await Promise.all(runs.map(async (run) => (await engine.client.get(run)).waiting));
      expect(waits).toContainEqual({ reason: "Quota", message: expect.stringContaining("exceeded quota") });
    });
    const { failure } = await space.run(sized("31m"));
    expect(failure).toMatchObject({ code: "QuotaTooSmall", message: expect.stringContaining("requests.cpu=31m") });

    for (const run of runs) expect(await engine.client.wait(run)).toMatchObject({ phase: "Succeeded", attempts: [{}] });
    await space.untilNoPods();
  });

  test("a document from a plain NATS client runs as a pod, its outputs come back, and no pod is left", async () => {
    const space = await Workspace.on(engine);
    const { username: token, host } = new URL(engine.nats.url);
    const nats = await connectNats({ servers: host, token });
    const events = nats.subscribe(`sortie.events.${space.namespace}.plain`);
    const document = taskOf(shell(`echo "{\\"host\\": \\"$(hostname)\\"}" > "$SORTIE_OUTPUT"`), { name: "plain" });
    nats.publish(`sortie.submit.${space.namespace}`, JSON.stringify(document));

    const seen: any[] = [];
    for await (const message of events) if (seen.push(message.json()) && seen.at(-1).type.endsWith("finished")) break;
    expect(seen[0].type).toBe("dev.sortie.run.accepted");
    const { data } = seen.at(-1);
    expect(data).toMatchObject({ phase: "Succeeded", outputs: { host: data.attempts[0].pod } });

    const get = async (name: string) =>
      (await nats.request(`sortie.get.${space.namespace}.${name}`, "", { timeout: 30_000 })).json();
    expect(await get("plain")).toMatchObject({ uid: data.uid, phase: "Succeeded", outputs: data.outputs });
    expect(await get("other")).toMatchObject({ error: { code: "NotFound" } });
    await nats.close();
    await space.untilNoPods();
  });

  test("substituted values reach the container as the same text", async () => {
    const space = await Workspace.on(engine);
    const value = `$(SECRET) $$ $$(SECRET) "double" 'single' \\ \${{ 1 }} é\n$`;
    const document = taskOf({
      image: BUSYBOX,
      inputs: { value: "", bare: "(SECRET)" },
      env: { SECRET: "hunter2", VALUE: "${{ inputs.value }}" },
      command: ["sh", "-c", 'printf "%s|" "$VALUE" "$@"; cat "$SORTIE_INPUT"; exit 1', "sh", "${{ inputs.value }}"],
      args: ["$${{ inputs.bare }}", "$(echo ${{ inputs.value }})", "$(SECRET)"],
    });
    const run = await engine.client.submit(document, { namespace: space.namespace, inputs: { value } });
    await space.settled(run);
    const printed = (await space.logs(run)).split("|");
    expect(JSON.parse(printed.pop()!)).toEqual({ value, bare: "(SECRET)" });
    expect(printed).toEqual([value, value, "$(SECRET)", `$(echo ${value})`, "hunter2"]);
  });

  test("a pod with an init container, a never-ending sidecar, a secret and a volume succeeds", async () => {
    const space = await Workspace.on(engine);
    await space.api.post(`${space.path}/secrets`, { metadata: { name: "key" }, stringData: { word: "sesame" } });
    const volumeMounts = [{ name: "shared", mountPath: "/shared" }];
    const summary = await space.run({
      primaryContainer: "work",
      pod: {
        volumes: [
          { name: "shared", emptyDir: {} },
          { name: "key", secret: { secretName: "key" } },
        ],
        initContainers: [{ name: "prepare", ...shell("echo prepared > /shared/note"), volumeMounts }],
        containers: [
          { name: "proxy", ...shell(UNTIL_STOPPED) },
          {
            name: "work",
            ...shell(`echo "{\\"read\\": \\"$(cat /shared/note /key/word | xargs) $WORD\\"}" > "$SORTIE_OUTPUT"`),
            env: [{ name: "WORD", valueFrom: { secretKeyRef: { name: "key", key: "word" } } }],
            volumeMounts: [...volumeMounts, { name: "key", mountPath: "/key" }],
          },
        ],
      },
    });
    expect(summary).toMatchObject({ phase: "Succeeded", outputs: { read: "prepared sesame sesame" } });
    await space.untilNoPods();
  });

  test("an injected sidecar that never ends does not hold the task, and is stopped after it", async (context) => {
    const space = await Workspace.on(engine);
    await injectSidecar(context, space, { name: "istio-proxy", ...shell(UNTIL_STOPPED) });
    const run = await space.submit(shell(`echo '{"n": 1}' > "$SORTIE_OUTPUT"`));
    expect(await space.settled(run)).toMatchObject({ phase: "Succeeded", outputs: { n: 1 }, attempts: [{}] });
    await space.untilNoPods();
  });

  test("a pod deleted while no engine is up is retried, and its lost logs are reported as lost", async (context) => {
    const own = await startTestEngine({ kubeconfig: sharedCluster().kubeconfig, child: true });
    context.onTestFinished(() => own.stop());
    const space = await Workspace.on(own);
    const run = await space.submit(shell(`[ $SORTIE_ATTEMPT = 1 ] && exit; ${UNTIL_STOPPED}`));
    await eventually(async () => expect(await space.logs(run)).toBe("up\n"));
    const pod = `${space.path}/pods/${(await own.client.get(run)).attempts![0]!.pod}`;
    await own.kill();
    await space.api.delete(pod);
    await eventually(async () => expect(await space.api.get(`${pod}/log`)).toContain("unable to retrieve"));
    await own.restart();

    expect(await space.settled(run)).toMatchObject({
      phase: "Succeeded",
      attempts: [
        {
          failure: { code: "Interrupted" },
          warnings: expect.arrayContaining([expect.stringContaining("LogsIncomplete")]),
        },
        {},
      ],
    });
    await expect(space.logs(run, { attempt: 0 })).rejects.toThrow("the node has already dropped");
    await space.untilNoPods();
  });

  test("a real OOM kill succeeds on a retry with more memory", async () => {
    const space = await Workspace.on(engine);
    const summary = await space.run({
      ...shell("sleep 1; dd if=/dev/zero of=/dev/null bs=80M count=1"),
      resources: { limits: { memory: "40Mi" } },
      retries: 1,
      onOOM: { factor: 4, max: "1Gi" },
    });
    expect(summary).toMatchObject({
      phase: "Succeeded",
      attempts: [{ memory: "40Mi", failure: { code: "OOMKilled", blame: "user" } }, { memory: "160Mi" }],
    });
  });

  test("a drained pod that exits 0 is retried, with no user retry", async () => {
    const space = await Workspace.on(engine);
    const windsDown = "trap 'sleep 12; exit 0' TERM; echo up; sleep 36000 & wait";
    const run = await space.submit(shell(`[ $SORTIE_ATTEMPT = 1 ] && exit; ${windsDown}`));
    const name = (await space.reaches(run, "Started.Running")).attempts![0]!.pod;
    await eventually(async () => expect(await space.logs(run)).toBe("up\n"));
    await space.api.post(`${space.path}/pods/${name}/eviction`, {
      apiVersion: "policy/v1",
      kind: "Eviction",
      metadata: { name },
    });
    expect(await space.settled(run)).toMatchObject({
      phase: "Succeeded",
      attempts: [{ exitCode: 0, failure: { code: "Interrupted", blame: "system" } }, { exitCode: 0 }],
    });
    expect(await space.logs(run, { attempt: 0 })).toBe("up\n");
    await space.untilNoPods();
  });

  test("a timed-out task's output is still readable, with its last words", async () => {
    const space = await Workspace.on(engine);
    const script = "trap 'echo stopped; exit 1' TERM; echo printed; sleep 36000 & wait";
    const run = await space.run({ ...shell(script), timeout: "2s" });
    expect(run.failure).toMatchObject({ code: "TimedOut", blame: "user" });
    await space.untilNoPods();
    expect(await space.logs(run)).toBe("printed\nstopped\n");
  });

  test("logs are followed live, from before the pod starts until its container ends", async () => {
    const space = await Workspace.on(engine);
    const run = await space.submit(shell("trap 'echo last; exit' TERM; echo first; sleep 36000 & wait"));
    let printed = "";
    for await (const chunk of engine.client.logs(run, { follow: true })) {
      printed += Buffer.from(chunk).toString();
      if (printed === "first\n") await engine.client.abort(run);
    }
    expect(printed).toBe("first\nlast\n");
    expect(await space.settled(run)).toMatchObject({ phase: "Aborted" });
    await space.untilNoPods();
  });

  test("each failed attempt keeps its logs by container, and its exit code, node and image digest", async () => {
    const space = await Workspace.on(engine);
    const run = await space.run({
      retries: 1,
      pod: {
        initContainers: [{ name: "prepare", ...shell("echo prepare $SORTIE_ATTEMPT") }],
        containers: [{ name: "work", ...shell("echo work $SORTIE_ATTEMPT; exit $((SORTIE_ATTEMPT + 3))") }],
      },
    });
    const facts = { node: "localhost", imageDigest: expect.stringMatching(/^sha256:[0-9a-f]{64}$/) };
    expect((await space.settled(run)).attempts).toMatchObject([3, 4].map((exitCode) => ({ exitCode, ...facts })));
    await space.untilNoPods();
    expect(await space.logs(run)).toBe("work 1\n");
    expect(await space.logs(run, { attempt: 0 })).toBe("work 0\n");
    expect(await space.logs(run, { attempt: 0, container: "prepare" })).toBe("prepare 0\n");
    await expect(space.logs(run, { container: "other" })).rejects.toThrow("it has work, prepare");
  });

  test("why shows the kubelet's warning of a missing volume, while the task waits and after it has ended", async () => {
    const space = await Workspace.on(engine);
    const run = await space.submit({
      pod: {
        volumes: [{ name: "data", configMap: { name: "absent" } }],
        containers: [{ name: "work", ...shell("true"), volumeMounts: [{ name: "data", mountPath: "/data" }] }],
      },
    });
    const warning = expect.stringMatching(/FailedMount.*configmap "absent" not found/);
    await eventually(async () => expect((await engine.client.why(run)).evidence).toContainEqual(warning));
    await engine.client.abort(run);
    expect((await space.settled(run)).attempts![0]!.warnings).toContainEqual(warning);
    await space.untilNoPods();
  });

  test("a malformed image reference fails at once", async () => {
    const space = await Workspace.on(engine);
    const summary = await space.run({ image: "local/Not Valid", retries: 3 });
    expect(summary).toMatchObject({ failure: { code: "InvalidImageName" }, attempts: [{}] });
    await space.untilNoPods();
  });

  test("outputs past 4 KiB are refused, naming the cure", async () => {
    const space = await Workspace.on(engine);
    const { failure } = await space.run(shell(`printf '{"text": "%5000s"}' x > "$SORTIE_OUTPUT"`));
    expect(failure).toMatchObject({ code: "OutputTooLarge", message: expect.stringContaining("store") });
  });

  test("an array has its outputs in index order, whichever shard ends first", async () => {
    const space = await Workspace.on(engine);
    const summary = await space.run({
      ...shell(`sleep $ITEM; echo "{\\"square\\": $((ITEM * ITEM))}" > "$SORTIE_OUTPUT"`),
      env: { ITEM: "${{ item }}" },
      array: { items: [4, 0, 2] },
    });
    expect(summary).toMatchObject({ phase: "Succeeded", outputs: { square: [16, 0, 4] } });
    await space.untilNoPods();
  });

  const job = (script: string) => ({
    resource: {
      manifest: {
        apiVersion: "batch/v1",
        kind: "Job",
        spec: {
          backoffLimit: 0,
          template: { spec: { restartPolicy: "Never", containers: [{ name: "work", ...shell(script) }] } },
        },
      },
      successWhen: 'object.status.conditions.exists(c, c.type == "Complete" && c.status == "True")',
      failureWhen: 'object.status.conditions.exists(c, c.type == "Failed" && c.status == "True")',
      outputs: { pods: "object.status.succeeded" },
    },
  });

  test("a Job succeeds, fails or is aborted through `resource`, and leaves nothing", async () => {
    const space = await Workspace.on(engine);
    const ending = Promise.all([space.run(job("true")), space.run(job("false"))]);
    const endless = await space.submit(job(UNTIL_STOPPED));
    const itsPods = async () => (await space.pods()).filter(({ metadata }) => metadata.name!.startsWith(endless.name));
    await eventually(async () => expect(await itsPods()).toMatchObject([{ status: { phase: "Running" } }]));
    await space.reaches(endless, "Started");
    await expect(space.logs(endless)).rejects.toThrow(`kubectl logs -n ${space.namespace} job/${endless.name}`);
    await engine.client.abort(endless);
    expect(await engine.client.wait(endless)).toMatchObject({ phase: "Aborted" });
    expect((await itsPods()).filter(({ status }) => status?.phase === "Running")).toEqual([]);

    expect(await ending).toMatchObject([
      { phase: "Succeeded", outputs: { pods: 1 } },
      { failure: { code: "ResourceFailed", message: expect.stringContaining("BackoffLimitExceeded") } },
    ]);
    await space.untilNoPods();
    const jobs = `/apis/batch/v1/namespaces/${space.namespace}/jobs`;
    await eventually(async () => expect((await space.api.get(jobs)).items).toEqual([]));
  });
});

test("the engine had nothing to warn of", () => {
  expect(engine.complaints()).toEqual([]);
});
