import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { COUNTERS, GAUGES, TIMINGS } from "../../src/adapters/metrics/catalogue.js";
import { PrometheusMetrics } from "../../src/adapters/metrics/prometheus.js";
import { eventually, task as shellTask } from "../support/cli.js";
import { freePort } from "../support/free-port.js";
import { simulate, task, type World } from "../support/world.js";
import { clientOn, natsWith, PATIENT_LOGIN, scratch, serving } from "./servers.js";

const pathOf = (name: string) => fileURLToPath(new URL(`../../${name}`, import.meta.url));
const ALERTS = pathOf("deploy/monitoring/alerts.yaml");
const rules: { alert: string; expr: string }[] = parse(readFileSync(ALERTS, "utf8")).groups[0].rules;
const panels: string[] = JSON.parse(readFileSync(pathOf("deploy/monitoring/dashboard.json"), "utf8")).panels.flatMap(
  (panel: any) => panel.targets.map((target: any) => target.expr),
);

/** Each series, as it is written, with its value. */
function seriesIn(text: string): Record<string, number> {
  return Object.fromEntries([...text.matchAll(/^(\w.*) (\S+)$/gm)].map(([, name, value]) => [name, Number(value)]));
}

function measured(world: World) {
  const metrics = new PrometheusMetrics();
  world.restart({ metrics });
  return async () => seriesIn(await metrics.scrape());
}

simulate("runs, pools and queues are counted", { config: { pools: { gpus: { size: 1 } } } }, async (world) => {
  const scrape = measured(world);
  await world.run(task("done"));
  world.cluster.decide = () => ({ type: "run" });
  for (const run of ["team/holds", "team/waits"]) world.submit(task(run, { pool: "gpus" }));
  world.submit("not a document");
  await world.advance("90s");

  const series = await scrape();
  expect(series).toMatchObject({
    sortie_leader: 1,
    sortie_runs_accepted_total: 3,
    'sortie_runs_settled_total{phase="Succeeded"}': 1,
    'sortie_rejections_total{code="InvalidDocument"}': 1,
    'sortie_live_runs{phase="Running"}': 1,
    'sortie_live_runs{phase="Pending"}': 1,
    'sortie_pool_used{pool="gpus"}': 1,
    'sortie_pool_waiting{pool="gpus"}': 1,
    'sortie_queue_age_seconds{queue="pending"}': expect.closeTo(90, 0),
    sortie_sweeps_total: 2,
  });
  expect(series.sortie_hints_repeated_total).toBeGreaterThan(0);
  expect(Object.keys(series).join()).not.toMatch(/team|holds|waits/);
  expect((await scrape()).sortie_runs_accepted_total).toBe(3);
  world.finishPods();
});

simulate("the watch's age stays low on a quiet cluster, and grows while the watch fails", async (world) => {
  const scrape = measured(world);
  await world.advance("5m");
  expect((await scrape()).sortie_watch_age_seconds).toBeLessThanOrEqual(30);

  world.intercept = ({ method }, proceed) => (method === "watch" ? Promise.reject(new Error("down")) : proceed());
  world.restart();
  await world.advance("5m");
  expect((await scrape()).sortie_watch_age_seconds).toBeGreaterThan(290);
});

simulate("lost hints are counted, and a standby reports no runs", async (world) => {
  const scrape = measured(world);
  await world.run(task("first"));
  const standby = new PrometheusMetrics();
  world.start({ metrics: standby });
  world.faults = { droppedHints: 0.5 };
  for (let n = 0; n < 10; n++) await world.run(task(`run-${n}`));

  expect((await scrape())['sortie_hints_dropped_total{reason="lost"}']).toBeGreaterThan(0);
  const series = seriesIn(await standby.scrape());
  expect(series.sortie_leader).toBe(0);
  expect(Object.keys(series).join()).not.toMatch(/live_runs|watch_age/);
});

test("the operations page names every metric", () => {
  const page = readFileSync(pathOf("docs/operations.md"), "utf8");
  const names = [COUNTERS, TIMINGS, GAUGES].flatMap((each) => Object.values(each).map(({ name }) => name));
  expect(names.filter((name) => !page.includes(`\`${name.replace("sortie_", "")}\``))).toEqual([]);
});

async function engineWithEverything() {
  const monitor = await freePort();
  const nats = await natsWith(`http: "127.0.0.1:${monitor}"
    jetstream { store_dir: "." }
    ${PATIENT_LOGIN}
    accounts { A { jetstream { max_file: 100MB }, users: [{ user: a, password: a }] } }`);
  const url = nats.url.replace("//", "//a:a@");
  const served = await serving(url, { pools: { gpus: { size: 1 } } });
  const client = await clientOn(url);
  await client.run(shellTask("one", "true"));
  await expect(client.abort("nobody")).rejects.toThrow("no run");
  return { ...served, nats, url, monitor: `http://127.0.0.1:${monitor}` };
}

test("a real engine serves every series that the alerts and the dashboard use, and is ready while NATS is", async () => {
  const { http, nats, url, monitor, sandbox } = await engineWithEverything();
  // A scrape leaves out what NATS is slow to tell.
  await eventually(async () => {
    const series = Object.keys(seriesIn(await (await fetch(`${http}/metrics`)).text()));
    const missing = [...rules.map(({ expr }) => expr), ...panels].flatMap((expression) =>
      [...expression.matchAll(/((?:sortie|process)_\w+)(?:\{(.*?)\})?/g)].filter(([, name, selector = ""]) => {
        const labels = selector.replace('job="$job"', "").replace("!=", "=");
        const grouped =
          /by \((.*?)\)/
            .exec(expression)?.[1]!
            .split(", ")
            .filter((label) => label !== "job") ?? [];
        const parts = [labels, ...grouped.map((label) => `${label}="`)];
        return !series.some((each) => each.split("{")[0] === name && parts.every((part) => each.includes(part)));
      }),
    );
    expect(missing.map(([use]) => use)).toEqual([]);
  });

  const doctor = ["doctor", "--nats", url, "--nats-monitor", monitor];
  const findings: any[] = await sandbox.json(doctor);
  expect(Object.fromEntries(findings.map(({ check, status }) => [check, status]))).toEqual({
    "NATS version": "ok",
    "NATS replicas": "warning",
    "NATS streams": "ok",
    "NATS fsync": "warning",
    "NATS space": "ok",
    Engine: "ok",
    Kubernetes: "unknown",
    "Data store": "unknown",
  });
  expect(findings.filter(({ status, fix }) => status !== "ok" && !fix)).toEqual([]);

  const status = async (route: string) => (await fetch(`${http}/${route}`)).status;
  await eventually(async () => expect(await status("readyz")).toBe(200));
  await nats.stop();
  await eventually(async () => expect([await status("readyz"), await status("healthz")]).toEqual([503, 200]));
  expect(await (await fetch(`${http}/metrics`)).text()).toContain("sortie_nats_up 0");
  const config = sandbox.write("store.json", { store: { directory: { path: "data" } } });
  expect(await sandbox.sortie([...doctor, "--config", config])).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^problem +NATS: .*nothing is listening.*^ok +Data store/ms),
  });
});

// The program is conda-forge's `prometheus`.
const PROMETHEUS = process.env.SORTIE_TEST_PROMETHEUS;

test.runIf(PROMETHEUS)(
  "Prometheus scrapes the engine, takes the rules and the dashboard, and misses a leader",
  async () => {
    const { http, sandbox, engine } = await engineWithEverything();
    const address = `127.0.0.1:${await freePort()}`;
    const config = sandbox.write("prometheus.json", {
      global: { scrape_interval: "2s", evaluation_interval: "1s" },
      rule_files: [ALERTS],
      scrape_configs: [{ job_name: "sortie", static_configs: [{ targets: [new URL(http).host] }] }],
    });
    const flags = [`--config.file=${config}`, `--web.listen-address=${address}`, `--storage.tsdb.path=${scratch()}`];
    const server = spawn(PROMETHEUS!, flags, { stdio: "ignore" });
    onTestFinished(async () => {
      if (server.kill("SIGKILL")) await once(server, "exit");
    });
    const ask = async (path: string): Promise<any> => (await fetch(`http://${address}/api/v1/${path}`)).json();
    const alerting = async () => (await ask("alerts")).data.alerts.map((each: any) => each.labels.alertname);

    for (const panel of panels) {
      const query = encodeURIComponent(panel.replaceAll("$job", "sortie").replaceAll("$__rate_interval", "1m"));
      await eventually(async () => expect((await ask(`query?query=${query}`)).data.result, panel).not.toEqual([]));
    }
    await eventually(async () => expect(await alerting()).toEqual([]));
    expect((await ask("rules")).data.groups[0].rules.map((rule: any) => rule.health)).toEqual(rules.map(() => "ok"));
    await engine.stop();
    await eventually(async () => expect(await alerting()).toEqual(["SortieNoLeader"]));
  },
);
