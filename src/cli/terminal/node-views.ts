import { count, oneLine, plural } from "../../client/wording.js";
import { stringifyJson } from "../../spec/json.js";
import type { CacheEntry, DefinitionSummary, ExecutionSummary, NodeSummary } from "../../spec/summary.js";
import { clip } from "../../spec/text.js";
import type { Line, Span } from "./output.js";
import { describeCounts, lasted, phaseOf } from "./phrases.js";
import { heading, table } from "./table.js";

const DEFAULT_CHARACTERS = 60;

export function treeView(workflow: ExecutionSummary): Line[] {
  const rowsOf = (
    { nodes = [], omittedNodes }: Pick<NodeSummary, "nodes" | "omittedNodes">,
    indent: string,
  ): Span[][] => [
    ...nodes.flatMap((node, at) => {
      const isLast = at === nodes.length - 1 && !omittedNodes;
      const row = [
        `${indent}${isLast ? "└─" : "├─"} ${node.name}`,
        node.finally ? `finally ${node.kind}` : node.kind,
        phaseOf(node),
        node.createdAt ? lasted(node.createdAt, node) : "-",
        detailOf(node),
      ];
      return [row, ...rowsOf(node, `${indent}${isLast ? "   " : "│  "}`)];
    }),
    ...(omittedNodes ? [[`${indent}└─ ${count(omittedNodes)} more`]] : []),
  ];
  return table([heading("NODE", "KIND", "PHASE", "DURATION", "DETAIL"), ...rowsOf(workflow, "")]);
}

export function detailOf({ kept, cache, childRun, counts, attempts = 0, waiting, failure }: NodeSummary): string {
  return [
    kept && "kept",
    cache && `cache ${cache}`,
    childRun && `run ${childRun}`,
    counts && describeCounts(counts),
    attempts > 1 && plural(attempts, "attempt"),
    waiting && `waiting (${waiting.reason}): ${oneLine(waiting.message)}`,
    failure && `${failure.code}: ${oneLine(failure.message)}`,
  ]
    .filter(Boolean)
    .join(", ");
}

export function definitionsView(definitions: DefinitionSummary[]): Line[] {
  const rows = definitions.map((each) => [
    each.name,
    `${each.version}`,
    each.kind,
    lasted(each.storedAt, {}),
    oneLine(each.description ?? ""),
  ]);
  return table([heading("NAME", "VERSION", "KIND", "AGE", "DESCRIPTION"), ...rows]);
}

export function definitionView({ name, version, kind, description, inputs, storedAt }: DefinitionSummary): Line[] {
  const rows = Object.entries(inputs).map(([input, { type = "any", default: preset, description: meaning = "" }]) => [
    input,
    type,
    preset === undefined ? "(required)" : clip(stringifyJson(preset), DEFAULT_CHARACTERS),
    meaning,
  ]);
  return [
    [["bold", `${name}@${version}`], `: a ${kind}, stored ${storedAt}`],
    ...(description ? [description] : []),
    ...(rows.length > 0 ? ["", ...table([heading("INPUT", "TYPE", "DEFAULT", "DESCRIPTION"), ...rows])] : []),
  ];
}

export function cacheView(entries: CacheEntry[]): Line[] {
  const rows = entries.map((each) => [each.key, each.run, each.node ?? "-", lasted(each.storedAt, {}), each.version]);
  return table([heading("KEY", "RUN", "NODE", "AGE", "VERSION"), ...rows]);
}
