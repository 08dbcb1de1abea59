import { execFile, spawnSync } from "node:child_process";
import { get } from "node:http";
import { promisify } from "node:util";
import { Ajv2020 } from "ajv/dist/2020.js";
import { afterAll, beforeAll, expect, test } from "vitest";
import { charts } from "../../src/inspector/chart.js";
import { eventually, task } from "../support/cli.js";
import { documentOf, inspect, shell, startInspector, type Inspector } from "./support.js";

let it: Inspector;
let openApi: any;
let routes: { method: string; path: string; url: string; operation: any }[];

const lacks = (program: string) => process.env.CI !== "true" && spawnSync(program, ["--version"]).status !== 0;
const NUMBERS = `echo '{"big": 9007199254740993, "whole": 3.0}' > "$SORTIE_OUTPUT"`;
const gated = (name: string) =>
  documentOf("Workflow", name, {
    nodes: { ok: { gate: { approve: "Go?" } }, a: { after: ["ok"], task: shell("true") } },
  });

beforeAll(async () => {
  it = await startInspector({ pools: { gpus: { size: 1 } } }, "--allow-host", "sortie.example");
  await it.run(task("done", `echo hello; ${NUMBERS}`));
  await it.json("/api/runs", documentOf("Definition", "done", { task: shell("true") }));
  openApi = await it.json("/api/openapi.json");
  routes = Object.entries<any>(openApi.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => {
      return { method, path, operation, url: path.replace("{namespace}", "default").replace("{name}", "done") };
    }),
  );
});
afterAll(() => it?.box.remove());

const bodyFor = (method: string) => (method === "post" ? {} : undefined);

test("every route needs the token, and the read-only one can do nothing but read", async () => {
  const { viewerToken } = await it.json("/api/session");
  expect(viewerToken).not.toContain(it.token);
  expect(routes.length).toBeGreaterThan(15);
  for (const { method, url } of [...routes, { method: "get", url: "/api/openapi.json" }]) {
    const status = async (authorization: string, query = "") =>
      (await it.call(url + query, bodyFor(method), { authorization })).status;
    expect([url, await status(""), await status("Bearer wrong")]).toEqual([url, 401, 401]);
    expect([url, await status(`Bearer ${viewerToken}`)]).toEqual([url, method === "get" ? 200 : 403]);
    if (method === "post") expect(await status("", `?token=${it.token}`)).toBe(401);
  }
  const session = await (await it.call("/api/session", undefined, { authorization: `Bearer ${viewerToken}` })).text();
  expect(session).toContain('"role":"viewer"');
  expect(session).not.toContain(it.token);
  expect((await it.box.json(["inspect", "done", "--read-only"])).url).toBe(
    `${new URL(it.engine.inspectorUrl).origin}/?token=${viewerToken}#/runs/default/done`,
  );
});

test("another host's name or another origin is refused, and the page has a strict policy", async () => {
  const statusAs = (host: string, path = "/api/pools") =>
    new Promise((resolve) => {
      const headers = { host, authorization: `Bearer ${it.token}` };
      get(new URL(path, it.engine.inspectorUrl), { headers }, (response) => resolve(response.resume().statusCode));
    });
  const hosts = ["localhost:1", "[::1]:1", "Sortie.example", "other.example", "127.0.0.1.other.example"];
  expect(await Promise.all(hosts.map((host) => statusAs(host)))).toEqual([200, 200, 200, 403, 403]);
  expect([await statusAs("other.example", "/"), await statusAs("other.example", "/healthz")]).toEqual([403, 200]);

  const own = new URL(it.engine.inspectorUrl).origin;
  const from = async (origin: string) => (await it.call("/api/runs", task("origin", "true"), { origin })).status;
  expect([await from("http://127.0.0.1:1"), await from("null"), await from(own)]).toEqual([403, 403, 200]);

  const page = await fetch(it.engine.inspectorUrl);
  expect(page.headers.get("content-security-policy")).toMatch(
    /^default-src 'none'; script-src 'self'; style-src 'self';.*frame-ancestors 'none'/,
  );
  expect(page.headers.get("referrer-policy")).toBe("no-referrer");
  expect((await it.call("/page/..%2Fserver.js")).status).toBe(404);
  expect(it.engine.output.stdout).toContain("sortie inspect");
  expect(it.engine.output.stdout + it.engine.output.stderr).not.toContain(it.token);
});

test("each JSON answer is what the OpenAPI document says", async () => {
  const ajv = new Ajv2020({ strict: false, validateFormats: false });
  await it.run(
    documentOf("Workflow", "failed", { nodes: { a: { task: shell("exit $SORTIE_INDEX", { array: { size: 2 } }) } } }),
  );
  const bodies: Record<string, [string, unknown]> = {
    submit: ["", task("more-", "true")],
    command: ["held", { type: "pause" }],
    recover: ["failed", {}],
    previewRecovery: ["failed", {}],
    viewExecution: ["failed", undefined],
  };
  await it.json("/api/runs", gated("held"));
  for (const { method, url, operation } of routes) {
    const schema = operation.responses[200].content["application/json"]?.schema;
    if (!schema) continue;
    const [name, body] = bodies[operation.operationId] ?? ["done", bodyFor(method)];
    const validate = ajv.compile({ ...schema, components: openApi.components });
    validate(await it.json(url.replace("done", name), body));
    expect(validate.errors, url).toBeNull();
    expect(validate({ error: {} }) && validate(7), url).toBe(false);
  }
  expect(JSON.stringify(openApi)).not.toContain("__schema");
});

test("numbers stay exact, live, in the past and in logs", async () => {
  for (const part of ["", "/outputs", "/view", "/view?at=999", "/export"])
    expect(await (await it.call(`/api/runs/default/done${part}`)).text()).toContain(
      '{"big":9007199254740993,"whole":3.0}',
    );
  expect(await (await it.call("/api/runs/default/done/logs?follow=true")).text()).toBe("hello\n");
});

test.each([
  ["/api/runs?phase=Done", undefined, 400, "phase"],
  ["/api/runs?lable=a=b", undefined, 400, "lable"],
  ["/api/runs?cursor=settled:x", undefined, 400, "cursor"],
  ["/api/runs/default/a.b", undefined, 400, "name"],
  ["/api/runs/default/absent/view", undefined, 404, "there is no run absent"],
  ["/api/runs/default/absent/events", undefined, 404, "there is no run absent"],
  ["/api/runs/default/done/logs?attempt=3", undefined, 404, "never had a pod"],
  ["/api/runs/default/done/view?at=-1", undefined, 400, "at"],
  ["/api/runs", "kind: [", 400, "1:"],
  ["/api/runs", task("done", "false"), 409, "done"],
  ["/api/runs", "#".repeat(600_000), 413, "512 KiB"],
  ["/api/runs/default/done/commands", "{", 400, "cannot be read"],
  ["/api/runs/default/done/commands", { type: "explode" }, 400, "type"],
  ["/api/definitions/default/done/runs", { inputs: { who: 1 } }, 400, "who"],
  ["/api/nothing", undefined, 404, "openapi.json"],
])("%s is refused with the cause (%#)", async (path, body, status, cause) => {
  const response = await it.call(path, body);
  expect([response.status, ((await response.json()) as any).error.message]).toEqual([
    status,
    expect.stringContaining(cause),
  ]);
});

test("events resume after any id, and end with 204 after the last", async () => {
  const idsIn = (text: string) => [...text.matchAll(/^id: (.*)$/gm)].map(([, id]) => id!);
  const after = (id: string) => it.call("/api/runs/default/flow/events", undefined, { "last-event-id": id });
  await it.json("/api/runs", gated("flow"));
  await it.until("flow", (summary) => summary.waiting);
  const following = await it.call("/api/runs/default/flow/events");
  await it.json("/api/runs/default/flow/commands", { type: "signal", node: "ok", approve: true });
  const whole = await following.text();
  expect(whole.trim().split("\n\n").at(-1)).toContain("event: dev.sortie.run.finished");

  const ids = idsIn(whole);
  expect(ids.length).toBeGreaterThan(5);
  for (const [position, id] of ids.slice(0, -1).entries())
    expect(idsIn(await (await after(id)).text())).toEqual(ids.slice(position + 1));
  expect((await after(ids.at(-1)!)).status).toBe(204);
  expect(idsIn(await (await after("an-earlier-run.9.0")).text())).toEqual(ids);
});

test("a large live run is viewed without its log, until that is asked for", async () => {
  await it.json("/api/runs", task("large", it.box.gate("never"), { array: { size: 5000, parallelism: 1 } }));
  await it.until("large", (summary) => summary.counts.running === 1);
  const view = await it.json("/api/runs/default/large/view");
  expect(view.grid.cells).toBe(`r${".".repeat(4999)}`);
  expect(view.travel).toBeUndefined();
  await eventually(async () =>
    expect((await it.json("/api/runs/default/large/view?history=true")).travel.stops).toContain(0),
  );
  await it.json("/api/runs/default/large/commands", { type: "abort" });
  await eventually(async () => {
    const { run, grid, travel, reading } = await it.json("/api/runs/default/large/view");
    expect([run.settled, grid.cells, travel.steps.at(-1).type, reading]).toEqual([
      true,
      "a".repeat(5000),
      "settled",
      undefined,
    ]);
  });
});

test.skipIf(lacks("curl"))("curl submits YAML and follows the run", async () => {
  const curl = async (...args: string[]) =>
    (await promisify(execFile)("curl", ["-sS", "--noproxy", "*", "-H", `Authorization: Bearer ${it.token}`, ...args]))
      .stdout;
  const runs = new URL("/api/runs", it.engine.inspectorUrl).href;
  const { name } = JSON.parse(await curl("--data-binary", "@examples/hello.yaml", runs));
  expect(await curl("-N", `${runs}/default/${name}/events`)).toMatch(
    /event: dev.sortie.run.finished\ndata: .*"phase":"Succeeded"/,
  );
});

test.skipIf(lacks("python3"))("the Python example submits and waits", async () => {
  const link = (await it.box.sortie(["inspect", "--no-open"])).stdout.trim();
  const python = (document: object) =>
    promisify(execFile)("python3", ["examples/submit.py", link, it.box.write("job.json", document)], {
      env: { ...process.env, no_proxy: "*" },
    });
  expect((await python(task("py-", NUMBERS))).stdout).toBe('{"big": 9007199254740993, "whole": 3.0}\n');
  await expect(python(task("py-", "exit 3"))).rejects.toMatchObject({
    code: 1,
    stderr: expect.stringContaining("code 3"),
  });
  await expect(promisify(execFile)("python3", ["examples/submit.py", link, "absent.yaml"])).rejects.toMatchObject({
    stderr: "[Errno 2] No such file or directory: 'absent.yaml'\n",
  });
});

test("inspect serves the page itself for an engine named by its NATS, and refuses what is no run or log", async () => {
  const served = await inspect(it.box, "done", "--nats", it.engine.natsUrl);
  const { url } = served;
  expect(new URL(url).port).not.toBe(new URL(it.engine.inspectorUrl).port);
  expect(await (await fetch(new URL(`/api/runs/default/done/view${new URL(url).search}`, url))).json()).toMatchObject({
    phase: "Succeeded",
  });
  expect((await served.stop("SIGINT")).code).toBe(0);

  const [absent, junk, chart, unknown] = await Promise.all([
    it.box.sortie(["inspect", "absent"]),
    it.box.sortie(["inspect", it.box.write("junk.jsonl", "hello")]),
    it.box.sortie(["chart", "gate"]),
    it.box.sortie(["chart", "tsak"]),
  ]);
  expect(absent).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining("no run absent") });
  expect(junk).toMatchObject({ code: 2, stderr: expect.stringContaining("junk.jsonl: line 1 is not a record") });
  expect(chart.stdout).toContain("Started_WaitingForSignal --> Terminal_Succeeded: signalled\n");
  expect(unknown).toMatchObject({ code: 2, stderr: expect.stringContaining("task") });
});

test("the built engine draws the machines as their source has them", async () => {
  expect(await it.json("/api/machines")).toEqual(charts());
});
