import { readdirSync, readFileSync } from "node:fs";
import type { BuildContext } from "../../src/plugins/plugin.js";
import type { Pod } from "../../src/spec/kubernetes.js";

const read = (path: string) => readFileSync(new URL(`../fixtures/pods/${path}`, import.meta.url), "utf8");
const lines = (path: string) =>
  read(path)
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

export const cases: { name: string; now: string; expect: object; pod: Pod }[] = lines("pods.jsonl");
export const expectedOfRecordings: Record<string, { now: string; expect: object }> = JSON.parse(
  read("recordings/expected.json"),
);
export const recordingNames = readdirSync(new URL("../fixtures/pods/recordings", import.meta.url))
  .filter((file) => file.endsWith(".jsonl"))
  .map((file) => file.replace(".jsonl", ""));

export const recording = (name: string): Pod[] => lines(`recordings/${name}.jsonl`).map((event) => event.object);

/** A fresh copy of a case, or of a recording's last event, with its time. */
export function fixture(name: string): { pod: Pod; now: number } {
  const found = cases.find((each) => each.name === name) ?? {
    ...expectedOfRecordings[name]!,
    pod: recording(name).at(-1)!,
  };
  return { pod: structuredClone(found.pod), now: Date.parse(found.now) };
}

/** Frozen throughout, since shards share a task and its defaults. */
export function context(task: BuildContext["task"], rest: Partial<BuildContext> = {}): BuildContext {
  const run = { namespace: "team", name: "report", uid: "u1", labels: {} };
  return freeze({
    task,
    run,
    name: "report-0",
    attempt: 0,
    failures: [],
    lastSystemRetry: false,
    defaults: {},
    hasStore: false,
    ...rest,
  });
}

function freeze<T>(value: T): T {
  if (typeof value === "object" && value !== null) Object.values(Object.freeze(value)).forEach(freeze);
  return value;
}

export function thrownBy(action: () => unknown): unknown {
  try {
    action();
  } catch (error) {
    return error;
  }
  throw new Error("Nothing was thrown");
}
