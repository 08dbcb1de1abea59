import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import { isKind, POD } from "../spec/kubernetes.js";
import type { CleanedResource } from "../spec/queries.js";
import type { RunId } from "../spec/summary.js";
import { messageOf } from "../spec/text.js";
import type { AttemptId, PipelineId } from "./effects/identity.js";
import { RunHost } from "./host/run-host.js";
import type { Hint } from "./ports/hints.js";
import { tombstoneIn } from "./retention/tombstones.js";
import type { Execution } from "./run/execution.js";
import { logOf } from "./run/records.js";
import type { Run } from "./run/run.js";
import type { Services } from "./services.js";

export type Owner = AttemptId | PipelineId;

/** What the log says of a resource's run. */
export type Standing = CleanedResource["standing"];

const LOOK_UPS_AT_ONCE = 16;
/** Those beyond it wait for the next sweep. */
const MOST_WAITING = 20_000;

/** Nothing where the run has never had that attempt, or is no pipeline. */
export function executionOf(run: Run, owner: Owner): Execution | undefined {
  const execution = run.id.uid === owner.uid ? run.find("path" in owner ? owner.path : "") : undefined;
  if ("version" in owner) return execution?.is("pipeline") ? execution : undefined;
  return execution?.is("task") && owner.attempt < execution.context.attempts.length ? execution : undefined;
}

/** Ask only after the resource was seen, so that a run that is new since then cannot be taken for closed or unknown. */
export async function standingOf(services: Services, owner: Owner): Promise<Standing> {
  const live = services.supervisor.peek(owner);
  if (live === undefined) return standingInLog(services, owner);
  if (services.supervisor.entryOf(owner)!.uid !== owner.uid)
    return (await services.retention.tombstones.has(owner)) ? "closed" : "unknown";
  return live instanceof RunHost && !executionOf(live.run, owner) ? "unknown" : "live";
}

async function standingInLog({ bulletin, journal, retention }: Services, run: RunId): Promise<Standing> {
  const settled = await bulletin.find(run.namespace, run.name);
  if (settled?.summary.uid === run.uid || (await retention.tombstones.has(run))) return "closed";
  const last = settled ? undefined : await journal.last(logOf(run));
  // It was accepted just before a crash, and its submission is about to bring it back.
  return last && !tombstoneIn(last.body) ? "live" : "unknown";
}

/** The sweep's half that concerns no live run: it removes what closed runs left, and reports what the log does not know. */
export class Strays {
  private readonly reported = new LRUCache<string, true>({ max: 10_000 });
  private readonly lookUps = new Map<string, Promise<Standing>>();
  private readonly limit = pLimit(LOOK_UPS_AT_ONCE);

  constructor(private readonly services: Services) {}

  sweep(hint: Hint, owner: Owner): void {
    const { reaper, logger } = this.services;
    if (hint.gone || isWorker(hint, owner) || this.lookUps.size >= MOST_WAITING) return;
    // The shards of one run share one answer. Only `closed` is acted on, and that never changes.
    const key = `${owner.namespace}/${owner.name}/${owner.uid}`;
    if (!this.lookUps.has(key)) {
      const lookUp = this.limit(() => standingOf(this.services, owner)).catch((error: unknown): Standing => {
        logger.warn({ ...owner, error: messageOf(error) }, "the sweep could not look a run up");
        return "live";
      });
      this.lookUps.set(
        key,
        lookUp.finally(() => this.lookUps.delete(key)),
      );
    }
    void this.lookUps.get(key)!.then((standing) => {
      if (standing === "closed") reaper.removeStray(hint.resource, owner);
      else if (standing === "unknown") this.report(hint, owner);
    });
  }

  /** It may be live work that a restored backup has forgotten, so it is left alone. */
  report(hint: Hint, owner?: Owner): void {
    const {
      kind,
      metadata: { uid, namespace, name },
    } = hint.resource;
    if (hint.gone || (owner && isWorker(hint, owner)) || this.reported.has(uid!)) return;
    this.reported.set(uid!, true);
    this.services.metrics.count("strays", "reported");
    this.services.logger.warn({ kind, namespace, name }, "a resource has our labels, but the log does not know it");
  }
}

/** It goes with its Deployment, which would only replace it. */
function isWorker({ resource }: Hint, owner: Owner): boolean {
  return "version" in owner && isKind(resource, POD);
}
