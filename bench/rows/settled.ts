import { join } from "node:path";
import { createInterface } from "node:readline";
import { findNatsServer, startNatsServer } from "../../src/adapters/nats/server/index.js";
import { agedStore, startOn } from "../rig/aged.js";
import { milliseconds, type Bench } from "../rig/bench.js";
import { goal, number, type Figure } from "../rig/report.js";
import { node, SORTIE } from "../rig/sortie.js";

const WORKS = {
  up: "`sortie up`, with its nats-server",
  nats: "That nats-server alone",
  serve: "`sortie serve`, on a nats-server that is up",
  list: "`sortie list --limit 50`",
  listOther: "`sortie list` of a namespace that has none of them",
};
type Times = Record<keyof typeof WORKS, number>;

export default async function (bench: Bench): Promise<Figure[]> {
  const count = bench.size(1_000_000);
  const [empty, aged] = [await agedStore(bench, 0), await agedStore(bench, count)];
  const samples = await bench.interleave({ empty: () => measure(bench, empty), aged: () => measure(bench, aged) });
  return (Object.keys(WORKS) as (keyof Times)[]).map((work) => ({
    work: `${WORKS[work]}, on ${number(count)} settled runs`,
    unit: "ms",
    samples: samples.aged.map((each) => each[work]),
    reference: { name: "one run", samples: samples.empty.map((each) => each[work]) },
    goals: work === "nats" ? [] : [goal.ratioAtMost(1.5)],
  }));
}

async function measure(bench: Bench, stateDir: string): Promise<Times> {
  const start = performance.now();
  const engine = await startOn(bench, stateDir);
  const up = performance.now() - start;
  const timeList = (...flags: string[]) =>
    milliseconds(() => node(SORTIE, "list", "--limit", "50", "--state-dir", stateDir, ...flags));
  const [list, listOther] = [await timeList(), await timeList("-n", "other")];
  await engine.stop("SIGTERM");
  return { up, list, listOther, ...(await timeServe(bench, stateDir)) };
}

/** Until nats-server listens, and from then until the engine leads. */
async function timeServe(bench: Bench, stateDir: string): Promise<Pick<Times, "nats" | "serve">> {
  const program = await findNatsServer(console.error);
  const natsStart = performance.now();
  const nats = await startNatsServer({ program, directory: join(stateDir, "nats"), port: 0, token: "bench" });
  bench.defer(() => nats.stop());
  const start = performance.now();
  const flags = ["--nats", nats.url, "--backend", "local", "--port", "0", "--state-dir", stateDir];
  const engine = bench.start([SORTIE, "serve", ...flags], { stdio: ["ignore", "ignore", "pipe"] });
  for await (const line of createInterface({ input: engine.process.stderr! })) if (line.includes('"leading"')) break;
  const serve = performance.now() - start;
  engine.process.stderr!.resume();
  await engine.stop("SIGTERM");
  await nats.stop();
  return { nats: start - natsStart, serve };
}
