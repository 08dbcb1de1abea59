// Makes the images in docs/images. With a directory, it instead puts every view there, in both themes, to look over.
import { mkdirSync } from "node:fs";
import { launch } from "../../test/inspector/chromium.js";
import { startDemo } from "./demo.js";
import { open, shootBothThemes, VIEWS } from "./views.js";

const [directory] = process.argv.slice(2);
const DOCS = { inspector: "task-past", "inspector-workflow": "workflow", "inspector-array": "array-past" };

const browser = await launch();
const demo = await startDemo();
try {
  await (directory ? shootAll() : shootDocs());
} finally {
  await Promise.all([browser.close(), demo.stop()]);
}

async function shootDocs() {
  await demo.fill();
  for (const [name, view] of Object.entries(DOCS)) {
    const page = await open(browser, demo.url, VIEWS[view]!);
    await page.screenshot({ path: `docs/images/${name}.png` });
  }
}

async function shootAll() {
  mkdirSync(directory!, { recursive: true });
  const shoot = async (name: string, url: string, view: (typeof VIEWS)[string]) =>
    shootBothThemes(await open(browser, url, view), `${directory}/${name}`);
  await shoot("runs-none", demo.url, ["/runs"]);
  await shoot("pools-idle", demo.url, ["/pools"]);
  await shoot("sign-in", `${new URL(demo.url).origin}/`, ["/runs"]);
  await demo.fill();
  await shoot("offline", await demo.offline("release-41"), ["/"]);
  for (const [name, view] of Object.entries(VIEWS)) await shoot(name, demo.url, view);
}
