import { readFileSync, writeFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import type { Pod } from "../../src/spec/kubernetes.js";
import { envOf, type Fate } from "../support/fates.js";
import { mountVolumes } from "../support/mounts.js";
import { Random } from "../support/world/random.js";
import { itemAt, MEMORY, OOM_SHARDS, POOL, scoreOf, SYSTEM_RETRIES } from "./work.js";

const PREEMPTED_SHARE = 0.3;
/** The array's last shards keep running until the faults are over. They are more than the pool admits. */
export const LINGERING_SHARDS = POOL.size + 16;

/** What the stand-in kubelet did with a pod. */
export interface Played {
  uid: string;
  namespace: string;
  run: string;
  role: string;
  index: number;
  attempt: number;
  end: Fate["type"];
}

/** Keeps pods running until it is released. */
export class Hold {
  pods = 0;
  release!: () => void;
  readonly released = new Promise<void>((resolve) => (this.release = resolve));
}

/** Stands in for the tasks' programs. The seed fixes how each attempt ends. */
export class Containers {
  readonly played: Played[] = [];
  /** The indexes of the shards that need more memory, in order. */
  readonly hungry: number[];
  /** The highest index that has had a pod. */
  reached = 0;
  readonly lastShards = new Hold();
  /** While there is one, it takes the other shards. */
  hold?: Hold;

  constructor(
    private readonly seed: number,
    private readonly shards: number,
  ) {
    const random = new Random(`${seed} memory`);
    const hungry = new Set<number>();
    while (hungry.size < OOM_SHARDS) hungry.add(random.between(0, shards - 1));
    this.hungry = [...hungry].sort((a, b) => a - b);
  }

  decide = (pod: Pod): Fate => {
    const { uid = "", namespace = "" } = pod.metadata;
    const [run, role] = [envOf(pod, "SORTIE_RUN")!, envOf(pod, "ROLE")!];
    const [index, attempt] = [Number(envOf(pod, "SORTIE_INDEX") ?? 0), Number(envOf(pod, "SORTIE_ATTEMPT"))];
    const memory = pod.spec.containers[0]!.resources?.limits?.memory;
    const random = new Random(`${this.seed} ${role === "team" ? run : memory} ${role} ${index} ${attempt}`);
    const isHungry = role === "score" && memory !== MEMORY.enough && this.hungry.includes(index);
    const end: Fate =
      random.chance(PREEMPTED_SHARE) && attempt < SYSTEM_RETRIES
        ? { type: "preempt" }
        : isHungry
          ? { type: "oom" }
          : { type: "succeed", message: this.work(pod, role) };
    this.played.push({ uid, namespace, run, role, index, attempt, end: end.type });

    if (role === "team") return { type: "run", next: delay(random.between(500, 3000), end) };
    this.reached = Math.max(this.reached, index);
    const hold = index >= this.shards - LINGERING_SHARDS ? this.lastShards : this.hold;
    if (hold) {
      hold.pods++;
      return { type: "run", next: hold.released.then(() => end) };
    }
    // A pod that is seen to run costs the API server twice as much, so most end at once.
    return random.chance(0.03) ? { type: "run", next: delay(random.between(100, 1000), end) } : end;
  };

  /** Gives the termination message. `list` and `reduce` use their volume instead. */
  private work(pod: Pod, role: string): string | undefined {
    const item = envOf(pod, "ITEM");
    if (item !== undefined) return JSON.stringify({ score: scoreOf(Number(item)) });
    const onHost = mountVolumes(pod);
    const fileOf = (variable: string) => onHost(envOf(pod, variable)!)!;
    const outputs =
      role === "list"
        ? { items: Array.from({ length: Number(envOf(pod, "SHARDS")) }, (_, index) => itemAt(index)) }
        : { total: sum(JSON.parse(readFileSync(fileOf("SORTIE_INPUT"), "utf8")).scores) };
    writeFileSync(fileOf("SORTIE_OUTPUT"), JSON.stringify(outputs));
    return undefined;
  }
}

export const sum = (numbers: number[]) => numbers.reduce((total, each) => total + each, 0);
