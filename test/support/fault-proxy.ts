import { once } from "node:events";
import { connect, createServer, type AddressInfo, type Socket } from "node:net";

export type FaultProxy = Awaited<ReturnType<typeof startFaultProxy>>;

/** A TCP proxy to a port on loopback, for a network that fails. */
export async function startFaultProxy(targetPort: number) {
  const sockets = new Set<Socket>();
  let isDown = false;
  let connections = 0;

  const server = createServer({ noDelay: true }, (client) => {
    if (isDown) return void client.destroy();
    connections++;
    const upstream = connect({ port: targetPort, host: "127.0.0.1", noDelay: true });
    join(client, upstream);
    join(upstream, client);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  function join(from: Socket, to: Socket) {
    sockets.add(from);
    from.on("close", () => sockets.delete(from));
    from.on("error", () => to.destroy()).pipe(to);
  }

  function cut() {
    for (const socket of sockets) socket.destroy();
  }

  return {
    port: (server.address() as AddressInfo).port,
    /** How many it has passed on so far. */
    connections: () => connections,
    /** Closes the open connections. New ones work. */
    cut,
    /** The open connections stay open and swallow everything. New ones work. */
    mute() {
      for (const socket of sockets) socket.unpipe().resume();
    },
    /** Closes the open connections, and every new one until `up`. */
    down() {
      isDown = true;
      cut();
    },
    up() {
      isDown = false;
    },
    async close() {
      cut();
      await once(server.close(), "close");
    },
  };
}
