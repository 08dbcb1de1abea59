import { execFile } from "node:child_process";
import { promisify } from "node:util";

export const run = promisify(execFile);

/** Whether it runs here and is 2.10 or later. An older one cannot sync a write before it acknowledges it. */
export async function isUsable(program: string): Promise<boolean> {
  const { stdout } = await run(program, ["--version"], { timeout: 30_000 }).catch(() => ({ stdout: "" }));
  const [major = 0, minor = 0] = /v(\d+)\.(\d+)/.exec(stdout)?.slice(1).map(Number) ?? [];
  return major > 2 || (major === 2 && minor >= 10);
}
