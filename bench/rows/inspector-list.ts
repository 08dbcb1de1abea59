import { launch, openPage, shows } from "../../test/inspector/chromium.js";
import { startAlone } from "../rig/alone.js";
import { milliseconds, type Bench } from "../rig/bench.js";
import { goal, number, type Figure } from "../rig/report.js";
import { TRUE } from "../rig/sortie.js";

const BATCH = 5000;

export default async function (bench: Bench): Promise<Figure[]> {
  const count = bench.size(100_000);
  const sortie = await startAlone(bench);
  for (let left = count; left > 0; left -= BATCH) await bench.guard(sortie.timeRuns(Math.min(left, BATCH), TRUE));
  const browser = await launch();
  bench.defer(() => browser.close());
  const { page } = await openPage(browser, sortie.inspectorUrl);

  /** The pause lets the server's shared answer go stale, so that each sample asks the engine. */
  const after = (act: () => Promise<unknown>) => async () => {
    await page.goto(new URL("#/machines/pool", page.url()).href);
    await page.reload();
    await page.waitForTimeout(5500);
    return milliseconds(() => act().then(() => page.evaluate(shows(".runs tbody tr"))));
  };
  const { shown, loaded } = await bench.interleave({
    shown: after(() => page.evaluate(`location.hash = "#/runs"`)),
    loaded: after(() => page.goto(sortie.inspectorUrl, { waitUntil: "commit" })),
  });
  const work = `Inspector, ${number(count)} runs: the list's first page`;
  return [
    { work: `${work}, from another view`, unit: "ms", samples: shown, goals: [goal.atMost(300)] },
    { work: `${work}, with the page's own loading`, unit: "ms", samples: loaded, goals: [goal.atMost(300)] },
  ];
}
