import { launch, openPage, shows } from "../../test/inspector/chromium.js";
import { agedStore, startOn } from "../rig/aged.js";
import { milliseconds, type Bench } from "../rig/bench.js";
import { goal, number, type Figure } from "../rig/report.js";

const ROW = ".runs tbody tr";

export default async function (bench: Bench): Promise<Figure[]> {
  const count = bench.size(100_000);
  const { inspectorUrl } = await startOn(bench, await agedStore(bench, count));
  const browser = await launch();
  bench.defer(() => browser.close());
  const { page } = await openPage(browser, inspectorUrl);

  /** The pause lets the server's shared answer go stale, so that each sample asks the engine. */
  const after = (act: () => Promise<unknown>) => async () => {
    await page.goto(new URL("#/pools", page.url()).href);
    await page.reload();
    await page.waitForTimeout(5200);
    return milliseconds(() => act().then(() => page.evaluate(shows(ROW))));
  };
  const go = (filters: string) => after(() => page.evaluate(`location.hash = "#/runs?${filters}"`));
  // Only the oldest run of all has this name.
  const oldest = go("text=run-1");
  const cold = await bench.guard(oldest());
  const samples = await bench.interleave(
    {
      "from another view": go(""),
      "with the page's own loading": after(() => page.goto(inspectorUrl, { waitUntil: "commit" })),
      "with filters that every run passes": go("namespace=default&phase=Succeeded&kind=Task"),
      "with a filter that few pass": go("text=777"),
      "with a filter that only the oldest passes": oldest,
    },
    { warmUp: 0 },
  );
  const work = `Inspector, ${number(count)} runs: the list's first page`;
  return [
    ...Object.entries(samples).map(([how, each]): Figure => ({
      work: `${work}, ${how}`,
      unit: "ms",
      samples: each,
      goals: [goal.atMost(300)],
    })),
    { work: `${work}, of an engine's first search through them all`, unit: "ms", samples: [cold] },
  ];
}
