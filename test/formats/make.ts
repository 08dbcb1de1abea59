// Makes the fixtures of the current format: npm run build && npx tsx test/formats/make.ts
// It refuses to replace them. They are what an earlier release left behind, so a test that fails on them is right.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { homedir, hostname } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { FORMAT_VERSION } from "../../src/actors/run/records.js";
import { connect, type Document } from "../../src/index.js";
import { DEPLOYMENT } from "../../src/spec/kubernetes.js";
import type { Summary } from "../../src/spec/summary.js";
import { persist } from "../chaos/processes.js";
import { startSortie } from "../support/engine.js";
import { envOf } from "../support/fates.js";
import { World } from "../support/world.js";
import { CONFIG, fateOf } from "./support.js";

const TARGET = fileURLToPath(new URL(`../fixtures/format-${FORMAT_VERSION}`, import.meta.url));
/** It ends up in the records, so it says nothing of the machine. While it exists, the slow tasks wait. */
const SCRATCH = `/tmp/sortie-format-${FORMAT_VERSION}`;

const document = (kind: string, name: string, spec: object) =>
  ({ apiVersion: "sortie.dev/v1", kind, metadata: { name }, spec }) as Document;

function echo(value: number | string, slow: boolean | string, fields: object = {}) {
  const wait = `while [ "$SLOW" = true ] && [ -e ${SCRATCH} ]; do sleep 0.2; done`;
  const command = ["sh", "-c", `${wait}; echo "{\\"v\\": $V}" > "$SORTIE_OUTPUT"`];
  return { image: "local/busybox:1", command, env: { V: String(value), SLOW: String(slow) }, ...fields };
}

const cache = { version: "1", serialize: true };
const hasRunning = (count: number) => (summary: Summary) => summary.counts.running === count;

/** Each is submitted once the one before it is where it should be. */
const WORK: [Document, (summary: Summary) => unknown][] = [
  [document("Task", "cached", echo(1, false, { cache })), ({ settled }) => settled],
  [document("Task", "caching", echo(2, true, { cache })), hasRunning(1)],
  [document("Task", "behind", echo(2, true, { cache })), ({ waiting }) => waiting?.reason === "Cache"],
  [
    document("Task", "array", echo("${{ index }}", "${{ index > 0 }}", { array: { size: 4 }, pool: "slots" })),
    ({ counts }) => counts.succeeded === 1 && counts.running === 1,
  ],
  [
    document("Workflow", "gated", {
      nodes: {
        first: { task: echo(3, false) },
        ask: { after: ["first"], gate: { value: "int" } },
        last: { task: echo("${{ nodes.first.outputs.v + nodes.ask.outputs.value }}", false) },
      },
      outputs: { v: "${{ nodes.last.outputs.v }}" },
    }),
    ({ nodes }) => nodes?.[1]?.state === "Started.WaitingForSignal",
  ],
  [document("Task", "running", echo(4, true)), hasRunning(1)],
  [document("Pipeline", "workers", { image: "local/busybox:1", command: ["sleep", "3600"] }), hasRunning(1)],
  [document("Schedule", "ticks", { cron: "*/5 * * * * *", catchUp: false, task: echo(5, true) }), hasRunning(1)],
];

/** All that NATS and a cluster hold when the engine is killed. */
async function makeLogs() {
  const world = new World({ config: CONFIG });
  world.cluster.decide = (pod) => (envOf(pod, "SLOW") === "false" ? fateOf(pod) : { type: "run" });
  for (const [each, isThere] of WORK) {
    const { error } = (await world.answerTo(world.submit(each))).data;
    if (error) throw new Error(error.message);
    do await world.advance("1s");
    while (!isThere(await world.get(each.metadata.name!)));
  }
  world.crash();
  const entries = [...world.journal.logs].flatMap(([log, all]) => all.map((entry) => ({ log, ...entry })));
  const summaries = [];
  for await (const { run } of world.bulletin.oldest(0)) summaries.push(run);
  const lines = {
    logs: entries.filter(({ log }) => log !== "lease").sort((a, b) => a.revision - b.revision),
    catalog: [...world.catalog.texts],
    summaries,
    resources: [...world.cluster.all(DEPLOYMENT), ...world.cluster.pods()],
  };
  for (const [name, values] of Object.entries(lines)) {
    // The in-memory cluster counts its uids from 1 again.
    const text = values.map((value) => `${JSON.stringify(value)}\n`).join("");
    writeFileSync(join(TARGET, `${name}.jsonl`), text.replaceAll(/"uid-(?=\d)/g, '"old-'));
  }
}

/** As `sortie up` leaves it when it is stopped for an upgrade. */
async function makeStateDirectory() {
  const [stateDir, configFile] = [join(SCRATCH, "state"), join(SCRATCH, "config.json")];
  mkdirSync(SCRATCH);
  writeFileSync(configFile, JSON.stringify(CONFIG));
  const flags = ["--state-dir", stateDir, "--config", configFile, "--port", "0", "--nats-port", "0"];
  const engine = await startSortie(["up", ...flags], { until: "leading" });
  const read = (file: string) => JSON.parse(readFileSync(join(stateDir, file), "utf8"));
  try {
    // A client that is given the URL does not note its working directory in the documents.
    const client = await connect({ natsUrl: await persist(() => read("connection.json").natsUrl) });
    for (const [each, isThere] of WORK) {
      const run = await client.submit(each);
      await persist(async () => {
        const summary = await client.get(run);
        if (!isThere(summary)) throw new Error(`Not there yet: ${JSON.stringify(summary)}`);
      }, 60_000);
    }
    await client.close();
  } finally {
    await engine.stop();
  }
  const { token, backend } = read("settings.json");
  writeFileSync(join(stateDir, "settings.json"), JSON.stringify({ token: "not-a-secret", backend }));
  for (const file of readdirSync(stateDir, { recursive: true, withFileTypes: true })) {
    const path = join(file.parentPath, file.name);
    if (file.name.startsWith("nats-server.")) rmSync(path);
    else if (file.isFile()) {
      const leak = [token, `${homedir()}/`, process.cwd(), `"${hostname()}"`].find((text) =>
        readFileSync(path).includes(text),
      );
      if (leak) throw new Error(`${path} holds ${leak === token ? "the token" : leak}`);
    }
  }
  execFileSync("tar", ["--owner=0", "--group=0", "--numeric-owner", "-czf", join(TARGET, "state.tar.gz"), "state"], {
    cwd: SCRATCH,
  });
}

if (existsSync(TARGET)) throw new Error(`${TARGET} exists, and is never made again`);
mkdirSync(TARGET);
await makeLogs();
await makeStateDirectory().finally(() => rmSync(SCRATCH, { recursive: true }));
