import { API_VERSION, type ScheduleDocument } from "../../spec/document.js";
import type { LaunchPlanSpec } from "../idl/admin/launch_plan_pb.js";
import { FixedRateUnit, type FixedRate, type Schedule } from "../idl/admin/schedule_pb.js";
import { expression } from "./bindings.js";
import { labelOf } from "./names.js";

/** It leaves room for the time in the name of each run. */
const NAME_CHARACTERS = 47;

/** flytekit takes `hours` and `hourly` as well as `@hourly`. */
const ALIASES: Record<string, string> = {
  hour: "hourly",
  dai: "daily",
  day: "daily",
  week: "weekly",
  month: "monthly",
  year: "yearly",
  annual: "yearly",
};

/** A paused Schedule that runs the plan's Definition, or why there can be none, or nothing where the plan has none. */
export function scheduleOf(
  name: string,
  { entityMetadata, concurrencyPolicy }: LaunchPlanSpec,
): ScheduleDocument | string | undefined {
  const schedule = entityMetadata?.schedule;
  if (!schedule?.ScheduleExpression.case) return undefined;
  const cron = cronOf(schedule);
  if (cron === undefined)
    return `${name} gets no Schedule: only a CronSchedule with no offset, or a FixedRate that divides an hour or a day, has one.`;
  const { kickoffTimeInputArg: input } = schedule;
  return {
    apiVersion: API_VERSION,
    kind: "Schedule",
    metadata: { name: labelOf(name, NAME_CHARACTERS) },
    spec: {
      cron,
      paused: true,
      overlap: concurrencyPolicy?.max === 1 ? "Skip" : "Allow",
      ref: labelOf(name),
      ...(input !== "" && { inputs: { [input]: expression("run.scheduledTime") } }),
    },
  };
}

function cronOf({ ScheduleExpression: rule }: Schedule): string | undefined {
  if (rule.case === "rate") return cronOfRate(rule.value);
  if (rule.case !== "cronSchedule" || rule.value.offset !== "") return undefined;
  const alias = ALIASES[/^@?([a-z]+?)(s|ly)$/.exec(rule.value.schedule.toLowerCase())?.[1] ?? ""];
  return alias ? `@${alias}` : rule.value.schedule;
}

function cronOfRate({ value, unit }: FixedRate): string | undefined {
  const minutes = value * (unit === FixedRateUnit.DAY ? 1440 : unit === FixedRateUnit.HOUR ? 60 : 1);
  if (minutes < 60) return 60 % minutes === 0 ? `*/${minutes} * * * *` : undefined;
  if (minutes === 1440) return "@daily";
  return minutes % 60 === 0 && 1440 % minutes === 0 ? `0 */${minutes / 60} * * *` : undefined;
}
