import { existsSync, rmSync, unlinkSync } from "node:fs";
import { ClusterError } from "../../actors/ports/cluster.js";
import type { Logger } from "../../actors/ports/logger.js";
import type { Pod } from "../../spec/kubernetes.js";
import { appendFact, factsPath, logPath, messagePath, type Fact, type RunFact } from "./facts.js";
import type { Feed } from "./feed.js";
import { launchOf } from "./launch.js";
import { plan } from "./lifecycle.js";
import type { Request } from "./spawner/protocol.js";
import { allContainers, apply, graceSeconds, isTerminal, newState, type PodState } from "./state.js";
import { renderPod } from "./status.js";

export const MAX_RUNNING_PODS = 256;
const FULL = `The local backend runs ${MAX_RUNNING_PODS} pods at a time, and this one waits for its turn`;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export interface Entry {
  state: PodState;
  /** As last published. */
  pod: Pod;
  timer?: NodeJS.Timeout;
}

const keyOf = ({ namespace, name }: { namespace?: string; name?: string }): string => `${namespace}/${name}`;

/** Holds the pods, gives each its turn, and has the spawner do what its facts call for. */
export class Kubelet {
  readonly #byName = new Map<string, Entry>();
  /** By uid: those that have a place, and those that wait for one, oldest first. */
  readonly #placed = new Map<string, Entry>();
  readonly #queue = new Set<Entry>();
  #send: ((request: Request) => void) | undefined;

  constructor(
    private readonly directory: string,
    private readonly feed: Feed,
    private readonly logger: Logger,
  ) {}

  find(ref: { namespace?: string; name?: string }): Entry | undefined {
    return this.#byName.get(keyOf(ref));
  }

  pods(): Pod[] {
    return Array.from(this.#byName.values(), ({ pod }) => pod);
  }

  /** Takes the pods as the disk has them, and goes on with this spawner. */
  resume(states: PodState[], send: (request: Request) => void): void {
    this.pause();
    this.#byName.clear();
    this.#placed.clear();
    this.#queue.clear();
    this.#send = send;
    const entries = states.map((state) => this.#enter(state));
    for (const entry of entries) if (entry.state.runs.size > 0) this.#place(entry);
    for (const entry of entries) this.#sync(entry);
    this.#admitWaiting();
  }

  /** Starts and stops nothing until it is resumed. */
  pause(): void {
    this.#send = undefined;
    for (const { timer } of this.#placed.values()) clearTimeout(timer);
  }

  create(pod: Pod): Pod {
    if (this.find(pod.metadata)) throw new ClusterError(409, `pods "${pod.metadata.name}" already exists`);
    const state = newState(pod);
    this.#write(state, { type: "created", pod });
    const entry = this.#enter(state);
    if (this.#placed.size < MAX_RUNNING_PODS) this.#place(entry);
    this.#sync(entry);
    return entry.pod;
  }

  delete(entry: Entry): void {
    const { state } = entry;
    if (state.deletion) return;
    // A result counts only if it came strictly before the deletion, and a millisecond can hold both.
    const at = Math.max(Date.now(), ...Array.from(state.runs.values(), ({ ending }) => (ending?.at ?? 0) + 1));
    const idle = isTerminal(state) || this.#queue.has(entry);
    this.#record(entry, { type: "deleted", at, graceSeconds: idle ? 0 : graceSeconds(state) });
  }

  release(entry: Entry): void {
    this.#record(entry, { type: "released" });
  }

  /** The spawner has already written it. */
  observe(fact: RunFact): void {
    const entry = this.#placed.get(fact.uid);
    if (!entry) return;
    apply(entry.state, fact);
    this.#sync(entry);
    this.#admitWaiting();
  }

  #record(entry: Entry, fact: Fact): void {
    this.#write(entry.state, fact);
    apply(entry.state, fact);
    this.#sync(entry);
    this.#admitWaiting();
  }

  #write({ uid }: PodState, fact: Fact): void {
    try {
      appendFact(this.directory, uid, fact);
    } catch (error) {
      throw new ClusterError(500, `The local backend cannot record the pod: ${(error as Error).message}`);
    }
  }

  #enter(state: PodState): Entry {
    const entry = { state, pod: state.pod };
    this.#byName.set(keyOf(state.pod.metadata), entry);
    this.#queue.add(entry);
    return entry;
  }

  #place(entry: Entry): void {
    this.#queue.delete(entry);
    this.#placed.set(entry.state.uid, entry);
  }

  #admitWaiting(): void {
    for (const entry of this.#queue) {
      if (this.#placed.size >= MAX_RUNNING_PODS) return;
      this.#place(entry);
      this.#sync(entry);
    }
  }

  #sync(entry: Entry): void {
    const { state } = entry;
    clearTimeout(entry.timer);
    if (this.#placed.has(state.uid) && !isTerminal(state)) this.#act(entry);

    const terminal = isTerminal(state);
    if (terminal) {
      this.#placed.delete(state.uid);
      this.#queue.delete(entry);
    }
    const gone = terminal && state.deletion !== undefined && state.finalizers.length === 0;
    if (gone) this.#remove(state);
    const waitingFor = this.#queue.has(entry) ? FULL : undefined;
    entry.pod = this.feed.publish(gone ? "deleted" : "changed", (version) => renderPod(state, version, waitingFor));
  }

  #act(entry: Entry): void {
    const send = this.#send;
    if (!send) return;
    const { state } = entry;
    const { uid } = state;
    const now = Date.now();
    const next = plan(state, now);

    if (next.type === "stop") {
      for (const { name } of next.containers) {
        send({ type: "stop", ref: { uid, container: name, run: state.runs.get(name)!.run }, ...next.stop });
      }
      // A deadline that finds no process to stop. Unrecorded, it is found again after a restart.
      if (next.containers.length === 0) state.halt = next.stop.cause;
      return;
    }

    for (const container of next.start) {
      const ref = { uid, container: container.name, run: (state.runs.get(container.name)?.run ?? -1) + 1 };
      apply(state, { type: "starting", ...ref });
      send({ type: "start", ref, launch: launchOf(this.directory, state.pod, container) });
    }
    if (next.wakeAt === Infinity) return;
    const wake = (): void => {
      this.#sync(entry);
      this.#admitWaiting();
    };
    entry.timer = setTimeout(wake, Math.min(next.wakeAt - now, LONGEST_TIMER_MS));
  }

  /** The facts go first: files without them are cleared at the next start. */
  #remove(state: PodState): void {
    this.#byName.delete(keyOf(state.pod.metadata));
    try {
      unlinkSync(factsPath(this.directory, state.uid));
      for (const { name } of allContainers(state)) {
        for (const path of [logPath, messagePath].map((pathOf) => pathOf(this.directory, state.uid, name))) {
          if (existsSync(path)) rmSync(path, { recursive: true });
        }
      }
    } catch (err) {
      this.logger.warn({ err, pod: state.pod.metadata.name }, "Could not remove a pod's files");
    }
  }
}
