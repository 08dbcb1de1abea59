import { describeBackfill, describeScaling, describeSkipped, describeWorkers } from "../../client/why-standing.js";
import type { ExecutionSummary, Summary } from "../../spec/summary.js";
import type { Line } from "./output.js";
import { heading, table } from "./table.js";

export function standingFacts({ pipeline, schedule }: ExecutionSummary): [string, string | undefined][] {
  if (pipeline)
    return [
      ["Workers", describeWorkers(pipeline)],
      ["Autoscale", describeScaling(pipeline)],
      ["Deployment", pipeline.deployment],
    ];
  if (!schedule) return [];
  return [
    ["Cron", `${schedule.cron} (${schedule.timeZone})`],
    ["Overlap", schedule.overlap],
    ["Next", schedule.nextTimes.join(", ").replaceAll(".000Z", "Z")],
    ["Last skipped", describeSkipped(schedule)],
    ["Backfill", schedule.backfill && describeBackfill(schedule.backfill)],
  ];
}

export function scheduledRunsView({ schedule }: ExecutionSummary): Line[] {
  if (!schedule?.runs.length) return [];
  const rows = schedule.runs.map(({ scheduledTime, name = "-", phase, backfill, failure }) => [
    scheduledTime.replace(".000Z", "Z"),
    name,
    backfill ? `${phase} (backfill)` : phase,
    failure?.code ?? "",
  ]);
  return ["", ...table([heading("TIME", "RUN", "PHASE", "FAILURE"), ...rows])];
}

/** What `run` and `wait` end with. */
export function standingResultView({ name, state, pipeline, schedule }: Summary): Line[] {
  const detail = pipeline
    ? describeWorkers(pipeline)
    : schedule!.nextTimes[0] && `next at ${schedule!.nextTimes[0].replace(".000Z", "Z")}`;
  return [[["bold", name], ` ${state}${detail ? `: ${detail}` : ""}`]];
}
