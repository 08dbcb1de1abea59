import type { Browser, Page } from "playwright-core";
import { openPage } from "../../test/inspector/chromium.js";

const click = (name: string | RegExp) => (page: Page) => page.getByRole("button", { name }).first().click();

/** Where each view is, and what to do there first. */
export const VIEWS: Record<string, [hash: string, act?: (page: Page) => Promise<unknown>]> = {
  runs: ["/runs"],
  "runs-empty": ["/runs?text=nothing"],
  task: ["/runs/default/fit-ranker"],
  "task-past": ["/runs/default/fit-ranker?tab=events", click(/failed/)],
  "task-pod": ["/runs/default/fit-ranker?tab=pod"],
  "task-waiting": ["/runs/default/embed-catalog"],
  array: ["/runs/default/resize-photos"],
  "array-past": ["/runs/default/resize-photos?at=2100"],
  shard: ["/runs/default/resize-photos?path=77"],
  workflow: ["/runs/default/release-42"],
  "workflow-past": ["/runs/default/release-42", click(/failed in train/)],
  "workflow-failed": ["/runs/default/release-41"],
  "workflow-chart": ["/runs/default/release-41?show=statechart"],
  gate: ["/runs/default/release-42?path=review"],
  approve: ["/runs/default/release-42", click("Approve")],
  recover: ["/runs/default/release-41", click("Recover run")],
  schedule: ["/runs/default/refresh-index"],
  pipeline: ["/runs/default/thumbnails"],
  missing: ["/runs/default/absent"],
  pools: ["/pools"],
  submit: ["/submit"],
  "submit-form": ["/submit?definition=release"],
  machines: ["/machines/array"],
};

export async function shoot(
  browser: Browser,
  url: string,
  view: string,
  colorScheme: "light" | "dark",
  path: string,
  fullPage = false,
) {
  const [hash, act] = VIEWS[view]!;
  const { page, faults } = await openPage(browser, `${url}#${hash}`, { colorScheme, reducedMotion: "reduce" });
  await page.locator("main > *").first().waitFor();
  await act?.(page);
  await page.mouse.move(0, 0);
  await page.waitForTimeout(1200);
  // The scrubber stays at the window's foot, so the window grows instead of the picture.
  if (fullPage)
    await page.setViewportSize({ width: 1440, height: await page.evaluate<number>("document.body.scrollHeight") });
  await page.screenshot({ path });
  await page.context().close();
  if (faults.length > 0 && view !== "missing") console.error(view, faults);
}
