// Makes the images in docs/images. With a directory, it instead puts every view there, in both themes, to look over.
import { mkdirSync } from "node:fs";
import { launch } from "../../test/inspector/chromium.js";
import { startDemo } from "./demo.js";
import { shoot, VIEWS } from "./views.js";

const [directory] = process.argv.slice(2);
const DOCS = { inspector: "task-past", "inspector-workflow": "workflow", "inspector-array": "array-past" };

const browser = await launch();
const demo = await startDemo();
try {
  if (directory) mkdirSync(directory, { recursive: true });
  else
    for (const [name, view] of Object.entries(DOCS))
      await shoot(browser, demo.url, view, "light", `docs/images/${name}.png`);
  for (const view of directory ? Object.keys(VIEWS) : []) {
    for (const theme of ["light", "dark"] as const)
      await shoot(browser, demo.url, view, theme, `${directory}/${view}-${theme}.png`, true);
  }
} finally {
  await Promise.all([browser.close(), demo.stop()]);
}
