import { isArray } from "../../client/nodes.js";
import type { Explanation } from "../../client/why.js";
import { count, describeShares, oneLine, plural } from "../../client/wording.js";
import { stringifyJson, type JsonObject } from "../../spec/json.js";
import {
  isStanding,
  type BriefSummary,
  type ExecutionSummary,
  type PoolSummary,
  type Summary,
} from "../../spec/summary.js";
import { clip } from "../../spec/text.js";
import { treeView } from "./node-views.js";
import { stdout, type Line, type Span } from "./output.js";
import { describeCounts, lasted, phaseOf } from "./phrases.js";
import { scheduledRunsView, standingFacts } from "./standing-views.js";
import { heading, table } from "./table.js";

const OUTPUT_CHARACTERS_ON_A_TERMINAL = 300;

export function resultView(run: Summary): Line[] {
  const tally =
    run.parallelism === undefined || run.counts.succeeded < run.counts.total
      ? ""
      : `, ${plural(run.counts.total, run.nodes ? "node" : "shard")}`;
  const kept = tally && run.kept ? ` (${count(run.kept)} kept)` : "";
  const cached = run.cache?.status === "hit" ? ", from the cache" : "";
  return [
    [["bold", run.name], " ", phaseOf(run), ` in ${lasted(run.createdAt, run)}${tally}${kept}${cached}`],
    ...outputsView(run.outputs),
  ];
}

export function explanationView({ cause, evidence, next }: Explanation): Line[] {
  const section = (title: string, points: string[]): Line[] =>
    points.length > 0
      ? ["", [["dim", title]], ...points.map((point) => `  - ${point.replaceAll("\n", "\n    ")}`)]
      : [];
  return [[["bold", cause]], ...section("Evidence", evidence), ...section("Next", next)];
}

export function summaryView(run: ExecutionSummary & Partial<Summary> & { node?: string; index?: number }): Line[] {
  const { waiting, failure, attempts = [], outputs } = run;
  const facts: [string, Span | false | undefined][] = [
    ["Name", run.name],
    ["Node", run.node],
    ["Index", run.index?.toString()],
    ["Namespace", run.namespace],
    ["Uid", run.uid],
    [
      "Labels",
      Object.entries(run.labels ?? {})
        .map(([key, value]) => `${key}=${value}`)
        .join(","),
    ],
    ["Definition", run.definition && `${run.definition.name}@${run.definition.version}`],
    ["Parent", run.parent && run.parent.name + (run.parent.node && `, node ${run.parent.node}`)],
    ["Scheduled", run.scheduledTime],
    ["Child run", run.childRun?.name],
    ["Recovers", run.recovers?.name],
    ["Phase", phaseOf(run)],
    ["State", run.state],
    ["Created", `${run.createdAt} (${lasted(run.createdAt, {})} ago)`],
    ["Duration", lasted(run.createdAt, run)],
    ["Nodes", run.nodes && `${count(run.counts.total)}: ${describeCounts(run.counts)}`],
    ["Shards", isArray(run) && `${count(run.counts.total)}: ${describeCounts(run.counts)}`],
    ...standingFacts(run),
    ["Runs", run.schedule && describeCounts(run.counts)],
    ["Parallelism", run.parallelism?.toString()],
    ["Waiting", waiting && `${waiting.reason}: ${waiting.message}`],
    ["Cache", run.cache && `${run.cache.status}, key ${run.cache.key}`],
    ["Answered by", run.signal?.by && `${run.signal.by} (unverified)`],
    ["Reason", run.signal?.reason],
    ["Abort reason", run.abortReason],
    ["Failure", failure && `${failure.code} (${failure.blame}): ${oneLine(failure.message)}`],
    ...(attempts.at(-1)?.logLinks ?? []).map(({ name, url }): [string, string] => [name, url]),
  ];
  const attemptRows = attempts.map((each) => [
    `${each.attempt}`,
    each.pod ?? "-",
    each.node ?? "-",
    each.startedAt ? lasted(each.startedAt, each) : "-",
    `${each.exitCode ?? "-"}`,
    each.failure?.code ?? "",
  ]);
  return [
    ...table(facts.flatMap(([title, value]) => (value ? [[...heading(title), value]] : []))),
    ...scheduledRunsView(run),
    ...(run.nodes?.length ? ["", ...treeView(run)] : []),
    ...(attempts.length > 0
      ? ["", ...table([heading("ATTEMPT", "POD", "NODE", "RAN", "EXIT", "FAILURE"), ...attemptRows])]
      : []),
    ...(Object.keys(outputs).length > 0 ? ["", heading("OUTPUTS"), ...outputsView(outputs)] : []),
  ];
}

export function listView(runs: BriefSummary[], withNamespace: boolean): Line[] {
  const rows = runs.map((run) => [
    run.namespace,
    run.name,
    isStanding(run) ? `${run.kind} ${run.state}` : phaseOf(run),
    run.pipeline ? "-" : `${count(run.counts.succeeded)}/${count(run.counts.total)}`,
    lasted(run.createdAt, {}),
    lasted(run.createdAt, run),
    run.failure?.code ?? run.waiting?.reason ?? "",
  ]);
  const titles = heading("NAMESPACE", "NAME", "PHASE", "SUCCEEDED", "AGE", "DURATION", "REASON");
  return table([titles, ...rows].map((row) => row.slice(withNamespace ? 0 : 1)));
}

export function poolsView(pools: PoolSummary[]): Line[] {
  const rows = pools.map(({ name, size, used, holders, queue }) => [
    name,
    count(size),
    count(used),
    count(queue.reduce((sum, share) => sum + share.tasks, 0)),
    describeShares(holders),
  ]);
  return table([heading("POOL", "SIZE", "USED", "WAITING", "HOLDERS"), ...rows]);
}

export function poolView({ name, size, used, holders, queue }: PoolSummary): Line[] {
  const rows = [...holders, ...queue].map((share, at) => [
    at < holders.length ? "holds" : `waits, turn ${at - holders.length + 1}`,
    `${share.namespace}/${share.run}`,
    count(share.tasks),
    count(share.tokens),
  ]);
  return [
    [["bold", name], `: ${count(used)} of ${plural(size, "token")} in use`],
    ...(rows.length > 0 ? table([heading("STATUS", "RUN", "TASKS", "TOKENS"), ...rows]) : []),
  ];
}

function outputsView(outputs: JsonObject): Line[] {
  const room = stdout.isTerminal ? OUTPUT_CHARACTERS_ON_A_TERMINAL : Infinity;
  const entries = Object.entries(outputs).map(([name, value]) => ({ name, json: stringifyJson(value) }));
  const lines = entries.map(({ name, json }): Line => [["cyan", `${name}: `], clip(json, room)]);
  if (entries.some(({ json }) => json.length > room)) lines.push([["dim", "--json gives the outputs in full."]]);
  return lines;
}
