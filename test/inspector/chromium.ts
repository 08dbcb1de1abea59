import { existsSync } from "node:fs";
import { chromium, type Browser, type BrowserContextOptions } from "playwright-core";

export const CHROMIUM = process.env.SORTIE_TEST_CHROMIUM ?? "/usr/bin/chromium";
export const hasChromium = existsSync(CHROMIUM);

/** It can resolve no name, so nothing that it does leaves the machine. */
export function launch(): Promise<Browser> {
  const args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"];
  return chromium.launch({ executablePath: CHROMIUM, args });
}

/** A laptop's window. `faults` collects each console error, uncaught exception and request to another origin. */
export async function openPage(browser: Browser, url: string, options: BrowserContextOptions = {}) {
  const context = await browser.newContext({ viewport: { width: 1440, height: 820 }, locale: "en-US", ...options });
  const page = await context.newPage();
  const faults: string[] = [];
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("request", (request) => {
    if (new URL(request.url()).origin !== new URL(url).origin) faults.push(`a request to ${request.url()}`);
  });
  await page.goto(url);
  return { page, faults };
}

/** A script that ends once the page has drawn such an element. Playwright's own waits look too seldom for timing. */
export function shows(selector: string): string {
  return `(async () => {
    while (!document.querySelector(${JSON.stringify(selector)})) await new Promise((again) => setTimeout(again, 5));
    await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
  })()`;
}
