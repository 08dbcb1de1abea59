import { flatten, hasOmissions, needsAnswer, openGates, signalCommand, type PlacedNode } from "../../client/nodes.js";
import { count, describeNames, oneLine } from "../../client/wording.js";
import type { Summary, Waiting } from "../../spec/summary.js";
import { isRoutineWait, News } from "./news.js";
import { detailOf } from "./node-views.js";
import type { Line, Output } from "./output.js";
import { doneOf, lasted, phaseOf } from "./phrases.js";

export const PLAIN_LINES_OF_AN_ARRAY = 20;

/** A line for each node that ends and each gate that opens. In a pipe, also for each that starts or waits. */
export class NodeProgress {
  private readonly news = new News();

  /** `flags` are what another command needs to reach the same engine. */
  constructor(
    private readonly output: Output,
    private readonly flags: string,
  ) {}

  update(run: Summary): void {
    const nodes = flatten(run.nodes);
    // Of a large graph, the summary has an ever-changing part.
    const isPartial = hasOmissions(run);
    const news = nodes.filter((node) => (!isPartial || node.phase === "Failed") && this.isNews(node));
    const timeOf = (node: PlacedNode): string => node.finishedAt ?? node.createdAt ?? (node.kept ? "" : "never");
    for (const node of news.sort((a, b) => Number(timeOf(a) > timeOf(b)) - Number(timeOf(a) < timeOf(b))))
      this.output.print(lineOf(node));
    this.showGates(run);
  }

  /** Of the run itself, or of one of its child runs. */
  showGates(run: Summary): void {
    for (const [path, waiting] of openGates(run)) {
      if (!this.news.take(`gate ${run.name} ${path}`, "open")) continue;
      this.output.printAll([
        [["bold", path], ": ", ["yellow", `waiting (${waiting.reason})`], `: ${oneLine(waiting.message)}`],
        ["  ", ["cyan", signalCommand(run, path, waiting, this.flags)]],
      ]);
    }
  }

  private isNews(node: PlacedNode): boolean {
    const { phase, counts, attempts } = node;
    if (phase !== "Pending" && phase !== "Running") return this.news.take(`node ${node.path}`, phase);
    const waiting = notableWait(node);
    if (this.output.isTerminal || needsAnswer(waiting) || (phase === "Pending" && !waiting)) return false;
    const step = counts ? Math.floor((doneOf(counts) / counts.total) * PLAIN_LINES_OF_AN_ARRAY) : attempts;
    // The waits of an array's shards come and go all the time.
    const wait = doneSome(node) ? undefined : waiting;
    return this.news.take(`node ${node.path}`, [phase, step, wait?.reason].join(), wait && isRoutineWait(wait));
  }
}

/** `train, score 1,200/20,000`, for the live line. */
export function describeLiveNodes({ nodes }: Summary): string {
  const live = flatten(nodes).filter((node) => node.state && !node.finishedAt && !node.nodes);
  return describeNames(
    live.map((node) => {
      const { path, counts } = node;
      const reason = notableWait(node)?.reason;
      return [path, counts && `${count(doneOf(counts))}/${count(counts.total)}`, reason && `(${reason})`]
        .filter(Boolean)
        .join(" ");
    }),
  );
}

/** These two are a normal part of every attempt's end, and the state says as much. */
export function notableWait({ waiting }: { waiting?: Waiting }): Waiting | undefined {
  return waiting?.reason === "Collecting" || waiting?.reason === "Stopping" ? undefined : waiting;
}

function doneSome({ counts }: PlacedNode): boolean {
  return counts !== undefined && doneOf(counts) > 0;
}

function lineOf(node: PlacedNode): Line {
  const detail = detailOf({ ...node, waiting: notableWait(node) });
  const duration = node.finishedAt ? ` in ${lasted(node.createdAt!, node)}` : "";
  return [["bold", node.path], ": ", phaseOf(node), duration, detail && `, ${detail}`];
}
