import type { ListQuery } from "../../spec/queries.js";
import type { Summary } from "../../spec/summary.js";

/** All that a filter reads of a run. */
export interface Facets extends Pick<Summary, "phase" | "kind" | "labels"> {
  createdAt: number;
  /** What text is looked for in: in lower case, one to a line. */
  words: string;
}

export function facetsOf({ name, phase, kind, labels, createdAt, definition, failure }: Summary): Facets {
  const words = [name, definition?.name, failure?.code, ...Object.values(labels)].join("\n").toLowerCase();
  return { phase, kind, labels, createdAt: Date.parse(createdAt), words };
}

export function filterOf({ phases, kinds, labels = {}, text, since, until }: ListQuery): (run: Facets) => boolean {
  const [pairs, word] = [Object.entries(labels), text?.toLowerCase()];
  const [from, to] = [since ? Date.parse(since) : -Infinity, until ? Date.parse(until) : Infinity];
  return (run) =>
    (!phases?.length || phases.includes(run.phase)) &&
    (!kinds?.length || kinds.includes(run.kind)) &&
    (!word || run.words.includes(word)) &&
    pairs.every(([key, value]) => run.labels[key] === value) &&
    run.createdAt >= from &&
    run.createdAt <= to;
}
