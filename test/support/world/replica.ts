import { setMaxListeners } from "node:events";
import { Engine } from "../../../src/actors/engine.js";
import type { Clock } from "../../../src/actors/ports/clock.js";
import { ClusterError } from "../../../src/actors/ports/cluster.js";
import type { InboxMessage } from "../../../src/actors/ports/inbox.js";
import type { Logger } from "../../../src/actors/ports/logger.js";
import type { Ports } from "../../../src/actors/services.js";
import type { Plugin } from "../../../src/plugins/plugin.js";
import { PluginRegistry } from "../../../src/plugins/registry.js";
import type { Config } from "../../../src/spec/config.js";
import type { Api } from "../../../src/spec/queries.js";
import type { World } from "../world.js";

export interface Setup {
  config?: Config;
  plugins?: Plugin<any>[];
  metrics?: Ports["metrics"];
  capacity?: Ports["capacity"];
  /** Gives it the kubectl bridge. */
  kubectl?: boolean;
  /** False for a standby, or to wait out a dead engine's lease. Default: whether no other replica is alive. */
  alone?: boolean;
}

/** Each but the first is a probability. */
export interface Faults {
  /** Every call takes up to this much longer on its way there, and again on its way back. */
  delayMs?: number;
  /** An inbox message's acknowledgement is lost, so it comes again. */
  lostAcks?: number;
  /** A call to NATS or a store fails, where its port lets it. */
  natsErrors?: number;
  droppedHints?: number;
  repeatedHints?: number;
  /** A batch arrives up to two seconds late, behind later ones. */
  lateHints?: number;
  /** A call to the cluster gets no answer. Half of those have taken effect. */
  clusterErrors?: number;
}

type PortName = "inbox" | "journal" | "bulletin" | "catalog" | "backlogs" | "natsStore" | "dataStore" | "cluster";

export interface PortCall {
  replica: Replica;
  port: PortName;
  method: string;
  args: any[];
}

/** These keep trying, so they fail only by their signal, which is their last argument. */
const PERSISTENT = new Set(["append", "announce", "file"]);
const SYNCHRONOUS = new Set(["dataStore.view"]);
const STREAMS = new Set([
  "journal.read",
  "journal.follow",
  "bulletin.browse",
  "bulletin.oldest",
  "bulletin.oldestEvents",
  "catalog.entries",
  "catalog.list",
  "cluster.watch",
]);

/** One engine's process, with the network between it and everything else. */
export class Replica {
  readonly engine: Engine;
  /** While it leads. */
  api: Api | undefined;
  isAlive = true;
  private readonly death = new AbortController();
  private connection = new AbortController();
  /** What is due to it while it is frozen, and what it has sent to NATS while it is cut off. */
  private whenThawed: (() => void)[] | undefined;
  private whenReconnected: (() => void)[] | undefined;
  private readonly onReconnect: (() => void)[] = [];

  constructor(
    private readonly world: World,
    readonly id: string,
    { config = {}, plugins, kubectl, alone, metrics, capacity }: Setup,
  ) {
    setMaxListeners(0, this.death.signal, this.connection.signal);
    const ports: Ports = {
      clock: this.clock(),
      logger: this.logger(),
      journal: this.remote("journal"),
      bulletin: this.remote("bulletin"),
      catalog: this.remote("catalog"),
      backlogs: this.remote("backlogs"),
      natsStore: this.remote("natsStore"),
      dataStore: world.dataStore && this.remote("dataStore"),
      cluster: this.remote("cluster"),
      inbox: this.inbox(),
      sender: kubectl ? this.sender() : undefined,
      hints: this.hints(),
      plugins: new PluginRegistry(plugins),
      config,
      metrics,
      capacity,
    };
    const serve = async (api: Api, term: AbortSignal) => {
      if (!term.aborted) this.api = api;
      term.addEventListener("abort", () => (this.api = undefined));
    };
    this.engine = new Engine(ports, { id, alone, serve });
  }

  get isReachable() {
    return this.isAlive && !this.whenThawed && !this.whenReconnected;
  }

  /** `kill -9`: it hears nothing more, and each call that it had sent may or may not land. */
  crash() {
    this.isAlive = false;
    this.death.abort();
  }

  /** SIGTERM. */
  async stop() {
    await this.world.drive(this.engine.stop());
    this.crash();
  }

  /** SIGSTOP. What it had sent still lands. */
  freeze() {
    this.whenThawed ??= [];
  }

  thaw() {
    const due = this.whenThawed ?? [];
    this.whenThawed = undefined;
    for (const callback of due) this.world.clock.soon(() => this.hear(callback));
  }

  /** From NATS, but not from the cluster. */
  cutOff() {
    this.whenReconnected ??= [];
    this.connection.abort();
  }

  reconnect() {
    if (!this.whenReconnected) return;
    const due = [...this.whenReconnected, ...this.onReconnect];
    this.whenReconnected = undefined;
    this.connection = new AbortController();
    for (const callback of due) this.hear(callback);
  }

  private hear(callback: () => void) {
    if (this.whenThawed) this.whenThawed.push(callback);
    else if (this.isAlive) callback();
  }

  private later(ms: number, callback: () => void) {
    const { clock, random, faults } = this.world;
    clock.at(clock.now() + ms + (faults.delayMs ? random.between(0, faults.delayMs) : 0), callback);
  }

  private clock(): Clock {
    const { clock } = this.world;
    const at: Clock["at"] = (time, callback) => {
      let isCancelled = false;
      const cancel = clock.at(time, () => this.hear(() => isCancelled || callback()));
      return () => {
        isCancelled = true;
        cancel();
      };
    };
    return { now: () => clock.now(), at, soon: (callback) => void at(clock.now(), callback) };
  }

  private logger(): Logger {
    const { logs, clock } = this.world;
    const at = (level: keyof Logger) => (fields: Record<string, unknown>, message: string) =>
      void logs.push({ level, message, fields, at: clock.now(), replica: this.id });
    return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
  }

  private remote<Name extends PortName>(port: Name): NonNullable<Ports[Name]> {
    const target = this.world[port] as any;
    const methodOf =
      (method: string) =>
      (...args: any[]) => {
        if (SYNCHRONOUS.has(`${port}.${method}`)) return target[method](...args);
        const call = { replica: this, port, method, args };
        if (STREAMS.has(`${port}.${method}`)) return this.stream(call, target);
        if (!PERSISTENT.has(method)) return this.send(call, () => target[method](...args));
        const signal: AbortSignal = args.at(-1);
        if (signal.aborted) return Promise.reject(signal.reason);
        // An abort does not call back what is on its way.
        return this.send(call, () => target[method](...args.with(-1, NEVER)), signal);
      };
    return new Proxy(target, { get: (_, method: string) => target[method] && methodOf(method) });
  }

  /** A call lands 1 ms after it is made, unless there is a fault. */
  private send<T>(call: PortCall, perform: () => Promise<T>, persistsUntil?: AbortSignal): Promise<T> {
    const { world } = this;
    const { random, faults } = world;
    const isCluster = call.port === "cluster";
    const error = () =>
      isCluster ? new ClusterError(0, "socket hang up") : new Error(`TIMEOUT of ${call.port}.${call.method}`);
    return new Promise((resolve, reject) => {
      if (!this.isAlive) return;
      if (this.whenReconnected && !isCluster && call.port !== "dataStore") {
        if (!persistsUntil) return reject(error());
        persistsUntil.addEventListener("abort", () => reject(persistsUntil.reason));
        const again = () => persistsUntil.aborted || this.send(call, perform, persistsUntil).then(resolve, reject);
        return void this.whenReconnected.push(again);
      }
      const fails = !persistsUntil && random.chance(isCluster ? faults.clusterErrors : faults.natsErrors);
      const answer = (settle: () => void) => this.later(0, () => this.hear(fails ? () => reject(error()) : settle));
      const land = () => {
        world.witness.noteCall(call);
        return perform();
      };
      this.later(1, () => {
        if ((fails || !this.isAlive) && random.chance(0.5)) return answer(() => reject(error()));
        (async () => (world.intercept ? world.intercept(call, land) : land()))().then(
          (result) => answer(() => resolve(result as T)),
          (thrown: unknown) => answer(() => reject(thrown)),
        );
      });
    });
  }

  /** Opening it is a call like any other. Each further item only has to find the process awake. */
  private async *stream(call: PortCall, target: any) {
    const withDeath = (each: unknown) => (each instanceof AbortSignal ? either(each, this.death.signal) : each);
    const items: AsyncIterable<unknown> = await this.send(call, async () =>
      target[call.method](...call.args.map(withDeath)),
    );
    const awake = () => new Promise<void>((resolve) => this.hear(resolve));
    try {
      for await (const item of items) {
        await awake();
        if (call.method === "follow" && this.whenReconnected) throw new Error("the connection to NATS is down");
        yield item;
      }
    } finally {
      await awake();
    }
  }

  private inbox(): Ports["inbox"] {
    const { world } = this;
    const consume: Ports["inbox"]["consume"] = (onMessage, signal) => {
      const receive = (message: InboxMessage) => {
        const acknowledge = () => {
          if (!this.isAlive || this.whenReconnected) return;
          const isLost = world.random.chance(world.faults.lostAcks);
          this.later(1, () => (isLost ? world.inbox.redeliver() : message.acknowledge()));
        };
        this.hear(() => signal.aborted || onMessage({ ...message, acknowledge }));
      };
      const start = () => {
        const ended = new AbortController();
        for (const each of [signal, this.death.signal, this.connection.signal]) {
          if (each.aborted) return;
          each.addEventListener("abort", () => ended.abort());
        }
        world.inbox.consume(receive, ended.signal);
      };
      this.onReconnect.push(start);
      start();
    };
    return { consume };
  }

  private sender(): Ports["sender"] {
    return {
      send: async (address, body, id, signal) => {
        const publish = async () => this.world.inbox.publish(["sortie", ...address].join("."), body, id);
        await this.send({ replica: this, port: "inbox", method: "send", args: [address, body] }, publish, signal);
      },
    };
  }

  private hints(): Ports["hints"] {
    const { world } = this;
    const { clock, random } = world;
    return {
      publish: (batch) => {
        const { droppedHints, repeatedHints, lateHints } = world.faults;
        if (!this.isAlive || this.whenReconnected || random.chance(droppedHints)) return;
        for (let copies = random.chance(repeatedHints) ? 2 : 1; copies > 0; copies--) {
          const ms = random.chance(lateHints) ? random.between(2, 2000) : 1;
          clock.at(clock.now() + ms, () => world.hints.publish(batch));
        }
      },
      flush: async () => {},
      subscribe: (onBatch, signal) => {
        const ended = either(signal, this.death.signal);
        world.hints.subscribe(
          (batch) => this.whenReconnected ?? this.hear(() => signal.aborted || onBatch(batch)),
          ended,
        );
      },
      onInterruption: (listener, signal) => void this.onReconnect.push(() => signal.aborted || listener()),
    };
  }
}

const NEVER = new AbortController().signal;

/** Node keeps a signal from `AbortSignal.any` for as long as it has a listener, and with it the whole world. */
function either(...signals: AbortSignal[]): AbortSignal {
  const controller = new AbortController();
  const abort = () => {
    for (const signal of signals) signal.removeEventListener("abort", abort);
    controller.abort();
  };
  for (const signal of signals) signal.addEventListener("abort", abort);
  if (signals.some((signal) => signal.aborted)) abort();
  return controller.signal;
}
