import { randomBytes } from "node:crypto";
import { chmodSync, mkdirSync, readdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describeSystemError, SortieError } from "../../client/errors.js";

export function makeStateDirectory(stateDir: string): void {
  try {
    mkdirSync(stateDir, { recursive: true, mode: 0o700 });
    // A directory that holds other things, such as /tmp, is not ours to close.
    if (readdirSync(stateDir).length === 0) chmodSync(stateDir, 0o700);
  } catch (error) {
    const cause = (error as NodeJS.ErrnoException).code === "EEXIST" ? "it is a file" : describeSystemError(error);
    const cure = "Choose another with --state-dir or SORTIE_STATE_DIR.";
    throw new SortieError("Invalid", `Cannot use ${stateDir} as the state directory: ${cause}. ${cure}`);
  }
}

/** For the owner's eyes only. A reader sees all of it or none, also after a power cut. */
export function writeState(stateDir: string, file: string, value: object): void {
  const draft = join(stateDir, `${file}.${process.pid}.tmp`);
  writeFileSync(draft, `${JSON.stringify(value, null, 2)}\n`, { mode: 0o600, flush: true });
  renameSync(draft, join(stateDir, file));
}

export function newToken(): string {
  return randomBytes(24).toString("hex");
}
