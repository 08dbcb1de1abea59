import { setTimeout as delay } from "node:timers/promises";
import { startAlone } from "../rig/alone.js";
import { milliseconds, perSecond, type Bench } from "../rig/bench.js";
import { goal, number, type Figure } from "../rig/report.js";
import { succeeded, TRUE } from "../rig/sortie.js";

export default async function (bench: Bench): Promise<Figure[]> {
  const size = bench.size(50_000);
  const sortie = await startAlone(bench);
  const { origin, searchParams } = new URL(sortie.inspectorUrl);
  const headers = { authorization: `Bearer ${searchParams.get("token")}` };

  // They ask what the page asks, as often. Real browsers would take the engine's cores, which viewers' machines do not.
  const watch = async (path: string, pauseMs: number, isOver: () => boolean) => {
    while (!isOver()) {
      const response = await fetch(`${origin}/api/${path}`, { headers });
      const body = await response.text();
      if (!response.ok) throw new Error(body);
      await delay(pauseMs);
    }
  };
  const rate = (isWatched: boolean) => async () => {
    let isOver = false;
    let pages: Promise<unknown> | undefined;
    const run = sortie.submit({ ...TRUE, array: { size } });
    const view = `runs/default/${run.name}/view`;
    const ms = await milliseconds(async () => {
      await run.accepted;
      const views = [...Array(5).fill(view), ...[1, 2, 3].map((index) => `${view}?path=${index}`)];
      const open = () => [
        ...views.map((path) => watch(path, 500, () => isOver)),
        ...["runs", "pools"].map((path) => watch(path, 1000, () => isOver)),
      ];
      if (isWatched) pages = Promise.all(open()).catch(bench.fail);
      succeeded(await run.finished);
    });
    isOver = true;
    await Promise.all([pages, sortie.settled(run.name)]);
    return perSecond(size, ms);
  };
  const { watched, alone } = await bench.interleave({ watched: rate(true), alone: rate(false) });
  return [
    {
      work: `Engine alone, ${number(size)} shards, with ten pages open`,
      unit: "shards/s",
      samples: watched,
      reference: { name: "with none", samples: alone },
      goals: [goal.ratioAtLeast(0.9)],
    },
  ];
}
