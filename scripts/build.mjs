import "./install.mjs";
import { spawnSync } from "node:child_process";
import { chmodSync, rmSync } from "node:fs";

// The compiler never removes the output of a source file that has gone.
rmSync("dist", { recursive: true, force: true });
const { status } = spawnSync(process.execPath, ["node_modules/typescript/bin/tsc"], { stdio: "inherit" });
if (status !== 0) process.exit(status ?? 1);
chmodSync("dist/cli/main.js", 0o755);
// Only now, since it needs what was installed above.
await import("./build-page.mjs");
