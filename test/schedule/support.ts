import { envOf } from "../support/fates.js";
import { idOf, type World } from "../support/world.js";

export const TIMED = { image: "local/busybox:1", env: { AT: "${{ run.scheduledTime }}" } };

export function schedule(run: string, spec: object, metadata: object = {}) {
  const what = "ref" in spec || "workflow" in spec ? {} : { task: TIMED };
  return {
    apiVersion: "sortie.dev/v1",
    kind: "Schedule",
    metadata: { ...idOf(run), ...metadata },
    spec: { ...what, ...spec },
  };
}

/** Gives the answer's data. */
export const apply = async (world: World, document: object) => (await world.answerTo(world.submit(document))).data;
export const command = async (world: World, run: string, body: object) =>
  (await world.answerTo(world.control(run, body))).data;

/** Notes each pod's `AT`, and how many ran at once. Each takes that long. */
export function watchPods(world: World, takes: string | number = 0) {
  const seen = { times: [] as string[], mostAtOnce: 0, takes };
  world.cluster.decide = (pod) => {
    seen.times.push(envOf(pod, "AT")!);
    const running = world.cluster.pods().filter((each) => each.status?.phase === "Running").length;
    seen.mostAtOnce = Math.max(seen.mostAtOnce, running + 1);
    return seen.takes ? world.runsFor(seen.takes) : { type: "succeed" };
  };
  return seen;
}

export const advanceTo = (world: World, time: string) => world.advance(Date.parse(time) - world.now);

/** With no engine, time passes at no cost. */
export async function outage(world: World, until: string) {
  world.crash();
  await advanceTo(world, until);
  world.start();
  await world.leader();
}

/** `HH:MM` of each. */
export const clockTimes = (times: string[]) => times.map((time) => time.slice(11, 16));

/** By pausing and resuming, which gives a record each. */
export async function lengthenLog(world: World, name: string, records: number) {
  for (let sent = 0; sent < records; sent++) world.control(name, { type: sent % 2 ? "resume" : "pause" });
  await world.until(() => world.inbox.held.size === 0);
  await world.advance("1s");
}
