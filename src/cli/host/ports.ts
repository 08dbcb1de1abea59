import { once } from "node:events";
import { createServer } from "node:net";
import { setTimeout as delay } from "node:timers/promises";

/** A killed process keeps its port until its last thread has ended, a moment after it seems gone. */
const PROBES = 10;
const PROBE_PAUSE_MS = 50;

/** The port that was asked for; or else the last one if it is free, so that clients find it again; or else any. */
export async function choosePort(asked: number | undefined, last: number | undefined): Promise<number> {
  if (asked) return asked;
  if (!last) return 0;
  for (let probes = 0; probes < PROBES; probes++) {
    if (await isFree(last)) return last;
    await delay(PROBE_PAUSE_MS);
  }
  return 0;
}

async function isFree(port: number): Promise<boolean> {
  const probe = createServer((socket) => socket.destroy());
  try {
    await once(probe.listen(port, "127.0.0.1"), "listening");
    await once(probe.close(), "close");
    return true;
  } catch {
    return false;
  }
}
