import { once } from "node:events";
import { createServer } from "node:net";

/** The port that was asked for; or else the last one if it is free, so that clients find it again; or else any. */
export async function choosePort(asked: number | undefined, last: number | undefined): Promise<number> {
  if (asked) return asked;
  if (!last) return 0;
  const probe = createServer((socket) => socket.destroy());
  try {
    await once(probe.listen(last, "127.0.0.1"), "listening");
    await once(probe.close(), "close");
    return last;
  } catch {
    return 0;
  }
}
