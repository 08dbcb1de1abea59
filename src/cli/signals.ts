import { EXIT } from "./failure.js";

const listening: AbortController[] = [];

function interrupt(): void {
  if (listening.length === 0) process.exit(EXIT.interrupted);
  for (const controller of listening.splice(0)) controller.abort();
}

/** Aborted by the next SIGINT or SIGTERM. One that nobody has asked for in this way ends the process at once. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  listening.push(controller);
  for (const name of ["SIGINT", "SIGTERM"])
    if (!process.listeners(name as "SIGINT").includes(interrupt)) process.on(name, interrupt);
  return controller.signal;
}
