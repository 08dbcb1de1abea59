import { readFileSync } from "node:fs";
import type { Browser, BrowserContextOptions, Locator, Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { eventually, Sandbox, task } from "../support/cli.js";
import { CHROMIUM, hasChromium, launch, openPage } from "./chromium.js";
import { documentOf, inspect, shell, startInspector, type Inspector } from "./support.js";

const isLeftOut = !hasChromium && process.env.CI !== "true";
if (isLeftOut)
  console.warn(`Leaving out the browser tests: there is no ${CHROMIUM}. SORTIE_TEST_CHROMIUM names another.`);

describe.skipIf(isLeftOut)("the page", { timeout: 120_000 }, () => {
  let it: Inspector;
  let browser: Browser;
  const opened: { page: Page; faults: string[] }[] = [];

  beforeAll(async () => {
    const logLinks = [
      { name: "Grafana", url: "https://grafana.example/${{ pod }}" },
      { name: "Script", url: "${{ 'java' + 'script:alert(1)' }}" },
    ];
    [it, browser] = await Promise.all([startInspector({ pools: { gpus: { size: 1 } }, logLinks }), launch()]);
  });
  afterAll(() => Promise.all([browser?.close(), it?.box.remove()]));
  afterEach(async () => {
    const pages = opened.splice(0);
    const faults = pages.flatMap((each) => each.faults);
    for (const { page } of pages) await page.context().close();
    expect(faults).toEqual([]);
  });

  async function open(hash: string, url = it.engine.inspectorUrl, options?: BrowserContextOptions) {
    opened.push(await openPage(browser, url + hash, { reducedMotion: "reduce", ...options }));
    opened.at(-1)!.page.setDefaultTimeout(45_000);
    return opened.at(-1)!;
  }
  const says = (locator: Locator, text: string | RegExp) =>
    eventually(async () => expect(await locator.innerText()).toMatch(text));
  const button = (within: Page | Locator, name: string | RegExp) => within.getByRole("button", { name, exact: true });
  const region = (page: Page, name: string | RegExp) => page.getByRole("region", { name });
  const isIn = (page: Page, state: string) => page.locator(`.state.leaf.current[data-state="${state}"]`).waitFor();
  const hasNode = (page: Page, label: string) => page.getByRole("link", { name: label, exact: true }).waitFor();

  test("submits a workflow, watches it change, approves its gate, scrubs back to a failure, and opens its log offline", async () => {
    const flaky = `if [ $SORTIE_ATTEMPT = 0 ]; then echo out of luck; exit 7; fi; echo second try; ${it.box.gate("go")}`;
    const nodes = {
      train: { task: shell(flaky, { retries: 1 }) },
      checks: { after: ["train"], workflow: { nodes: { lint: { task: shell("true") } } } },
      review: { after: ["checks"], gate: { approve: "Ship it?" } },
    };
    const { page } = await open("");
    await page.getByText("No runs yet").waitFor();
    expect(page.url()).not.toContain(it.token);
    await page.getByRole("link", { name: "Submit", exact: true }).click();
    await page.getByLabel("Document", { exact: true }).fill(JSON.stringify(documentOf("Workflow", "ship", { nodes })));
    await button(page, "Submit").click();

    await page.getByRole("link", { name: "train: Running" }).click();
    await says(page.getByLabel("Logs"), "second try");
    await button(page, "Pod").click();
    await page.getByText("Read from the cluster").waitFor();
    await page.goBack();
    await hasNode(page, "lint: Pending");
    it.box.write("go", "");
    await hasNode(page, "lint: Succeeded");
    await button(page, "Fold checks").click();
    await page.getByRole("link", { name: "lint: Succeeded" }).waitFor({ state: "detached" });

    await button(region(page, "Gate review"), "Approve").click();
    await page.getByLabel("Your name").fill("the test");
    await page.keyboard.press("Enter");
    await says(page.locator(".heading .badge"), "Succeeded");
    const signal = async () => (await it.json("/api/runs/default/ship/view?path=review")).execution.signal;
    await eventually(async () => expect(await signal()).toEqual({ approve: true, by: "the test" }));

    await button(page, /failed in train/).click();
    await hasNode(page, "review: Pending");
    await says(
      region(page, /^Event \d+/),
      /Running → BackingOff[^]*out of luck[^]*backoff in 1s[^]*attempts\[0\].active/,
    );
    await page.getByRole("link", { name: "train: Running" }).click();
    await isIn(page, "NotStarted.BackingOff");
    await page
      .locator('.wire.latest[data-from="Started.Stopping"][data-to="NotStarted.BackingOff"]')
      .waitFor({ state: "attached" });
    await page.reload();
    await isIn(page, "NotStarted.BackingOff");
    await page.keyboard.press("ArrowLeft");
    await isIn(page, "Started.Running");
    await page.keyboard.press("Home");
    await isIn(page, "NotStarted.WaitingForToken");
    await page.keyboard.press(" ");
    await page.getByText("Attempt 0", { exact: true }).first().waitFor();
    await page.keyboard.press("End");
    await isIn(page, "Terminal.Succeeded");
    await page.locator("summary", { hasText: "Attempt 0" }).click();
    await button(page, "Go to the failure").click();
    await isIn(page, "NotStarted.BackingOff");

    await it.until("ship", (summary) => summary.settled);
    const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Export log").click()]);
    const elsewhere = new Sandbox();
    try {
      const { url } = await inspect(
        elsewhere,
        elsewhere.write(download.suggestedFilename(), readFileSync(await download.path())),
      );
      const { page: offline } = await open("", url, { colorScheme: "dark" });
      await offline.getByText("Offline: ship.jsonl").waitFor();
      await hasNode(offline, "review: Succeeded");
      await button(offline, /failed in train/).click();
      await offline.getByRole("link", { name: "train: Running" }).click();
      await isIn(offline, "NotStarted.BackingOff");
      await button(offline, "Spec").click();
      await offline.getByText('"retries":').waitFor();
      expect(elsewhere.state("connection.json")).toBeUndefined();
      await offline.goto("about:blank");
    } finally {
      await elsewhere.remove();
    }
  });

  test("a lone task shows its statechart and exact outputs, and what it wrote stays text", async () => {
    const markup = "<img src=x onerror=alert(1)>";
    const script = `printf '\\033[31m%s\\n' '${markup}'; [ $SORTIE_ATTEMPT = 1 ] && echo '{"big": 9007199254740993, "whole": 3.0}' > "$SORTIE_OUTPUT"`;
    await it.run(task("lone", script, { retries: 1, inputs: { html: markup } }));
    const { page } = await open("#/runs/default/lone");
    await isIn(page, "Terminal.Succeeded");
    await says(region(page, "Outputs"), /"big": 9007199254740993,\s+"whole": 3\.0/);
    await says(region(page, "Inputs"), markup);
    await eventually(async () => expect(await page.getByLabel("Logs").innerText()).toBe(`${markup}\n`));
    await says(region(page, "Plugin state"), "pod, version 1");
    expect(await page.locator("img").count()).toBe(0);
    const links = await page.locator("a[target]").evaluateAll((all) => all.map((link) => link.getAttribute("href")));
    expect(links).toEqual(
      [1, 0].map((attempt) => expect.stringMatching(`^https://grafana.example/lone-.*-${attempt}$`)),
    );
  });

  test("an array has its causes and a heat map that works by keyboard, and is recovered", async () => {
    await it.run(
      task("grid", `[ $SORTIE_INDEX != 1 ] || exit "$CODE"`, {
        env: { CODE: "9" },
        array: { size: 4, failFast: false },
      }),
    );
    const { page } = await open("#/runs/default/grid");
    await says(page.locator(".why"), "3 succeeded; 1 exited 9 (index 1)");
    await says(region(page, "Failures by cause"), "Exit code 9");
    await page.getByRole("application").focus();
    for (const key of ["ArrowRight", "ArrowRight", "Enter"]) await page.keyboard.press(key);
    await isIn(page, "Terminal.Failed");
    await says(page.locator("h1"), "grid / shard 1");

    await button(page, "Recover run").click();
    await page.getByText("it keeps 3 and runs 1").waitFor();
    await page.getByLabel("Changes").fill('env.CODE="0"');
    await button(page, "Recover").click();
    await says(page.locator(".legend"), /1 succeeded\s+3 kept/);
  });

  test("a definition has a form, and its gates take a value and a rejection", async () => {
    const inputs = { tag: { type: "string" }, seed: { type: "int", default: 1 }, dry: false };
    const nodes = {
      size: { gate: { value: "float" } },
      ok: {
        after: ["size"],
        gate: { approve: "${{ inputs.tag }} ${{ inputs.seed }} ${{ inputs.dry }} ${{ nodes.size.outputs.value }}" },
      },
    };
    await it.json("/api/runs", documentOf("Definition", "form", { workflow: { inputs, nodes } }));
    const { page } = await open("#/submit");
    await button(page, /^form/).click();
    await page.getByLabel("tag").fill("1.10 ${{ x }}");
    await page.getByLabel("seed").fill("9007199254740993");
    await page.getByLabel("dry").selectOption("true");
    await button(page, "Run form").click();
    await button(page, "Answer").click();
    await page.getByLabel("Value (float)").fill("2.5");
    await page.keyboard.press("Enter");
    await says(region(page, "Gate ok"), "1.10 ${{ x }} 9007199254740993 true 2.5");
    await button(page, "Reject").click();
    await page.getByLabel("Reason").fill("not today");
    await page.keyboard.press("Enter");
    await says(page.locator(".why"), /Rejected.*not today/);
  });

  test("the list keeps its filters in the address, pools show who waits, and only an operator can abort", async () => {
    await it.json("/api/runs", task("holder", it.box.gate("never"), { pool: "gpus" }, { labels: { team: "a" } }));
    await it.until("holder", (summary) => summary.phase === "Running");
    const { page } = await open("#/runs?kind=Task");
    const names = (expected: string[]) =>
      eventually(async () => expect(await page.locator(".runs a.strong").allInnerTexts()).toEqual(expected));
    await page.getByLabel("Label").pressSequentially("team=a");
    await names(["holder"]);
    await it.json("/api/runs", task("waiter", "true", { pool: "gpus" }, { labels: { team: "a" } }));
    await names(["waiter", "holder"]);
    await button(page, "Pending").click();
    await page.waitForURL(/kind=Task&label=team%3Da&phase=Pending$/);
    await page.reload();
    await names(["waiter"]);
    await page.getByRole("link", { name: "Pools" }).click();
    await says(region(page, "gpus"), /1 of 1 token held[^]*holder[^]*Queue[^]*waiter/);

    const { page: viewer } = await open("", (await it.box.json(["inspect", "holder", "--read-only"])).url);
    await isIn(viewer, "Started.Running");
    expect(await viewer.getByRole("button", { name: /Abort|Pause run/ }).count()).toBe(0);
    await page.getByRole("link", { name: "holder" }).click();
    await button(page, "Abort run").click();
    await button(page, "Abort").click();
    await isIn(viewer, "Terminal.Aborted");
  });

  test("asks for a token where it has none, says when it is disconnected, and comes back", async () => {
    await it.json("/api/runs", documentOf("Schedule", "yearly", { cron: "0 0 1 1 *", task: shell("true") }));
    const { page, faults } = await open("#/runs/default/yearly", `${new URL(it.engine.inspectorUrl).origin}/`);
    await page.getByLabel("Token").fill(it.token);
    await page.keyboard.press("Enter");
    await isIn(page, "Active");
    expect(faults).toEqual([]);

    await it.engine.stop();
    await says(page.getByRole("alert"), "Disconnected");
    await isIn(page, "Active");
    await it.box.up();
    await page.getByRole("alert").waitFor({ state: "detached" });
    // The browser itself reports each request that failed meanwhile.
    expect(faults.splice(0).filter((fault) => !fault.startsWith("Failed to load resource"))).toEqual([]);
  });
});
