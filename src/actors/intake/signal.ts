import { objectionToSignal } from "../../machines/gate/signal.js";
import { graphIn } from "../../machines/workflow/changes.js";
import type { Signal } from "../../spec/command.js";
import type { Rejection } from "../../spec/events.js";
import { stringifyJson } from "../../spec/json.js";
import { LIMITS } from "../../spec/limits.js";
import { quote, suggest } from "../../spec/problem.js";
import { graphOf } from "../../spec/workflow/graph.js";
import type { ValueType } from "../../spec/workflow/inputs.js";
import type { Execution } from "../run/execution.js";
import type { Run } from "../run/run.js";
import { shardUnit, unitOf, type Unit } from "../run/unit.js";

const notFound = (message: string): Rejection => ({ code: "NotFound", message });
const notApplicable = (message: string): Rejection => ({ code: "NotApplicable", message });

/** Why the run cannot keep this signal for the gate at that path, which need not have been reached yet. */
export function rejectionOfSignal(run: Run, path: string, signal: Signal): Rejection | undefined {
  if (Buffer.byteLength(stringifyJson(signal)) > LIMITS.inlineOutputBytes) {
    return { code: "InvalidCommand", message: `a signal may be at most ${LIMITS.inlineOutputBytes / 1024} KiB` };
  }
  if (run.signals.has(path)) return notApplicable(`${quote(path)} has had its signal`);
  const gate = gateAt(run, path);
  if (!gate || "code" in gate) return gate;
  const objection = objectionToSignal(gate.type, signal);
  return objection === undefined ? undefined : { code: "InvalidCommand", message: `${quote(path)}: ${objection}` };
}

/** What the gate at that path waits for, or why it takes no signal. Nothing where that cannot be known yet. */
export function gateAt(run: Run, path: string): { type?: ValueType } | Rejection | undefined {
  let execution: Execution | undefined = run.root;
  let unit = run.root.unit;
  for (const key of path.split("/")) {
    const next = descend(unit, execution, key);
    if (!next || "code" in next) return next;
    unit = next;
    execution = execution && run.childOf(execution, key);
    if (execution?.status.ending) return notApplicable(`${quote(execution.path)} has already ended`);
  }
  const { gate } = unit.node;
  if (unit.kind !== "gate" || (gate!.sleep ?? gate!.fail) !== undefined)
    return notApplicable(`${quote(path)} is not a gate that waits for a signal`);
  return { type: gate!.value };
}

/** Nothing where only a dynamic step's workflow, which has yet to be made, could tell. */
function descend(unit: Unit, execution: Execution | undefined, key: string): Unit | Rejection | undefined {
  if (unit.kind === "array") {
    const size =
      execution?.is("array") && execution.context.startedAt !== undefined ? execution.context.plan.size : Infinity;
    return /^(0|[1-9]\d*)$/.test(key) && Number(key) < size
      ? shardUnit(unit)
      : notFound(`${quote(key)} is not the index of a shard`);
  }
  if (unit.kind === "childRun") return notApplicable("that node is a run of its own; send the signal to that run");
  if (unit.kind !== "workflow") return notFound(`there is no node ${quote(key)} there`);
  const context = execution?.is("workflow") ? execution.context : undefined;
  const graph = context?.workflow ? graphIn(context) : unit.workflow && graphOf(unit.workflow);
  if (!graph) return undefined;
  const node = graph.get(key);
  if (!node)
    return notFound(`there is no node ${quote(key)}${graph.size > 0 ? `; ${suggest(key, [...graph.keys()])}` : ""}`);
  if (context?.progress.ended.has(key)) return notApplicable(`${quote(key)} has already ended, or was skipped`);
  return unitOf(node.template, context?.definitions ?? unit.definitions);
}
