import type { Command } from "../../spec/command.js";
import type { Rejection } from "../../spec/events.js";
import { LIMITS } from "../../spec/limits.js";
import { isStanding } from "../../spec/summary.js";
import { RunHost } from "../host/run-host.js";
import type { ExecutionEvent, RunEvent } from "../run/records.js";
import type { Run } from "../run/run.js";
import { backfillEvent } from "./backfill.js";
import { describeRun, type Reply, type Request } from "./request.js";
import { rejectionOfSignal } from "./signal.js";

type RunCommand = Exclude<Command, { type: "deleteDefinition" }>;

export function control(request: Request, command: RunCommand): Promise<Reply | undefined> {
  const { supervisor, name, origin } = request;
  return supervisor.withRun(request, async (live) => {
    if (live instanceof RunHost && (await logCommand(live, request, command))) return undefined;
    const known = await describeRun(request, live);
    if (!known && (await request.services.retention.tombstones.answered(request, origin))) return undefined;
    if (!known) return { error: { code: "NotFound", message: `there is no run ${name}` } };
    if (origin.sequence <= known.lastMessage) return undefined;
    const { uid, phase, waiting } = known.summary;
    if (waiting?.reason === "Parked")
      return { uid, error: { code: "Parked", message: `${name} is parked: ${waiting.message}` } };
    return { uid, error: { code: "NotApplicable", message: `${name} has already finished: ${phase}` } };
  });
}

/** A rejection is logged too, or a second delivery could find the run in a state that accepts it. False once it has finished. */
async function logCommand(host: RunHost, { origin }: Request, command: RunCommand): Promise<boolean> {
  const { run } = host;
  let isAnswered = false;
  const change = (send: (event: ExecutionEvent | RunEvent, from: typeof origin) => boolean): void => {
    isAnswered =
      origin.sequence <= run.lastMessage ||
      (!run.root.status.outcome && send(eventOf(run, command), { ...origin, command }));
  };
  await host.update(run.root, change, true);
  return isAnswered;
}

function eventOf(run: Run, command: RunCommand): ExecutionEvent | RunEvent {
  const { id, root } = run;
  const rejected = (code: Rejection["code"], message: string): RunEvent => ({
    type: "commandRejected",
    error: { code, message },
  });
  if ((command.uid ?? id.uid) !== id.uid) return rejected("NotFound", `the run ${id.name} has another uid`);
  if (command.type === "delete")
    return isStanding(run) ? { type: "deleteRequested" } : eventOf(run, { type: "abort", reason: "it was deleted" });
  if (command.type === "abort") {
    const isTooLate =
      root.state === "Started.Finalizing" && !command.force && root.context.outcome?.phase !== "Aborted";
    if (!isTooLate) return { type: "abortRequested", reason: command.reason, force: command.force };
    return rejected(
      "NotApplicable",
      `${id.name} is already running its finally nodes; force the abort to stop those too`,
    );
  }
  if (command.type === "signal") {
    const { type: _type, uid: _uid, node, ...signal } = command;
    const error = rejectionOfSignal(run, node, signal);
    return error ? rejected(error.code, error.message) : { type: "signalReceived", node, signal };
  }
  if (root.status.ending) return rejected("NotApplicable", `${id.name} is already stopping`);
  if (command.type === "backfill" || command.type === "cancelBackfill") {
    const event = backfillEvent(run, command);
    return "code" in event ? rejected(event.code, event.message) : event;
  }
  if (command.type !== "scale") return { type: command.type === "pause" ? "paused" : "resumed" };
  if (root.kind === "task") return rejected("NotApplicable", `${id.name} is a single task, so it has no parallelism`);
  if (root.kind === "schedule") return rejected("NotApplicable", `${id.name} is a schedule, so it has no parallelism`);
  if (root.is("pipeline") && root.context.scaling)
    return rejected("NotApplicable", `${id.name} follows its backlog; submit it with another autoscale.min or max`);
  if (root.kind === "pipeline" && command.parallelism > LIMITS.workers)
    return rejected("InvalidCommand", `a pipeline may have ${LIMITS.workers} workers`);
  return { type: "scaled", parallelism: command.parallelism };
}
