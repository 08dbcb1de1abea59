import { once } from "node:events";
import { rmSync } from "node:fs";
import { createServer, type AddressInfo, type Socket } from "node:net";
import { join } from "node:path";
import { lock } from "proper-lockfile";
import { callOwner, CONNECTION_FILE, OWNER_FILE, type Connection, type Owner } from "../../client/state.js";
import { makeStateDirectory, writeState } from "./files.js";

/** Gives the owner instead, where the directory has one. */
export async function claim(stateDir: string, temporary: boolean): Promise<Claim | Owner> {
  makeStateDirectory(stateDir);
  // This lock only makes looking and taking one step. Held for longer, it would outlive a killed owner by seconds.
  const unlock = await lock(join(stateDir, OWNER_FILE), {
    realpath: false,
    stale: 5000,
    retries: { retries: 1000, factor: 1, minTimeout: 10 },
  });
  try {
    const call = await callOwner(stateDir);
    call?.socket.destroy();
    return call?.owner ?? (await Claim.take(stateDir, temporary));
  } finally {
    await unlock();
  }
}

/** The ownership of a state directory, and the clients that are calling its owner. */
export class Claim {
  private readonly server = createServer({ allowHalfOpen: true }, (socket) => this.admit(socket));
  private readonly sockets = new Set<Socket>();
  private readonly callers = new Set<Socket>();
  private readonly wanting = new AbortController();
  private ready = false;
  private onIdle?: () => void;

  private constructor(readonly stateDir: string) {}

  static async take(stateDir: string, temporary: boolean): Promise<Claim> {
    const taken = new Claim(stateDir);
    await once(taken.server.listen(0, "127.0.0.1"), "listening");
    rmSync(join(stateDir, CONNECTION_FILE), { force: true });
    const { port } = taken.server.address() as AddressInfo;
    writeState(stateDir, OWNER_FILE, { pid: process.pid, port, temporary } satisfies Owner);
    return taken;
  }

  /** Aborted once a caller has written anything, which is how it asks for tasks to run. */
  get workWanted(): AbortSignal {
    return this.wanting.signal;
  }

  open(connection: Connection): void {
    writeState(this.stateDir, CONNECTION_FILE, connection);
    this.ready = true;
    for (const socket of this.callers) socket.write("\n");
  }

  /** Later callers wait for the release, and then look again. */
  close(): void {
    this.ready = false;
    rmSync(join(this.stateDir, CONNECTION_FILE), { force: true });
  }

  /** Closes when the last caller hangs up. That caller stays connected until the release, so it can tell the end. */
  closeWhenIdle(): Promise<void> {
    return new Promise((idle) => {
      this.onIdle = () => {
        this.close();
        idle();
      };
      if (this.callers.size === 0) this.onIdle();
    });
  }

  release(): void {
    this.close();
    this.onIdle = undefined;
    rmSync(join(this.stateDir, OWNER_FILE), { force: true });
    this.server.close();
    for (const socket of this.sockets) socket.destroy();
  }

  private admit(socket: Socket): void {
    const leave = (): void => {
      if (!this.callers.delete(socket)) return;
      if (this.callers.size === 0 && this.onIdle) this.onIdle();
      else socket.destroy();
    };
    this.sockets.add(socket);
    this.callers.add(socket);
    socket
      .on("error", leave)
      .on("end", leave)
      .on("data", () => this.wanting.abort());
    socket.on("close", () => this.sockets.delete(socket));
    if (this.ready) socket.write("\n");
  }
}
