// Installs the lock file's packages where some are missing or of another version, so that a fresh clone needs no step
// of its own before `npm start` or `npm test`.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";

const read = (file) => (existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : {});
const isMissing = ([path, { version, optional }]) =>
  path !== "" && !optional && read(`${path}/package.json`).version !== version;

if (Object.entries(read("package-lock.json").packages).some(isMissing)) {
  console.error("Installing dependencies");
  // The flags override what an outer npm hands down, as in `npm pack --dry-run`. Scripts would lead back here.
  const command = "npm install --no-save --ignore-scripts --include=dev --no-global --no-dry-run --no-json --no-fund";
  const { status } = spawnSync(command, { shell: true, stdio: ["ignore", 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}
