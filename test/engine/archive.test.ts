import { expect } from "vitest";
import { aborted, sleep } from "../../src/actors/ports/clock.js";
import { ClusterError } from "../../src/actors/ports/cluster.js";
import { simulate, task, type World } from "../support/world.js";

const options = { dataStore: true, decide: () => ({ type: "run" }) as const };

/** Times a task out, on a node that serves its log only to whoever was following it by then. */
async function timeOut(world: World, follow: (signal: AbortSignal) => AsyncIterable<string>) {
  world.cluster.logs = async (_, asked) => {
    if (!asked.follow) throw new ClusterError(410, "dropped");
    return (async function* () {
      for await (const text of follow(asked.signal!)) yield Buffer.from(text);
    })();
  };
  world.submit(task("job", { timeout: "10s" }));
  const { attempts } = await world.settled("job");
  return { warnings: attempts![0]!.warnings, log: await world.download("logs", { namespace: "default", name: "job" }) };
}

simulate("a stopped pod's log is read for as long as more of it comes", options, async (world) => {
  const saved = await timeOut(world, async function* (signal) {
    for (let line = 0; line < 30 && !signal.aborted; line++) {
      yield "line\n";
      await sleep(world.clock, 3000);
    }
  });
  expect(saved).toEqual({ warnings: undefined, log: "line\n".repeat(30) });
});

simulate("one that falls silent keeps its first part, with a warning", options, async (world) => {
  const saved = await timeOut(world, async function* (signal) {
    yield "line\n";
    await aborted(signal);
  });
  expect(saved).toEqual({ warnings: [expect.stringContaining("LogsIncomplete")], log: "line\n" });
});
