import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { jetstreamManager, type JetStreamClient, type JetStreamManager } from "@nats-io/jetstream";
import { connect, type NatsConnection } from "@nats-io/transport-node";
import type { NatsFiles } from "../../actors/ports/remote.js";
import { QueryError } from "../../spec/queries.js";
import { causeOf, optionsOf } from "./access.js";

/** On a busy machine a handshake can take many seconds, and failing it fails the start. */
const CONNECT_TIMEOUT_MS = 20_000;
const REQUEST_TIMEOUT_MS = 5000;
const DROPPED = "the connection to NATS is down";

/** One connection that never gives up on its server, and says when it has been interrupted. */
export class Connection {
  readonly jetStream: JetStreamClient;
  private interruption = newInterruption();
  isUp = true;
  private readonly pending = new Map<(error: unknown) => void, AbortSignal | undefined>();
  /** One listener for each, since adding to a signal costs as much as it has listeners. */
  private readonly signals = new WeakSet<AbortSignal>();
  private readonly onReconnect = new Set<() => void>();

  private constructor(
    readonly nats: NatsConnection,
    readonly manager: JetStreamManager,
  ) {
    this.jetStream = manager.jetstream();
    void this.watchStatus();
  }

  /** The URL may hold a token, or a user and a password. Neither appears in an error. */
  static async open(url: string, name: string, files: NatsFiles = {}): Promise<Connection> {
    const options = optionsOf(url, files);
    const nats = await connect({
      ...options,
      name,
      timeout: CONNECT_TIMEOUT_MS,
      maxReconnectAttempts: -1,
      reconnectTimeWait: 200,
      ignoreAuthErrorAbort: true,
      pingInterval: 10_000,
      noAsyncTraces: true,
    }).catch((error: Error) => {
      throw new QueryError("Unavailable", `cannot connect to NATS at ${String(options.servers)}: ${causeOf(error)}`);
    });
    return new Connection(nats, await jetstreamManager(nats, { checkAPI: false, timeout: REQUEST_TIMEOUT_MS }));
  }

  /** Aborted when the connection next drops, since whatever was on its way is lost then. */
  get interrupted(): AbortSignal {
    return this.interruption.signal;
  }

  whenReconnected(listener: () => void, signal: AbortSignal): void {
    this.onReconnect.add(listener);
    signal.addEventListener("abort", () => this.onReconnect.delete(listener));
  }

  /** Repeats a call that is safe to repeat until it succeeds. It rejects only when the signal is aborted. */
  async persist<Result>(
    signal: AbortSignal,
    call: () => Promise<Result>,
    onError: (error: Error) => void,
  ): Promise<Result> {
    for (let failures = 0; ; failures++) {
      if (!this.isUp) await this.whenUp(signal);
      signal.throwIfAborted();
      try {
        return await this.once(call, signal);
      } catch (error) {
        if (this.nats.isClosed()) throw error;
        if (!signal.aborted) onError(error as Error);
      }
      if (!signal.aborted) await sleep(Math.min(20 * 2 ** failures, 500));
    }
  }

  async close(): Promise<void> {
    if (this.isUp)
      await Promise.race([this.nats.flush().catch(() => undefined), sleep(500, undefined, { ref: false })]);
    await this.nats.close();
    this.interruption.abort();
  }

  async whenUp(signal: AbortSignal): Promise<void> {
    while (!this.isUp && !signal.aborted && !this.nats.isClosed()) await sleep(50);
  }

  /** Fails as soon as the connection drops or the signal is aborted, where the client would wait out its time-out. */
  once<Result>(call: () => Promise<Result>, signal?: AbortSignal): Promise<Result> {
    if (signal && !this.signals.has(signal)) {
      this.signals.add(signal);
      signal.addEventListener("abort", () => {
        for (const [reject, its] of this.pending) if (its === signal) reject(signal.reason);
      });
    }
    return new Promise((resolve, reject) => {
      if (!this.isUp) return reject(new Error(DROPPED));
      this.pending.set(reject, signal);
      void call()
        .then(resolve, reject)
        .finally(() => this.pending.delete(reject));
    });
  }

  private async watchStatus(): Promise<void> {
    for await (const { type } of this.nats.status()) {
      if (type === "disconnect") {
        this.isUp = false;
        for (const reject of this.pending.keys()) reject(new Error(DROPPED));
        this.interruption.abort();
      } else if (type === "reconnect") {
        this.isUp = true;
        this.interruption = newInterruption();
        for (const listener of this.onReconnect) listener();
      }
    }
  }
}

function newInterruption(): AbortController {
  const controller = new AbortController();
  // Every reader of a stream listens to it.
  setMaxListeners(0, controller.signal);
  return controller;
}
