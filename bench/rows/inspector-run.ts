import { readFileSync } from "node:fs";
import { launch, openPage, shows } from "../../test/inspector/chromium.js";
import { startAlone, startLiveShards } from "../rig/alone.js";
import { milliseconds, type Bench } from "../rig/bench.js";
import { goal, number, type Figure } from "../rig/report.js";
import { TRUE } from "../rig/sortie.js";

const SCRUBS = 20;

/** Runs in the page: from moving the slider until that moment has been drawn. */
const SCRUB = `async (share) => {
  const slider = document.querySelector("[type=range]");
  const heading = () => document.querySelector(".moment h2")?.textContent;
  const [before, start] = [heading(), performance.now()];
  Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.call(slider, Math.round(slider.max * share));
  slider.dispatchEvent(new Event("input", { bubbles: true }));
  while (heading() === before) await new Promise(requestAnimationFrame);
  await new Promise((drawn) => setTimeout(drawn));
  return performance.now() - start;
}`;

export default async function (bench: Bench): Promise<Figure[]> {
  const size = bench.size(100_000);
  const browser = await launch();
  bench.defer(() => browser.close());

  /** In a new window, with nothing cached there or on the server. */
  const open = async (url: string) => {
    const { page } = await openPage(browser, "about:blank");
    page.setDefaultTimeout(0);
    const ms = await milliseconds(async () => {
      await page.goto(url, { waitUntil: "commit" });
      await page.evaluate(shows(".heat-map [role=application]"));
    });
    return { page, ms };
  };

  const { samples } = await bench.interleave(
    {
      async samples() {
        const sortie = await startAlone(bench);
        const residentMb = () =>
          Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${sortie.child.process.pid}/status`, "utf8"))![1]) / 1024;
        const { name } = await sortie.run({ ...TRUE, array: { size } });
        await sortie.settled(name);
        const before = residentMb();
        const { page, ms: opened } = await open(`${sortie.inspectorUrl}#/runs/default/${name}`);
        const indexed = opened + (await milliseconds(() => page.evaluate(shows("[type=range]"))));
        const scrubs: number[] = [];
        for (let scrub = 0; scrub < SCRUBS; scrub++)
          scrubs.push(await page.evaluate(`(${SCRUB})(${((scrub * 7 + 3) % SCRUBS) / SCRUBS})`));
        const memory = residentMb() - before;
        await page.context().close();
        await sortie.kill();

        const busy = await startAlone(bench);
        const live = await open(
          `${busy.inspectorUrl}#/runs/default/${(await startLiveShards(bench, busy, size)).name}`,
        );
        await live.page.context().close();
        await busy.kill();
        return { opened, indexed, scrubs, memory, openedLive: live.ms };
      },
    },
    { warmUp: 0 },
  );
  const run = `Inspector, ${number(size)} shards`;
  return [
    {
      work: `${run}: open a settled run`,
      unit: "ms",
      samples: samples.map((each) => each.opened),
      goals: [goal.atMost(2000)],
    },
    {
      work: `${run}: open with all running`,
      unit: "ms",
      samples: samples.map((each) => each.openedLive),
      goals: [goal.atMost(2000)],
    },
    { work: `${run}: from opening until it can scrub`, unit: "s", samples: samples.map((each) => each.indexed / 1000) },
    { work: `${run}: scrub`, unit: "ms", samples: samples.flatMap((each) => each.scrubs), goals: [goal.atMost(200)] },
    {
      work: `${run}: slowest of ${SCRUBS} scrubs`,
      unit: "ms",
      samples: samples.map((each) => Math.max(...each.scrubs)),
    },
    { work: `${run}: memory for time travel`, unit: "MB", samples: samples.map((each) => each.memory) },
  ];
}
