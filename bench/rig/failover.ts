import { setTimeout as delay } from "node:timers/promises";
import type { Pod } from "../../src/spec/kubernetes.js";
import { envOf } from "../../test/support/fates.js";
import { many, type Bench } from "./bench.js";
import { startKubernetes } from "./kubernetes.js";
import { startReplicated } from "./replicas.js";
import { goal, number, type Figure } from "./report.js";
import { TRUE } from "./sortie.js";

const SLEEP = { ...TRUE, command: ["sleep", "infinity"] };
/** For the list that follows a take-over, and so that the blow does not always fall at one point of the lease. */
const CALM_MS = 3000;
const GOALS = { SIGKILL: 5, SIGTERM: 1 };

export async function failOver(bench: Bench, shape: "one array" | "separate runs"): Promise<Figure[]> {
  const size = bench.size(10_000);
  const total = size + 2 * (bench.settings.repeat + 1);
  const kubernetes = await startKubernetes(bench);
  const { first, startReplica, sortie } = await startReplicated(bench, kubernetes);
  let leader = first;

  const pods: Pod[] = [];
  const stopWatching = await kubernetes.watch(kubernetes.pods, (pod, type) => type === "ADDED" && pods.push(pod));
  const specs =
    shape === "one array" ? [{ ...SLEEP, array: { size: total, parallelism: total } }] : Array(total).fill(SLEEP);
  const names = specs.map((spec) => sortie.submit(spec).name);
  await bench.guard(bench.until(async () => pods.length === total, 100));
  stopWatching();
  const toStart = [...pods];
  await many(total, () => kubernetes.writeStatus(toStart.pop()!, { type: "run" }));
  await many(names.length, (): Promise<void> => {
    const name = names.pop()!;
    return bench.until(async () => (await sortie.get(name)).counts.pending === 0, 100);
  });

  let ended = 0;
  async function round(signal: keyof typeof GOALS) {
    const standby = startReplica();
    await standby.says("standing by");
    await delay(CALM_MS + Math.random() * 1000);
    // The last of the list, which is in the order of names, and so the worst case.
    const pod = pods.sort((a, b) => (a.metadata.name! < b.metadata.name! ? -1 : 1)).pop()!;
    const start = performance.now();
    const seconds = (work: Promise<unknown>) => work.then(() => (performance.now() - start) / 1000);
    const all = seconds(standby.says("every live run is taken over"));
    const [stopping, stopped] = [leader.says("Stopping"), leader.stop(signal)];
    await Promise.race([stopping, stopped]);
    const count = shape === "one array" ? ++ended : 1;
    const [submission, ending] = await Promise.all([
      seconds(sortie.run(TRUE)),
      seconds(
        kubernetes
          .writeStatus(pod, { type: "succeed" })
          .then(() => sortie.untilSucceeded(envOf(pod, "SORTIE_RUN")!, count)),
      ),
    ]);
    await stopped;
    leader = standby;
    return { submission, ending, all: await all };
  }

  const rounds = await bench.interleave({ SIGKILL: () => round("SIGKILL"), SIGTERM: () => round("SIGTERM") });
  return (["SIGKILL", "SIGTERM"] as const).flatMap((signal) => {
    const figure = (what: string, part: "submission" | "ending" | "all"): Figure => ({
      work: `Fail-over, ${number(size)} live in ${shape}: ${signal} to ${what}`,
      unit: "s",
      samples: rounds[signal].map((each) => each[part]),
      goals: part === "all" ? [] : [goal.atMost(GOALS[signal])],
    });
    return [
      figure("a new task's result", "submission"),
      figure("the result of a pod that ended", "ending"),
      figure("the last run's claim", "all"),
    ];
  });
}
