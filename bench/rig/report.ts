import { cpus, availableParallelism, loadavg, totalmem } from "node:os";
import type { Settings } from "./bench.js";

export interface Goal {
  text: string;
  /** Of the medians. */
  holds(ours: number, reference: number): boolean;
}

/** One line of the table. */
export interface Figure {
  work: string;
  unit: string;
  samples: number[];
  reference?: { name: string; samples: number[] };
  goals?: Goal[];
}

const LOAD_AT_START = loadavg()[0]!;

export const number = (value: number): string =>
  value.toLocaleString("en-US", value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });

export const goal = {
  atLeast: (limit: number): Goal => ({ text: `≥ ${number(limit)}`, holds: (ours) => ours >= limit }),
  atMost: (limit: number): Goal => ({ text: `≤ ${number(limit)}`, holds: (ours) => ours <= limit }),
  ratioAtLeast: (ratio: number): Goal => ({ text: `≥ ${ratio}x`, holds: (ours, other) => ours >= ratio * other }),
  ratioAtMost: (ratio: number): Goal => ({ text: `≤ ${ratio}x`, holds: (ours, other) => ours <= ratio * other }),
  atMostMore: (margin: number): Goal => ({
    text: `≤ +${number(margin)}`,
    holds: (ours, other) => ours <= other + margin,
  }),
};

export function median(samples: number[]): number {
  if (samples.length === 0) throw new Error("There are no samples");
  const sorted = samples.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
}

/** A line for each size, and one that holds the highest to 1.5 times the lowest. */
export function acrossSizes(work: string, unit: string, bySize: Record<string, number[]>, goals?: Goal[]): Figure[] {
  const sizes = Object.entries(bySize).map(([size, samples]) => ({ name: `${number(+size)} shards`, samples }));
  const ranked = sizes.toSorted((a, b) => median(a.samples) - median(b.samples));
  const { name, samples } = ranked.at(-1)!;
  return [
    ...sizes.map(({ name, samples }) => ({ work: `${work}: ${name}`, unit, samples, goals })),
    {
      work: `${work}: highest (${name}) to lowest`,
      unit,
      samples,
      reference: ranked[0],
      goals: [goal.ratioAtMost(1.5)],
    },
  ];
}

function spread(samples: number[]): string {
  const range = samples.length > 1 ? ` (${number(Math.min(...samples))} to ${number(Math.max(...samples))})` : "";
  return number(median(samples)) + range;
}

function cells({ work, unit, samples, reference, goals = [] }: Figure, isJudged: boolean): string[] {
  const ours = median(samples);
  const other = reference ? median(reference.samples) : NaN;
  const judge = (each: Goal) => (isJudged ? `${each.text}: ${each.holds(ours, other) ? "met" : "missed"}` : each.text);
  return [
    work,
    unit,
    spread(samples),
    reference ? `${reference.name}: ${spread(reference.samples)}` : "",
    reference ? `${(ours / other).toFixed(2)}x` : "",
    goals.map(judge).join("; "),
  ];
}

/** Markdown, laid out as prettier would. */
export function table(figures: Figure[], { scale, profile }: Settings): string {
  const heading = ["Work", "Unit", "Sortie", "Reference", "Ratio", "Goal"];
  const body = figures.map((figure) => cells(figure, scale === 1 && !profile));
  const widths = heading.map((_, column) => Math.max(...[heading, ...body].map((row) => row[column]!.length)));
  const rule = widths.map((width) => "-".repeat(width));
  return [heading, rule, ...body]
    .map((row) => `| ${row.map((cell, at) => cell.padEnd(widths[at]!)).join(" | ")} |`)
    .join("\n");
}

export function report(figures: Figure[], settings: Settings): string {
  const { repeat } = settings;
  return [
    `Measured on ${new Date().toISOString().slice(0, 10)} with \`npm run bench -- ${process.argv.slice(2).join(" ")}\``
      .replace(" -- `", "`")
      .concat(
        `: medians of ${repeat} ${repeat === 1 ? "repetition" : "repetitions"}, with the lowest and highest sample.`,
      ),
    `${availableParallelism()} cores (${cpus()[0]?.model}), ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.versions.node}, ` +
      `load average ${LOAD_AT_START.toFixed(1)} at the start.`,
    "",
    table(figures, settings),
  ].join("\n");
}
