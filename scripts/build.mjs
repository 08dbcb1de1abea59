import "./install.mjs";
import { spawnSync } from "node:child_process";
import { rmSync } from "node:fs";

// The compiler never removes the output of a source file that has gone.
rmSync("dist", { recursive: true, force: true });
const { status } = spawnSync(process.execPath, ["node_modules/typescript/bin/tsc"], { stdio: "inherit" });
if (status !== 0) process.exit(status ?? 1);
// Only now, since they need what was installed above.
await Promise.all([import("./build-page.mjs"), import("./build-command.mjs")]);
