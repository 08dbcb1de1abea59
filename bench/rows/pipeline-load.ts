import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pino } from "pino";
import { loadRun } from "../../src/actors/host/load.js";
import { Connection } from "../../src/adapters/nats/connection.js";
import { NatsJournal } from "../../src/adapters/nats/journal.js";
import { startAlone } from "../rig/alone.js";
import { milliseconds, type Bench } from "../rig/bench.js";
import { startPipelines } from "../rig/pipelines.js";
import { goal, number, type Figure } from "../rig/report.js";

const COMMANDS_AT_ONCE = 500;

export default async function (bench: Bench): Promise<Figure[]> {
  const events = bench.size(100_000);
  const sortie = await startAlone(bench);
  await bench.guard(startPipelines(bench, sortie, ["new", "old"]));

  const { natsUrl } = JSON.parse(readFileSync(join(sortie.stateDir, "connection.json"), "utf8"));
  const connection = await Connection.open(natsUrl, "bench");
  bench.defer(() => connection.close());
  const ports = { journal: new NatsJournal(connection, bench.fail), logger: pino({ level: "warn" }) };
  const load = async (name: string, kind?: string) =>
    (await loadRun(ports, { namespace: sortie.namespace, name, kind }))!.run;

  for (let length = 0; length < events; length = (await load("old", "Pipeline")).length) {
    for (let sent = 0; sent < Math.min(COMMANDS_AT_ONCE, events); sent++)
      sortie.nats.publish(
        `sortie.control.${sortie.namespace}.old`,
        JSON.stringify({ type: "scale", parallelism: 1 + (sent % 2) }),
      );
    await sortie.nats.flush();
    await bench.until(async () => (await connection.manager.streams.info("SORTIE_INBOX")).state.messages === 0, 50);
  }

  // The engine publishes events more slowly than it takes these commands, and a load has to find those that are left.
  let published = -1;
  await bench.until(async () => {
    const before = published;
    published = (await connection.manager.streams.info("SORTIE_EVENTS")).state.last_seq;
    return published === before;
  }, 1000);

  const time = (name: string) => () => milliseconds(() => load(name, "Pipeline"));
  const { old, fresh } = await bench.interleave({ old: time("old"), fresh: time("new") }, { each: 20 });
  const whole = [await bench.guard(milliseconds(() => load("old")))];
  const work = `Loading a pipeline with ${number(events)} past events`;
  return [
    { work, unit: "ms", samples: old, reference: { name: "a new one", samples: fresh }, goals: [goal.atMostMore(10)] },
    { work: `${work}, without its checkpoints`, unit: "ms", samples: whole },
  ];
}
