import { SYSTEM_FAILURE } from "../s3/handover.js";

// The program of the helper image: it moves files between a pod and S3.

const [command, ...args] = process.argv.slice(2);
const stop = new AbortController();

// A container's first process misses a signal that it has no handler for, so this comes before the slow import.
process.on("SIGTERM", () => {
  if (command === "checkpoint") return stop.abort();
  console.error("The store helper was stopped with its pod.");
  process.exit(SYSTEM_FAILURE);
});

// The task may run as any user.
process.umask(0);

const { run } = await import("./run.js");
process.exit(await run(command, args, stop.signal));
