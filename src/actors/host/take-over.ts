import type { RunId, Summary } from "../../spec/summary.js";
import { perform } from "../effects/perform.js";
import { watchWorkers } from "../effects/pipeline/deployment.js";
import type { Lease } from "../lease.js";
import type { Execution } from "../run/execution.js";
import { ReplayError, type ExecutionEvent } from "../run/records.js";
import type { Run } from "../run/run.js";
import type { Services } from "../services.js";
import { loadRun, readOn, type Loaded } from "./load.js";
import { RunHost } from "./run-host.js";

const LONG_LOG_RECORDS = 1000;
/** A deadline this near counts as work. */
const IMMINENT_MS = 10_000;

/** The fence shows a standby's run to be behind, and then it is read from the start. Only a short log is left to that. */
export async function latestOf(
  services: Services,
  id: RunId & Pick<Summary, "kind">,
  warm: Loaded | undefined,
): Promise<Loaded> {
  if (warm?.run.id.uid === id.uid) return warm.run.length < LONG_LOG_RECORDS ? warm : readOn(services.journal, warm);
  const loaded = await loadRun(services, id);
  if (!loaded) throw new ReplayError("its log is gone");
  return loaded;
}

/** Makes this leader the run's writer, and has its resources watched. The host is yet to be started. */
export async function claim(services: Services, lease: Pick<Lease, "held">, loaded: Loaded): Promise<RunHost> {
  const { plugins, leader, signal, watcher } = services;
  const { run } = loaded;
  const migrations = await migrationsOf(run, plugins);
  const host = new RunHost(services, perform, loaded);
  await lease.held();
  if (!run.settled) await host.begin({ type: "claimed", leader });
  await host.prepare(migrations);
  signal.throwIfAborted();
  for (const task of run.live) {
    const resource = task.is("task") && task.context.attempts.at(-1)?.resource;
    if (resource) watcher.watch({ apiVersion: resource.apiVersion, kind: resource.kind }, run.id.namespace);
  }
  if (run.root.is("pipeline")) watchWorkers(services, run);
  return host;
}

/** All that it can do is wait for its pods, or for a time that is far off. */
export function isIdle(run: Run, now: number): boolean {
  for (const execution of run.live) {
    const { effects, deadline } = execution.intent();
    if (effects.length > 0 || (deadline && deadline.at < now + IMMINENT_MS) || execution.step()) return false;
  }
  return !run.root.isDone;
}

async function migrationsOf(run: Run, plugins: Services["plugins"]): Promise<Map<Execution, ExecutionEvent>> {
  const migrations = new Map<Execution, ExecutionEvent>();
  for (const execution of run.live) {
    const logged = execution.is("task") && !execution.isDone ? execution.context.plugin : undefined;
    if (logged && !plugins.find(logged.id)) await plugins.load(logged.id);
    const current = logged && plugins.migrate(logged);
    if (current && current !== logged) migrations.set(execution, { type: "pluginMigrated", plugin: current });
  }
  return migrations;
}
