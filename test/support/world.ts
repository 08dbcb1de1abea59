import { test } from "vitest";
import { ownerOf } from "../../src/actors/effects/identity.js";
import { Fenced } from "../../src/actors/host/run-host.js";
import { sleep } from "../../src/actors/ports/clock.js";
import type { Logger } from "../../src/actors/ports/logger.js";
import { durationMs } from "../../src/spec/duration.js";
import { stringifyJson } from "../../src/spec/json.js";
import type { Pod } from "../../src/spec/kubernetes.js";
import type { Downloads, Queries } from "../../src/spec/queries.js";
import { FakeCluster } from "./fake-cluster.js";
import { succeedAtOnce, type Decide, type Fate } from "./fates.js";
import { check } from "./world/check.js";
import { SimulatedClock } from "./world/clock.js";
import {
  MemoryBacklogs,
  MemoryBulletin,
  MemoryCatalog,
  MemoryDataStore,
  MemoryHints,
  MemoryInbox,
  MemoryJournal,
  MemoryStore,
} from "./world/memory.js";
import { Random } from "./world/random.js";
import { Replica, type Faults, type PortCall, type Setup } from "./world/replica.js";
import { Witness } from "./world/witness.js";

export type { Faults, PortCall, Replica, Setup };

export interface WorldOptions extends Setup {
  seed?: number;
  faults?: Faults;
  /** The fate of each pod. Default: it succeeds at once. */
  decide?: Decide;
  dataStore?: boolean;
  /** False to start no engine yet. */
  started?: boolean;
}

/** Milliseconds, or text such as `5m`. */
type Span = number | string;
type Body = object | string | Uint8Array;

/** Every fault at once, at rates that work still gets through. */
export const ROUGH: Faults = {
  delayMs: 30,
  lostAcks: 0.2,
  natsErrors: 0.05,
  droppedHints: 0.1,
  repeatedHints: 0.1,
  lateHints: 0.1,
  clusterErrors: 0.1,
};

/** How long any wait lasts, in simulated time, before it fails the test. */
const PATIENCE = "30m";

/** Declares a test in a world of its own, which is checked afterwards. */
export function simulate(name: string, body: (world: World) => Promise<void>): void;
export function simulate(name: string, options: WorldOptions, body: (world: World) => Promise<void>): void;
export function simulate(name: string, ...rest: any[]) {
  test(name, async () => {
    const world = new World(rest.length > 1 ? rest[0] : {});
    await rest.at(-1)(world);
    await world.check();
  });
}

/** A Task document. A run is named `name`, or `namespace/name`, here and in all of the world's methods. */
export function task(run: string, spec: object = {}, metadata: object = {}) {
  return {
    apiVersion: "sortie.dev/v1",
    kind: "Task",
    metadata: { ...idOf(run), ...metadata },
    spec: ["pod", "resource", "plugin"].some((field) => field in spec) ? spec : { image: "local/busybox:1", ...spec },
  };
}

/**
 * The real engine, with everything around it in memory. Time passes only inside the methods that are awaited, so
 * await them one at a time. The same seed gives the same history.
 */
export class World {
  readonly clock = new SimulatedClock();
  readonly random: Random;
  readonly journal = new MemoryJournal();
  readonly inbox = new MemoryInbox(this.clock);
  readonly bulletin = new MemoryBulletin(this.clock);
  readonly catalog = new MemoryCatalog();
  readonly backlogs = new MemoryBacklogs();
  readonly hints = new MemoryHints();
  readonly natsStore = new MemoryStore();
  readonly dataStore: MemoryDataStore | undefined;
  readonly cluster: FakeCluster;
  readonly witness = new Witness(this);
  /** All that were ever started. */
  readonly replicas: Replica[] = [];
  readonly logs: { level: keyof Logger; message: string; fields: any; at: number; replica: string }[] = [];
  /** Runs that need not settle, and pods that may have been created twice, as `namespace/name`. */
  readonly excused = new Set<string>();
  faults: Faults;
  /** Stands around each call of an engine as it lands. It may wait, throw, or crash the caller. */
  intercept?: (call: PortCall, proceed: () => Promise<unknown>) => unknown;
  /** Answered by whoever leads, once somebody does. */
  readonly queries = new Proxy({} as Queries, {
    get: (_, name: keyof Queries) => async (query: never) => {
      for (;;) {
        try {
          return await this.drive<unknown>((await this.leader()).api!.queries[name](query));
        } catch (error) {
          // A client asks again after a fault that the world has injected.
          if (!this.faults.natsErrors || !(error as Error).message.startsWith("TIMEOUT")) throw error;
        }
      }
    },
  });
  private setup: Setup;
  private errorsTaken = 0;

  /** It starts one engine. */
  constructor({ seed = 1, faults = {}, decide, dataStore, started = true, ...setup }: WorldOptions = {}) {
    this.random = new Random(seed);
    this.faults = faults;
    this.dataStore = dataStore ? new MemoryDataStore() : undefined;
    this.cluster = new FakeCluster({ clock: this.clock, decide });
    this.setup = setup;
    if (started) this.start();
  }

  // Engines.

  /** Another engine, with the last one's configuration and plugins unless it is given others. */
  start({ alone = !this.replicas.some((each) => each.isAlive), ...setup }: Setup = {}) {
    this.setup = { ...this.setup, ...setup };
    this.replicas.push(new Replica(this, `engine-${this.replicas.length + 1}`, { ...this.setup, alone }));
    return this.replicas.at(-1)!;
  }

  /** `kill -9` of every engine. */
  crash() {
    for (const replica of this.replicas) replica.crash();
  }

  restart(setup?: Setup) {
    this.crash();
    return this.start(setup);
  }

  leader() {
    return this.until(() => this.replicas.findLast((each) => each.isReachable && each.api));
  }

  // The inbox. Each of the first three gives the message's sequence, and takes no time.

  publish(subject: string, body: Body, id?: string) {
    const bytes =
      body instanceof Uint8Array ? body : Buffer.from(typeof body === "string" ? body : stringifyJson(body));
    return this.inbox.publish(subject, bytes, id);
  }

  submit(document: Body, namespace: string = (document as any).metadata?.namespace ?? "default") {
    return this.publish(`sortie.submit.${namespace}`, document);
  }

  control(run: string, command: Body) {
    const { namespace, name } = idOf(run);
    return this.publish(`sortie.control.${namespace}.${name}`, command);
  }

  answerTo(sequence: number): Promise<{ type: string; data: any }> {
    return this.until(() => this.witness.answers.get(sequence));
  }

  /** Submits it, and gives its summary once it has settled. */
  async run(document: Body) {
    const { data } = await this.answerTo(this.submit(document));
    if (data.error) throw new Error(`rejected: ${data.error.message}`);
    return this.settled(`${data.namespace}/${data.name}`);
  }

  // Time.

  get now() {
    return this.clock.now();
  }

  async advance(span: Span) {
    await this.clock.runUntil(() => false, this.now + msOf(span));
  }

  /** Gives the condition's first truthy value. It is asked after every step, so keep it cheap. */
  async until<T>(condition: () => T, within: Span = PATIENCE): Promise<NonNullable<T>> {
    let value: T | undefined;
    if (await this.clock.runUntil(() => (value = condition()), this.now + msOf(within))) return value!;
    const live = [...this.witness.unsettled].slice(0, 10).map((run) => `${run} is in ${this.stateOf(run)}`);
    const warnings = this.logs.filter(({ level }) => level === "warn" || level === "error").slice(-5);
    const said = warnings.map(
      ({ message, fields }) => `${message}: ${fields.err?.stack ?? fields.error ?? fields.reason}`,
    );
    throw new Error([`not within ${within}: ${String(condition)}`, ...live, ...said].join("\n"));
  }

  /** Lets time pass until the promise has its result. */
  async drive<T>(promise: Promise<T>): Promise<T> {
    let isDone = false;
    const done = () => (isDone = true);
    promise.then(done, done);
    await this.until(() => isDone);
    return promise;
  }

  /** Until the log has the execution in that state, or in one inside it. */
  async reach(run: string, state: string, path = "") {
    await this.until(() => this.stateOf(run, path)?.startsWith(state));
  }

  async settled(run: string) {
    await this.until(() => this.witness.runs.get(keyOf(run))?.settled);
    return this.get(run);
  }

  /** Until the inbox is empty and every run has settled. */
  async settle(within?: Span) {
    const { unsettled } = this.witness;
    const isSettled = () => unsettled.size <= this.excused.size && [...unsettled].every((key) => this.excused.has(key));
    await this.until(() => this.inbox.held.size === 0 && isSettled(), within);
  }

  // Pods.

  /** A fate: the pod runs for that long, and then meets the other. */
  runsFor(span: Span, end: Fate = { type: "succeed" }): Fate {
    return { type: "run", next: sleep(this.clock, msOf(span)).then(() => end) };
  }

  /** The run, execution path and attempt that a pod belongs to. */
  ownerOf(pod: Pod) {
    return ownerOf(pod, this.witness.installation)!;
  }

  /** Those in the cluster now. */
  podsOf(run: string, path?: string) {
    return this.cluster.pods().filter((pod) => {
      const owner = this.ownerOf(pod);
      return owner && `${owner.namespace}/${owner.name}` === keyOf(run) && (path ?? owner.path) === owner.path;
    });
  }

  /** Every pod succeeds, now and from now on. */
  finishPods() {
    this.cluster.decide = succeedAtOnce;
    for (const pod of this.cluster.pods()) this.cluster.tell(pod, { type: "succeed" });
  }

  // What there is to see.

  get(run: string) {
    return this.queries.get(idOf(run));
  }

  async download<Name extends keyof Downloads>(name: Name, query: Parameters<Downloads[Name]>[0]) {
    const chunks = (await this.leader()).api!.downloads[name](query as never, new AbortController().signal);
    const read = async () => {
      const all = [];
      for await (const chunk of chunks) all.push(chunk);
      return Buffer.concat(all).toString();
    };
    return this.drive(read());
  }

  /** In order, without repeats. */
  get events() {
    return this.bulletin.events;
  }

  /** Their types, without `dev.sortie.`. */
  eventsOf(run: string) {
    const events = this.events.filter(({ data }) => `${data.namespace}/${data.name}` === keyOf(run));
    return events.map(({ type }) => type.replace("dev.sortie.", ""));
  }

  /** Those that are committed. */
  records(run: string) {
    return this.witness.runs.get(keyOf(run))?.records ?? [];
  }

  stateOf(run: string, path = "") {
    return this.witness.runs.get(keyOf(run))?.states.get(path);
  }

  /** The errors logged since the last call, but for those of a fenced writer. `check` fails on any that are left. */
  takeErrors() {
    const fresh = this.logs.slice(this.errorsTaken);
    this.errorsTaken = this.logs.length;
    return fresh
      .filter(({ level, fields }) => level === "error" && !(fields.err instanceof Fenced))
      .map(({ message, fields }) => `${message}: ${fields.err?.stack ?? fields.reason}`);
  }

  excuse(name: string) {
    this.excused.add(keyOf(name));
  }

  check() {
    return check(this);
  }
}

export function idOf(run: string) {
  const [name, namespace = "default"] = run.split("/").reverse();
  return { namespace, name: name! };
}

const keyOf = (run: string) => (run.includes("/") ? run : `default/${run}`);
const msOf = (span: Span) => (typeof span === "number" ? span : durationMs(span));
