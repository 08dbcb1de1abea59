import { launch, openPage, shows } from "../../test/inspector/chromium.js";
import { startAlone } from "../rig/alone.js";
import { milliseconds, type Bench } from "../rig/bench.js";
import { goal, number, type Figure } from "../rig/report.js";
import { succeeded, TRUE } from "../rig/sortie.js";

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
        const { name, accepted, finished } = sortie.submit({ ...TRUE, array: { size } });
        const url = `${sortie.inspectorUrl}#/runs/default/${name}`;
        await accepted;
        await bench.until(async () => (await sortie.get(name)).counts.succeeded >= size / 2, 100);
        const live = await open(url);
        await live.page.context().close();
        succeeded(await finished);
        await sortie.settled(name);
        const { page, ms: opened } = await open(url);
        const begun = opened + (await milliseconds(() => page.evaluate(shows("[type=range]"))));
        const indexed = begun + (await milliseconds(() => page.evaluate(shows(".position[aria-busy=false]"))));
        const scrubs: number[] = [];
        for (let scrub = 0; scrub < SCRUBS; scrub++)
          scrubs.push(await page.evaluate(`(${SCRUB})(${((scrub * 7 + 3) % SCRUBS) / SCRUBS})`));
        await page.context().close();
        await sortie.kill();

        return { opened, begun, indexed, scrubs, openedLive: live.ms };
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
      work: `${run}: open it when half is done`,
      unit: "ms",
      samples: samples.map((each) => each.openedLive),
      goals: [goal.atMost(2000)],
    },
    { work: `${run}: from opening until it can scrub`, unit: "s", samples: samples.map((each) => each.begun / 1000) },
    {
      work: `${run}: and until it can scrub to the end`,
      unit: "s",
      samples: samples.map((each) => each.indexed / 1000),
    },
    { work: `${run}: scrub`, unit: "ms", samples: samples.flatMap((each) => each.scrubs), goals: [goal.atMost(200)] },
    {
      work: `${run}: slowest of ${SCRUBS} scrubs`,
      unit: "ms",
      samples: samples.map((each) => Math.max(...each.scrubs)),
    },
  ];
}
