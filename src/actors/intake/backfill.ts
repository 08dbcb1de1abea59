import { isoTime } from "../../machines/execution.js";
import { isBackfilling } from "../../machines/schedule/agenda.js";
import type { ScheduleEvent } from "../../machines/schedule/types.js";
import type { Command } from "../../spec/command.js";
import type { Rejection } from "../../spec/events.js";
import type { Run } from "../run/run.js";

const DEFAULT_PARALLELISM = 1;

export function backfillEvent(
  { id: { name }, root, kind }: Run,
  command: Extract<Command, { type: "backfill" | "cancelBackfill" }>,
): ScheduleEvent | Rejection {
  const notApplicable = (message: string): Rejection => ({ code: "NotApplicable", message });
  if (!root.is("schedule")) return notApplicable(`${name} is a ${kind}, and only a Schedule has backfills`);
  const current = isBackfilling(root.context) ? root.context.backfill : undefined;
  if (command.type === "cancelBackfill")
    return current ? { type: "backfillCancelled" } : notApplicable(`${name} has no backfill in progress`);
  const [from, to] = [Date.parse(command.from), Date.parse(command.to)];
  if (from > to) return { code: "InvalidCommand", message: "from must not be later than to" };
  if (current?.cancelled) return notApplicable(`the runs of a cancelled backfill of ${name} have yet to end`);
  if (current && (current.from !== from || current.to !== to)) {
    const range = `from ${isoTime(current.from)} to ${isoTime(current.to)}`;
    return notApplicable(`${name} is being backfilled ${range}; wait for that, or cancel it`);
  }
  return { type: "backfillRequested", from, to, parallelism: command.parallelism ?? DEFAULT_PARALLELISM };
}
