import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Connection } from "../../src/adapters/nats/connection.js";
import { STREAMS, SUBJECTS } from "../../src/adapters/nats/subjects.js";
import { many, milliseconds, type Bench } from "../rig/bench.js";
import { goal, number, type Figure } from "../rig/report.js";
import { node, SORTIE, startSortie, TRUE } from "../rig/sortie.js";

export default async function (bench: Bench): Promise<Figure[]> {
  const count = bench.size(1_000_000);
  const [empty, aged] = [await storeWith(bench, 0), await storeWith(bench, count)];
  const samples = await bench.interleave({ empty: () => measure(bench, empty), aged: () => measure(bench, aged) });
  const works = { up: "`sortie up`, with its nats-server", list: "`sortie list --limit 50`" };
  return (["up", "list"] as const).map((work) => ({
    work: `${works[work]}, on ${number(count)} settled runs`,
    unit: "ms",
    samples: samples.aged.map((each) => each[work]),
    reference: { name: "one run", samples: samples.empty.map((each) => each[work]) },
    goals: [goal.ratioAtMost(1.5)],
  }));
}

/** Each copy of the one real run has its summary, its last event and its last commit, so NATS has all their subjects. */
async function storeWith(bench: Bench, copies: number): Promise<string> {
  const sortie = await startSortie(bench);
  const { name, uid } = await bench.guard(sortie.run(TRUE));
  await sortie.settled(name);
  const { natsUrl } = JSON.parse(readFileSync(join(sortie.stateDir, "connection.json"), "utf8"));
  const connection = await Connection.open(natsUrl, "bench");
  for (const [stream, subjectOf] of [
    [STREAMS.log, (run: string) => SUBJECTS.log(`run.default.${run}`)],
    [STREAMS.events, (run: string) => SUBJECTS.events("default", run)],
    [STREAMS.summaries, (run: string) => SUBJECTS.summary("default", run)],
  ] as const) {
    const text = (await connection.manager.streams.getMessage(stream, { last_by_subj: subjectOf(name) })).string();
    let made = 0;
    await many(copies, () => {
      const copy = `copy-${made++}`;
      const ownUid = uid.slice(0, -12) + String(made).padStart(12, "0");
      return connection.jetStream.publish(subjectOf(copy), text.replaceAll(name, copy).replaceAll(uid, ownUid));
    });
  }
  await connection.close();
  await sortie.child.stop("SIGTERM");
  return sortie.stateDir;
}

async function measure(bench: Bench, stateDir: string): Promise<{ up: number; list: number }> {
  const ready = join(stateDir, "connection.json");
  rmSync(ready, { force: true });
  const engine = bench.start([SORTIE, "up", "--state-dir", stateDir], { stdio: "ignore" });
  const up = await milliseconds(() => bench.until(async () => existsSync(ready)));
  const list = await milliseconds(() => node(SORTIE, "list", "--limit", "50", "--state-dir", stateDir));
  await engine.stop("SIGTERM");
  return { up, list };
}
