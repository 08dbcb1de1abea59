import type { PluginState } from "../../machines/execution.js";
import type { TaskEvent, Wait } from "../../machines/task/types.js";
import type { Judgement, Plugin } from "../../plugins/plugin.js";
import type { Failure } from "../../spec/failure.js";
import { parseJson, stringifyJson } from "../../spec/json.js";
import type { Resource } from "../../spec/kubernetes.js";
import { LIMITS } from "../../spec/limits.js";
import { clip, messageOf } from "../../spec/text.js";
import type { Failed, Progress } from "../../spec/verdict.js";
import { RunFault, type Send } from "../host/job.js";
import type { Execution } from "../run/execution.js";
import type { Services } from "../services.js";
import { inlineOutputs } from "../values.js";
import type { AttemptId } from "./identity.js";

/** A pod passes through fewer states than this before its create returns. */
const MOST_EARLY_SIGHTINGS = 16;

/** A watch can be faster than the answer to a create. What it brought waits until that answer is logged. */
const earlySightings = new WeakMap<Execution, Resource[]>();

export function takeEarlySightings(execution: Execution): Resource[] {
  const early = earlySightings.get(execution) ?? [];
  earlySightings.delete(execution);
  return early;
}

/** Gives the machine what a sighting of a resource says about its attempt. Call it between two commits. */
export function sight(
  services: Services,
  execution: Execution<"task">,
  owner: AttemptId,
  resource: Resource,
  send: Send,
): void {
  const attempt = execution.context.attempts[owner.attempt];
  if (!attempt) return;
  if (!attempt.resource && attempt.active) {
    earlySightings.set(execution, [...(earlySightings.get(execution) ?? []), resource].slice(-MOST_EARLY_SIGHTINGS));
  } else if (attempt.resource?.uid !== resource.metadata.uid || attempt.removed) {
    if (attempt.closed || attempt.resource) services.reaper.removeStray(resource, owner);
  } else if (attempt.active) {
    const judgement = judge(services, execution.context.plugin!, resource);
    const event = attempt.closed
      ? undefined
      : verdictEvent(services, execution.context.plugin!, attempt.number, judgement);
    if (event) send(event);
    if (!judgement.active && execution.context.attempts[owner.attempt]!.active) {
      send({ type: "stopped", attempt: attempt.number, evidence: judgement.evidence });
    }
  }
}

/** Only for what a live read has said. */
export function sightAbsence(attempt: number, name: string, send: Send): void {
  const failure = { code: "Lost", blame: "system", message: `${name} vanished before its outcome was known` } as const;
  if (!send({ type: "failed", attempt, failure, permanent: false, active: false })) send({ type: "stopped", attempt });
}

export function pluginOf(services: Services, state: PluginState): Plugin {
  return services.plugins.find(state.id)!;
}

export function judge(services: Services, logged: PluginState, resource: Resource): Judgement<unknown> {
  return asRunFault(logged, () => pluginOf(services, logged).judge(resource, logged.state, services.clock.now()));
}

export function asRunFault<Result>({ id }: PluginState, call: () => Result): Result {
  try {
    return call();
  } catch (error) {
    throw new RunFault(`plugin "${id}" threw: ${messageOf(error)}`, { cause: error });
  }
}

/** As JSON has it, so that what the plugin gets live is what it would get after a restart. */
export function stateToLog(plugin: Plugin, state: unknown): PluginState {
  const text = stringifyJson(state ?? null);
  if (Buffer.byteLength(text) > LIMITS.pluginStateBytes) {
    throw new RangeError(`the state of plugin "${plugin.id}" is larger than ${LIMITS.pluginStateBytes / 1024} KiB`);
  }
  return { id: plugin.id, version: plugin.stateVersion, state: parseJson(text) };
}

export function waitOf({ reason, message }: Progress): Wait | undefined {
  return reason === undefined ? undefined : { reason: clip(reason, 100), message: clip(message ?? reason) };
}

function verdictEvent(
  services: Services,
  logged: PluginState,
  attempt: number,
  judgement: Judgement<unknown>,
): TaskEvent | undefined {
  const { verdict, active, evidence, state } = judgement;
  const plugin = pluginOf(services, logged);
  const changed = state !== undefined && stringifyJson(state) !== stringifyJson(logged.state);
  const seen = { attempt, evidence, plugin: changed ? stateToLog(plugin, state) : undefined };
  switch (verdict.phase) {
    case "unknown":
      return undefined;
    case "queued":
    case "initializing":
    case "running":
      return { type: "progressed", ...seen, phase: verdict.phase, wait: waitOf(verdict), recheckAt: verdict.recheckAt };
    case "succeeded": {
      if (!verdict.outputs && plugin.collect) return { type: "completed", ...seen, active, outputsIn: "files" };
      const outputs = inlineOutputs(verdict.outputs ?? {});
      return outputs
        ? { type: "succeeded", ...seen, active, outputs }
        : { type: "completed", ...seen, active, outputsIn: "resource" };
    }
    case "retryable-failure":
    case "permanent-failure":
      return { type: "failed", ...seen, active, ...failureOf(verdict) };
  }
}

export function failureOf({ phase, code, blame, message }: Failed): { failure: Failure; permanent: boolean } {
  return {
    failure: { code: clip(code, 100), blame, message: clip(message) },
    permanent: phase === "permanent-failure",
  };
}
