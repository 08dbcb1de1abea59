import { EventEmitter, once } from "node:events";
import { readFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { RUN_LABEL, type Pod } from "../../src/spec/kubernetes.js";
import { milliseconds, type Bench } from "../rig/bench.js";
import { startKubernetes } from "../rig/kubernetes.js";
import { startReplicated } from "../rig/replicas.js";
import { goal, number, type Figure } from "../rig/report.js";
import { succeeded, TRUE } from "../rig/sortie.js";

const BYSTANDER_PAUSE_MS = 1000;

/** Creating the pods takes minutes, so one array serves all three measurements. */
export default async function (bench: Bench): Promise<Figure[]> {
  const size = bench.size(100_000);
  const kubernetes = await startKubernetes(bench);
  const { first, startReplica, sortie } = await startReplicated(bench, kubernetes);
  let engine = first;
  await sortie.timeRuns(bench.size(100), TRUE);

  const array = sortie.submit({ ...TRUE, command: ["sleep", "infinity"], array: { size, parallelism: size } });
  const shards = `${kubernetes.pods}?labelSelector=${RUN_LABEL}=${array.name}`;
  const created = new EventEmitter();
  await kubernetes.watch(
    kubernetes.pods,
    (pod) => created.emit(pod.metadata.labels[RUN_LABEL]),
    `${RUN_LABEL}!=${array.name}`,
  );
  const waits: number[] = [];
  do {
    await delay(BYSTANDER_PAUSE_MS, undefined, { signal: bench.signal });
    const { name, finished } = sortie.submit(TRUE);
    waits.push(await bench.guard(milliseconds(() => once(created, name))));
    void finished.then(succeeded).catch(bench.fail);
  } while ((await kubernetes.podRequests("POST")) < size + waits.length + bench.size(100));

  const resident = () =>
    Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${engine.process.pid}/status`, "utf8"))![1]) * 1024e-6;
  const memory = [resident()];
  const pods: Pod[] = (await kubernetes.cluster.api.get(`${shards}&limit=${bench.settings.repeat}`)).items;
  let ended = 0;
  async function restart() {
    await engine.stop("SIGKILL");
    await kubernetes.writeStatus(pods[ended++]!, { type: "succeed" });
    const ms = await milliseconds(async () => {
      engine = startReplica();
      await Promise.all([sortie.run(TRUE), sortie.untilSucceeded(array.name, ended)]);
    });
    memory.push(resident());
    return ms / 1000;
  }
  const { restarts } = await bench.interleave({ restarts: restart }, { warmUp: 0 });

  const work = `${number(size)} live shards`;
  return [
    {
      work: `${work}: one task to its pod, while they are created`,
      unit: "ms",
      samples: waits,
      goals: [goal.atMost(250)],
    },
    {
      work: `${work}: the peak resident memory of any engine`,
      unit: "MB",
      samples: [Math.max(...memory)],
      goals: [goal.atMost(1000)],
    },
    { work: `${work}: from a restart to a shard's result`, unit: "s", samples: restarts, goals: [goal.atMost(10)] },
  ];
}
