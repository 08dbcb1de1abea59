import { List, Map as PersistentMap } from "immutable";
import type { Graph, GraphNode } from "../../spec/workflow/graph.js";
import { GENERATOR, type NodeEnd, type Progress } from "./types.js";

export const NO_PROGRESS: Progress = {
  ended: PersistentMap(),
  met: PersistentMap(),
  undecided: List(),
  ready: List(),
  readyGates: List(),
  open: 0,
  openGates: 0,
  passedOver: List(),
};

export function isIdle({ undecided, ready, readyGates, open, openGates }: Progress): boolean {
  return undecided.size + ready.size + readyGates.size + open + openGates === 0;
}

/** Moves a copy of the progress on. A skip cascades through a queue, since a chain may be too long for the stack. */
export class Advance {
  private readonly progress: Progress;
  /** Ended, and their dependents have yet to hear of it. */
  private readonly news: string[] = [];

  constructor(
    private readonly graph: Graph,
    progress: Progress,
  ) {
    this.progress = { ...progress };
  }

  /** Starts `nodes` or `finally`. What a recovery keeps counts as ended. */
  begin(isFinal: boolean, kept: [string, NodeEnd][] = []): this {
    for (const [name, end] of kept) this.end(name, end);
    for (const node of this.graph.values())
      if (node.isFinal === isFinal && node.dependencies.length === 0) this.consider(node);
    return this;
  }

  admit(names: string[]): this {
    const { progress } = this;
    const gates = names.filter((name) => this.graph.get(name)?.template.gate).length;
    progress.readyGates = progress.readyGates.skip(gates);
    progress.ready = progress.ready.skip(names.length - gates);
    progress.openGates += gates;
    progress.open += names.length - gates;
    return this;
  }

  /** For a node that had an execution. */
  finish(name: string, end: NodeEnd): this {
    if (this.graph.get(name)?.template.gate) this.progress.openGates--;
    else this.progress.open--;
    if (name !== GENERATOR) this.end(name, end);
    return this;
  }

  /** For the first of the undecided nodes. */
  decide(result: "run" | "Skipped" | "Failed"): string {
    const name = this.progress.undecided.first()!;
    this.progress.undecided = this.progress.undecided.shift();
    if (result === "run") this.enqueue(this.graph.get(name)!);
    else this.passOver(name, result);
    return name;
  }

  /** Skips all of a part that has not ended. Call it once none of them is open. */
  abandon(isFinal: boolean): this {
    Object.assign(this.progress, { undecided: List(), ready: List(), readyGates: List() });
    for (const node of this.graph.values())
      if (node.isFinal === isFinal && !this.progress.ended.has(node.name)) this.passOver(node.name, "Abandoned");
    return this;
  }

  result(): Progress {
    const { progress } = this;
    for (const name of this.news) {
      for (const dependent of this.graph.get(name)!.dependents) {
        const node = this.graph.get(dependent)!;
        progress.met = progress.met.update(dependent, 0, (met) => met + 1);
        if (progress.met.get(dependent) === node.dependencies.length) this.consider(node);
      }
    }
    return progress;
  }

  private consider(node: GraphNode): void {
    const { progress } = this;
    if (progress.ended.has(node.name)) return;
    const { when = true } = node.template;
    if (when === false || !this.allowsRun(node)) this.passOver(node.name, "Skipped");
    else if (when === true) this.enqueue(node);
    else progress.undecided = progress.undecided.push(node.name);
  }

  private allowsRun({ runIf, dependencies }: GraphNode): boolean {
    if (runIf === "always" || dependencies.length === 0) return true;
    const succeeded = (name: string): boolean => this.progress.ended.get(name) === "Succeeded";
    return runIf === "anySucceeded" ? dependencies.some(succeeded) : dependencies.every(succeeded);
  }

  private enqueue({ name, template }: GraphNode): void {
    const queue = template.gate ? "readyGates" : "ready";
    this.progress[queue] = this.progress[queue].push(name);
  }

  private passOver(name: string, end: NodeEnd): void {
    this.progress.passedOver = this.progress.passedOver.push(name);
    this.end(name, end);
  }

  private end(name: string, end: NodeEnd): void {
    this.progress.ended = this.progress.ended.set(name, end);
    this.news.push(name);
  }
}
