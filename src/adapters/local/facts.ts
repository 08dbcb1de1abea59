import { appendFileSync, readFileSync } from "node:fs";
import type { Pod } from "../../spec/kubernetes.js";

/** Why a container was stopped from outside. It becomes the pod's reason. */
export interface Cause {
  reason: string;
  message: string;
}

/** One run of one container. `run` counts its restarts. */
export interface RunRef {
  uid: string;
  container: string;
  run: number;
}

/** `birth` tells it from a later process with the same pid. */
export interface ProcessRef {
  pid: number;
  birth: number;
}

export interface Ending {
  at: number;
  exitCode: number;
  reason?: string;
  message?: string;
  cause?: Cause;
}

/** `starting` is written before the process exists, so that a crash at any moment cannot make it run twice. */
export type RunFact = RunRef &
  ({ type: "starting" } | { type: "started"; at: number; process: ProcessRef } | { type: "ended"; ending: Ending });

/** A pod is one file of these. The engine and the spawner both append to it, and neither rewrites it. */
export type Fact =
  | RunFact
  | { type: "created"; pod: Pod }
  | { type: "deleted"; at: number; graceSeconds: number }
  | { type: "released" };

export const FACTS_SUFFIX = ".jsonl";

export const factsPath = (directory: string, uid: string): string => `${directory}/${uid}${FACTS_SUFFIX}`;
export const logPath = (directory: string, uid: string, container: string): string =>
  `${directory}/${uid}.${container}.log`;
export const messagePath = (directory: string, uid: string, container: string): string =>
  `${directory}/${uid}.${container}.message`;

export const runId = ({ uid, container, run }: RunRef): string => `${uid}/${container}/${run}`;

/** The newline comes first, so that a line torn by a full disk or a power cut cannot spoil the next. */
export function appendFact(directory: string, uid: string, fact: Fact): void {
  appendFileSync(factsPath(directory, uid), `\n${JSON.stringify(fact)}`, { mode: 0o600 });
}

export function readFacts(directory: string, uid: string): Fact[] {
  return readFileSync(factsPath(directory, uid), "utf8")
    .split("\n")
    .flatMap((line) => {
      try {
        return line ? [JSON.parse(line) as Fact] : [];
      } catch {
        return [];
      }
    });
}
