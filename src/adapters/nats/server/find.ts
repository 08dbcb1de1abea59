import { existsSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { cacheDirectory } from "../../cache-directory.js";
import { isUsable } from "./version.js";

/** Gives a nats-server of 2.10 or later: from PATH, or else from the user's cache, where it puts one the first time. */
export async function findNatsServer(notify: (line: string) => void): Promise<string> {
  // A relative entry would run whatever the current directory happens to hold.
  const folders = (process.env.PATH ?? "").split(delimiter).filter(isAbsolute);
  for (const folder of folders) {
    const program = join(folder, "nats-server");
    if (existsSync(program) && (await isUsable(program))) return program;
  }

  const cached = join(cacheDirectory(), `${process.platform}-${process.arch}`, "nats-server");
  if (existsSync(cached)) return cached;
  try {
    const { install } = await import("./install.js");
    await install(cached, notify);
    return cached;
  } catch (cause) {
    throw new Error(
      `Could not get nats-server: ${(cause as Error).message.trim()}\n` +
        "Install nats-server 2.10 or later and put it on PATH: `brew install nats-server`, your system's package, " +
        "or a release from https://nats.io/download/",
      { cause },
    );
  }
}
