import { expect, onTestFinished } from "vitest";
import { apply, lengthenLog, schedule } from "../schedule/support.js";
import { Sandbox } from "../support/cli.js";
import { simulate } from "../support/world.js";

const ID = { namespace: "default", name: "old" };

simulate(
  "readers of a log that retention has cut begin at its checkpoint",
  { config: { retention: "10m" } },
  async (world) => {
    // The thread runs the compiled worker.
    const { Thread } = await import(new URL("../../dist/inspector/views/thread.js", import.meta.url).href);
    const [thread, box] = [new Thread(), new Sandbox()];
    onTestFinished(() => thread.close());
    onTestFinished(() => box.remove());
    const feed = async (after: number) =>
      thread.call("feed", "uid", Buffer.from(await world.download("commits", { ...ID, after })), true);

    await apply(world, schedule("old", { cron: "@yearly" }));
    const before = await feed(0);
    await lengthenLog(world, "old", 100);
    await world.advance("13m");
    const log = await world.download("export", ID);
    const first = JSON.parse(log.split("\n")[0]!).n;
    expect(first).toBeGreaterThan(before.records);

    expect((await feed(before.revision)).stop).toBeUndefined();
    expect(await thread.call("view", "uid", "", 0)).toMatchObject({ faults: [], travel: { moment: { n: first } } });
    expect(await box.sortie(["replay", "-", "--until", "0"], { stdin: log })).toMatchObject({
      code: 2,
      stderr: `error: This log begins at record ${first}, so --until cannot be less.\n`,
    });
    world.control("old", { type: "delete" });
    await world.settled("old");
  },
);
