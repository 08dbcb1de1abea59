import { DEFAULTS } from "../../machines/task/policy.js";
import type { Command } from "../../spec/command.js";
import type { Rejection } from "../../spec/events.js";
import type { Summary } from "../../spec/summary.js";
import { RunHost } from "../host/run-host.js";
import type { Accepted, Origin } from "../run/records.js";
import { runSummary } from "../run/summary.js";
import type { Services } from "../services.js";
import type { LiveRun, Supervisor } from "../supervisor.js";

/** An inbox message that has been read, with the run that it names. */
export interface Request {
  services: Services;
  supervisor: Supervisor;
  namespace: string;
  name: string;
  origin: Origin;
}

/** An answer that no run's log holds. */
export type Reply =
  | { error: Rejection; uid?: string }
  | { uid: string; duplicate: boolean; version?: number }
  | { uid: string; command: Command };

export interface KnownRun {
  summary: Summary;
  /** Absent for a parked run whose log cannot be read. */
  digest?: string;
  lastMessage: number;
}

export function settingsOf({ config: { defaults, logLinks } }: Services): Accepted["settings"] {
  return { limits: DEFAULTS, defaults, logLinks };
}

/** Of a live run, it waits for the events so far, so that an answer does not overtake them. */
export async function describeRun(
  { services, namespace, name }: Omit<Request, "origin">,
  live: LiveRun | undefined,
): Promise<KnownRun | undefined> {
  if (!live) return services.bulletin.find(namespace, name);
  const summary = live instanceof RunHost ? await live.read(runSummary) : live.summary;
  if (live instanceof RunHost) await live.outbox.drained();
  return { summary, digest: live.run?.accepted.digest, lastMessage: live.run?.lastMessage ?? 0 };
}
