import type { Browser, Page } from "playwright-core";
import { charts } from "../../src/inspector/chart.js";
import { openPage } from "../../test/inspector/chromium.js";

const click = (name: string | RegExp) => (page: Page) => page.getByRole("button", { name }).first().click();

/** Where each view is, and what to do there first. */
export const VIEWS: Record<string, [hash: string, act?: (page: Page) => Promise<unknown>]> = {
  runs: ["/runs"],
  "runs-empty": ["/runs?text=nothing"],
  task: ["/runs/default/fit-ranker"],
  "task-past": ["/runs/default/fit-ranker?tab=events", click(/failed/)],
  "task-pod": ["/runs/default/fit-ranker?tab=pod"],
  "task-timeline": ["/runs/default/fit-ranker?tab=timeline"],
  "task-spec": ["/runs/default/fit-ranker?tab=spec"],
  "task-waiting": ["/runs/default/embed-catalog"],
  array: ["/runs/default/resize-photos"],
  "array-past": ["/runs/default/resize-photos?at=2100"],
  "array-events": ["/runs/default/resize-photos?at=2100&tab=events&show=statechart"],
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
  "submit-refused": [
    "/submit",
    async (page) => {
      const editor = page.getByLabel("Document", { exact: true });
      await editor.fill((await editor.inputValue()).replace("command:", "comand:"));
      await page.getByRole("button", { name: "Submit", exact: true }).click();
    },
  ],
  abort: ["/runs/default/release-42", click("Abort run")],
  share: ["/runs/default/release-42", click("Share")],
  unreached: ["/runs/default/release-42?path=deploy"],
  "no-page": ["/nowhere"],
  disconnected: [
    "/runs/default/embed-catalog",
    async (page) => {
      await page.locator(".statechart svg").waitFor();
      await page.context().setOffline(true);
      await page.getByRole("alert").waitFor();
    },
  ],
  ...Object.fromEntries(charts().map(({ id }) => [`machine-${id}`, [`/machines/${id}`]])),
};

export async function open(browser: Browser, url: string, [hash, act]: (typeof VIEWS)[string]): Promise<Page> {
  const { page, faults } = await openPage(browser, `${url}#${hash}`, { reducedMotion: "reduce" });
  await page.locator("main > *").first().waitFor();
  if ((await page.locator(".scrubber").count()) > 0) await page.locator(".position[aria-busy=false]").waitFor();
  await act?.(page);
  await page.mouse.move(0, 0);
  await page.waitForTimeout(1200);
  // Some views are of a request that failed, which the browser reports by itself.
  for (const fault of faults) if (!fault.startsWith("Failed to load resource")) console.error(hash, fault);
  return page;
}

export async function shootBothThemes(page: Page, stem: string) {
  // The scrubber stays at the window's foot, so the window grows instead of the picture.
  await page.setViewportSize({ width: 1440, height: await page.evaluate<number>("document.body.scrollHeight") });
  for (const colorScheme of ["light", "dark"] as const) {
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: `${stem}-${colorScheme}.png` });
  }
  await page.context().close();
}
