import { once } from "node:events";
import { createServer } from "node:net";

/** A caller may draw several before it binds any. */
const given = new Set<number>();

/** Below the range that the kernel hands out, so that it is still free when its server starts again. */
export async function freePort(): Promise<number> {
  const port = 22_000 + Math.floor(Math.random() * 10_000);
  if (given.has(port)) return freePort();
  given.add(port);
  const server = createServer();
  try {
    await once(server.listen(port, "127.0.0.1"), "listening");
  } catch {
    return freePort();
  }
  await once(server.close(), "close");
  return port;
}
