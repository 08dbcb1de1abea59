import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { AWAIT_HANDLER, PROGRAM, SYSTEM_FAILURE } from "../s3/handover.js";

// The program of the helper image: it moves files between a pod and S3.

const [command, ...args] = process.argv.slice(2);
const stop = new AbortController();

// A container's first process misses a signal that it has no handler for. So a helper takes another title once it has
// one, and its preStop hook holds the signal back until then.
if (command === AWAIT_HANDLER) {
  while (readFileSync("/proc/1/cmdline", "utf8").includes(PROGRAM)) await sleep(50);
  process.exit();
}
process.on("SIGTERM", () => {
  if (command === "checkpoint") return stop.abort();
  console.error("The store helper was stopped with its pod.");
  process.exit(SYSTEM_FAILURE);
});
process.title = `sortie-${command}`;

// The task may run as any user.
process.umask(0);

const { run } = await import("./run.js");
process.exit(await run(command, args, stop.signal));
